// HTTP_PROXY, HTTPS_PROXY and NO_PROXY. They have no standard, so these are the rules of Go's net/http.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weft/detail/network.h>
#include <weft/http/client.h>

#include "server/client/destination.h"

namespace weft::detail {

struct ForwardProxy {
  /// As "host:port".
  std::string address{};
  /// A whole Proxy-Authorization line, or empty.
  std::string credentials{};
  /// Why it cannot be used, or empty. The calls that need it then fail, and do not go around it.
  std::string problem{};
};

/// Chooses the proxy for a call. It never changes, so any thread may use it.
class ForwardProxies {
 public:
  /// Reads the environment, if the options allow that.
  explicit ForwardProxies(const http::ClientOptions& options);

  /// Null for a direct call.
  const ForwardProxy* choose(const Destination& destination) const;

 private:
  /// A member of NO_PROXY.
  struct Exemption {
    static Exemption parse(std::string_view text);
    bool covers(std::string_view host, const std::optional<IpAddress>& address) const noexcept;

    std::optional<Network> network{};
    /// Without a network. One that begins with a dot covers only the names below it.
    std::string domain{};
    std::uint16_t port = 0;  // Zero for any.
  };

  std::optional<ForwardProxy> plain_;
  std::optional<ForwardProxy> secure_;
  std::vector<Exemption> exemptions_;
};

}  // namespace weft::detail

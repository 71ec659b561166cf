// Turns a ClientRequest into what goes on the wire.
#pragma once

#include <string>
#include <string_view>

#include <weft/http/client.h>

#include "runtime/ext/tracing.h"
#include "server/client/destination.h"
#include "server/client/forward_proxy.h"

namespace weft::detail {

inline constexpr std::string_view kUserAgentLine = "User-Agent: weft\r\n";

struct Url {
  /// Throws std::invalid_argument.
  static Url parse(std::string_view text);

  /// As it was written, for the Host header.
  std::string authority;
  Destination destination{};
  /// The path and query.
  std::string target;
};

/// A request that has been checked, and that borrows nothing from its caller.
struct Outgoing {
  /// Throws std::invalid_argument.
  explicit Outgoing(http::ClientRequest request, const TraceContext& trace = {},
                    const ForwardProxies* proxies = nullptr, bool adds_user_agent = false);

  /// Whether the upstream may safely get it twice (RFC 9110, section 9.2.2).
  bool is_repeatable() const noexcept;

  std::string method;
  Url url;
  std::string head;
  std::string body;
  decltype(http::ClientRequest::body_source) source;
  /// Nothing if the body goes in chunks.
  std::optional<std::uint64_t> length;
  bool wants_close = false;
  bool expects_continue = false;
  std::optional<Duration> timeout;
  int retries;
  /// The caller's word for it. Some methods are idempotent anyway.
  bool is_idempotent;

 private:
  void write_head(const http::ClientHeaders& headers, const TraceContext& trace, bool adds_user_agent);
  void add_field(std::string_view name, std::string_view value);
};

}  // namespace weft::detail

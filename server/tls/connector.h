#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include <weft/http/client.h>
#include <weft/sync.h>

#include "server/tls/channel.h"
#include "server/tls/key_pair.h"

namespace weft::detail {

/// A client's side of TLS: whom it trusts, and which certificate it shows. A new connection follows any
/// change of the files. Any fiber may use it.
class TlsConnector {
 public:
  /// Throws std::invalid_argument if one of the files cannot be used.
  explicit TlsConnector(const http::ClientOptions& options);

  /// A channel whose handshake succeeds only with `host`, a name or an address. Throws std::runtime_error.
  std::unique_ptr<TlsChannel> open(Socket& socket, std::string host);

  /// Why a handshake gave this error.
  static std::string explain(const TlsChannel& channel, int error);

 private:
  struct Files {
    bool operator==(const Files&) const = default;

    std::optional<KeyPair> identity;
    std::optional<PemFile> authorities;
  };

  TlsContext make_context() const;
  Files read_files() const;
  void adopt(TlsContext context, const Files& files);
  void follow_files();

  const std::string ca_file_;
  const std::string tls_cert_;
  const std::string tls_key_;
  const bool verifies_;
  Mutex mutex_;
  Files last_tried_;
  TimePoint last_look_{};
  std::int64_t expiry_ = 0;
  TlsContext context_;  // The system's authorities take long to load, so that waits for the first use.
};

}  // namespace weft::detail

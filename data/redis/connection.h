#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "data/call/observed_call.h"
#include "data/redis/commands.h"
#include "server/client/failure.h"
#include "server/client/upstream_connection.h"

struct redisReader;

namespace weft::detail::resp {

/// Where a server is, and how to log in to it. Thread-safe.
struct Server {
  /// Throws std::invalid_argument. No message quotes the URL, which may have a password.
  Server(std::string_view url, const redis::Options& its_options);

  const redis::Options options;
  Destination destination;
  /// AUTH and SELECT, if they are needed.
  std::vector<Request> greeting;
  http::ClientOptions transport;
  std::optional<TlsConnector> tls;
  DatabaseMetrics* metrics = nullptr;
};

/// One connection, for one fiber at a time. It throws CallFailure when it breaks.
class Connection {
 public:
  /// Connects and logs in. Throws redis::Error.
  explicit Connection(Server& server);
  ~Connection();

  Socket& socket() noexcept { return upstream_->transport().socket(); }
  /// Whether it is still open, with nothing to read. While the poller has no news, this costs nothing.
  bool is_quiet() noexcept { return !has_input() || upstream_->is_quiet(); }
  bool has_input() noexcept { return upstream_->transport().has_input(); }
  /// While this is true, the server may be silent for any time.
  void expect_silence(bool is_expected) noexcept { upstream_->excuse_silence(is_expected); }

  /// Waits until the bytes are written.
  void send(std::string_view bytes);
  /// Reads what has arrived. It waits only if it is told to.
  void read(bool may_wait);
  std::optional<redis::Reply> take_reply();
  redis::Reply await_reply();

 private:
  struct FreeReader {
    void operator()(redisReader* reader) const noexcept;
  };

  std::optional<UpstreamConnection> upstream_;
  std::unique_ptr<redisReader, FreeReader> reader_;
  std::vector<char> buffer_;
};

[[noreturn]] void throw_outcome_unknown(const CallFailure& failure);

}  // namespace weft::detail::resp

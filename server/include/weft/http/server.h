#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weft/http/router.h>
#include <weft/net.h>
#include <weft/time.h>

namespace weft::detail {
class ServerState;
}  // namespace weft::detail

namespace weft::http {

struct ServerOptions {
  /// PEM files: the certificate followed by its chain, and its private key. Setting both enables TLS. The
  /// server reloads the files when they change.
  std::string tls_cert{};
  std::string tls_key{};

  /// At this many connections, the server closes those that have been idle longest, or else new connections
  /// wait in the listen backlog. The default is derived from the file descriptor and memory limits.
  std::optional<std::size_t> max_connections{};
  /// A connection is closed after its first response past this age, with 10% jitter.
  std::optional<Duration> max_connection_age{};
  /// The maximum number of concurrent streams on one HTTP/2 connection.
  std::uint32_t max_streams = 100;

  /// Load shedding: no request gets 503 for CPU time until one of its tenant, method and route has waited
  /// this long to start. nullopt disables shedding. docs/limits.md has the details.
  std::optional<Duration> max_queue_time = std::chrono::seconds{5};
  /// A limit on the process's resident memory, besides that of the cgroup or the machine. Near any of them,
  /// requests pause or get 503. UINT64_MAX turns that off. Of servers that share a Runtime, the lowest
  /// applies.
  std::optional<std::uint64_t> max_memory{};

  /// The maximum size of the request line and headers. A larger request gets 414 or 431.
  std::size_t max_header_size = std::size_t{32} * 1024;
  /// A larger request body gets 413. UINT64_MAX means no limit, and 0 allows no body.
  std::uint64_t max_body_size = std::uint64_t{8} * 1024 * 1024;

  /// How long the request line and headers may take to arrive, measured from the start of the connection or
  /// from a later request's first byte. A slower request gets 408.
  Duration header_timeout = std::chrono::seconds{10};
  /// How long a keep-alive connection may be idle. The default is above the 60 s idle timeout of most load
  /// balancers.
  Duration idle_timeout = std::chrono::seconds{120};
  /// A request whose body sends no byte for this long gets 408.
  Duration body_timeout = std::chrono::seconds{30};
  /// The minimum upload rate in bytes a second, or zero for none. A body that falls `body_timeout` behind
  /// this rate gets 408.
  std::uint64_t min_body_rate = 256;
  /// How long the client may go without reading any of the response.
  Duration write_timeout = std::chrono::seconds{30};
  /// The deadline of each request's context. A request that misses it gets 504 on time, even if the handler
  /// is computing or blocking.
  std::optional<Duration> request_timeout{};
  /// How long a shutdown waits for requests before it cancels them.
  Duration shutdown_timeout = std::chrono::seconds{25};

  /// Logs a line for each request.
  bool access_log = false;

  /// The peers whose X-Forwarded-For and -Proto headers are believed: networks such as "10.0.0.0/8",
  /// single addresses, and "unix:" for every peer on a Unix socket. See Request::client_address.
  std::vector<std::string> trusted_proxies{};
  /// Origins whose pages may call every route, without credentials. For more control, use http::cors.
  std::vector<std::string> cors_origins{};

  /// More listeners, which share the routes, limits, metrics and shutdown: "http://HOST:PORT",
  /// "https://HOST:PORT", "unix:PATH" or "fd:N". Only https has TLS, with `tls_cert` and `tls_key`; for an
  /// inherited socket, write "https://fd:N".
  std::vector<std::string> also_listen{};
  /// A PEM file of certificate authorities. If it is set, every TLS client must show a certificate from one
  /// of them. The server reloads the file when it changes. See Request::client_certificate.
  std::string tls_client_ca{};
  /// Puts http::compress() around every route.
  bool compress = false;
  /// Requests with the same value of this header share the CPU as one tenant. Clients can choose any value,
  /// so name only a header that a gateway sets. A credential, such as X-Api-Key, is shown only as a hash. See
  /// also weft::Tenant.
  std::string tenant_header{};

  /// Adds a Server-Timing header with the phases of Request::timing. Any client can then see them.
  bool server_timing = false;
  /// Logs a warning, with the phases, for each request that takes longer than this.
  std::optional<Duration> slow_request{};
  /// Whether the access log has the names in each request's query.
  bool access_log_query = true;
  /// Whether it also has their values, which may be tokens.
  bool access_log_query_values = false;

  /// Believes the X-Forwarded-Host of `trusted_proxies`. Many proxies pass on whatever the client sent in it.
  bool trust_forwarded_host = false;
  /// What the gRPC health service reports until the shutdown. It may wait. app::main sets it from readiness.
  std::function<bool()> is_ready{};
};

/// Serves HTTP/1.0, 1.1 and 2 on one or more listeners, with a fiber for each connection.
class Server {
 public:
  /// Copies the routes. Throws std::invalid_argument for a bad option, a closed listener, or unusable TLS
  /// files.
  Server(net::Listener listener, const Router& routes, const ServerOptions& options = {});
  /// Starts listening immediately, on an address that net::Listener takes. Also throws the exceptions of
  /// net::Listener's constructor.
  Server(std::string_view address, const Router& routes, const ServerOptions& options = {});
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  /// Aborts unless `run` has returned, or was never called.
  ~Server();

  /// Serves on the calling fiber's runtime until a graceful shutdown has finished. If the caller's context
  /// ends first, `run` cancels all requests and throws Cancelled. In both cases no handler is left running.
  /// Throws std::logic_error if called on a plain thread, or a second time.
  void run();

  /// Starts a graceful shutdown: the server stops accepting, responds with "Connection: close", closes idle
  /// connections after a moment, and cancels the remaining requests after `shutdown_timeout`. Does not wait.
  /// Any thread may call it, at any time.
  void shutdown() noexcept;

  /// The first listener's address, in the form that net::dial takes.
  const std::string& address() const noexcept;
  std::uint16_t port() const noexcept;
  /// `address`, and then those of `also_listen`, in the same form.
  std::vector<std::string> addresses() const;

 private:
  friend detail::ServerState;

  std::unique_ptr<detail::ServerState> state_;
  std::atomic<int> runs_{0};  // Calls of `run` that have not returned.
};

/// A complete server, for main(): starts a runtime, serves until SIGTERM or SIGINT, shuts down gracefully and
/// returns. If handlers are still running a second after `shutdown_timeout`, they are logged and the process
/// exits with 1. A second signal does the same immediately.
///
/// Throws the exceptions of Server's constructor, and std::logic_error if called on a fiber.
void serve(std::string_view address, const Router& routes, const ServerOptions& options = {});

}  // namespace weft::http

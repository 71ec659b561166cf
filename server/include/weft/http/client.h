// Calls other HTTP/1.1 servers, over http or https. Every wait observes the caller's context, and a call that
// is cancelled closes its connection, so the other side stops too.
//
//   weft::http::Client client;
//   auto answer = client.get("http://prices:8080/apples");
//   if (answer.status() == 200) use(answer.body());
#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include <weft/http/message.h>
#include <weft/time.h>

namespace weft::detail {
class Call;
class ConnectionPool;
struct Outgoing;
}  // namespace weft::detail

namespace weft::http {

/// A call got no whole response. A status such as 500 is a response, and no error.
class ClientError : public std::runtime_error {
 public:
  /// Later versions may add kinds.
  enum class Kind : std::uint8_t {
    kConnect,    ///< The name was not found, or none of its addresses took the connection.
    kTimeout,    ///< One of the ClientOptions ran out. The context's deadline throws Cancelled instead.
    kClosed,     ///< The connection ended before the response did.
    kMalformed,  ///< The response is not HTTP/1, or does not say plainly where it ends.
    kTooLarge,   ///< The response is over a limit of the ClientOptions.
    kTls,        ///< The handshake failed, as when the certificate is not trusted or is another host's.
  };

  ClientError(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  Kind kind() const noexcept { return kind_; }

 private:
  Kind kind_;
};

/// Duration::max() turns a timeout off. To bound a whole call, put a Timeout around it.
struct ClientOptions {
  /// For each host and port. Further calls wait their turn.
  std::size_t max_connections_per_host = 256;

  /// The status line and headers, with those of any interim responses.
  std::size_t max_header_size = std::size_t{64} * 1024;
  /// For ClientResponse::body. What is streamed with `read` has no limit.
  std::uint64_t max_body_size = std::uint64_t{8} * 1024 * 1024;

  /// For a turn, and again for making a connection, with its handshake.
  Duration connect_timeout = std::chrono::seconds{10};
  /// With no byte sent or received.
  Duration progress_timeout = std::chrono::seconds{30};
  /// How long an unused connection is kept. With zero, none is.
  Duration idle_timeout = std::chrono::seconds{30};

  /// A PEM file of the only authorities to trust. Without one they are the system's, or those that the
  /// variables SSL_CERT_FILE and SSL_CERT_DIR name.
  std::string ca_file{};
  /// Whether a certificate must come from a trusted authority, and be for the URL's host. If not, anybody on
  /// the way can read and change the call.
  bool verify_certificates = true;
};

/// The headers of a request, in order. It copies their text, so they may be made of temporaries.
///
/// Throws std::invalid_argument for a name that is no token, a value with a CR, LF or other control
/// character, a second Host, and Content-Length and Transfer-Encoding, which are the client's to set.
class ClientHeaders {
 public:
  ClientHeaders() noexcept = default;
  ClientHeaders(std::initializer_list<Header> headers) { add_all(headers); }
  template <std::convertible_to<std::span<const Header>> Range>
  ClientHeaders(const Range& headers) {
    add_all(headers);
  }

  /// Keeps earlier ones of that name.
  ClientHeaders& add(std::string_view name, std::string_view value);

 private:
  friend detail::Outgoing;

  void add_all(std::span<const Header> headers);

  std::string lines_;  // As they go on the wire.
  bool has_host_ = false;
  bool has_request_id_ = false;
  bool wants_close_ = false;
};

/// It owns all of its parts.
struct ClientRequest {
  std::string method = "GET";
  /// As "http[s]://HOST[:PORT][/PATH][?QUERY]", already percent-encoded.
  std::string url{};
  /// Host comes from the URL unless it is here.
  ClientHeaders headers{};

  /// If the upstream answers early, a large one goes on being sent in the context of `send`: so read the
  /// response inside the same Timeout. A success that keeps the connection ends only once all is sent, and
  /// fails if that stalls.
  std::string body{};
  /// In place of `body`: fills some of the buffer and returns how much, zero at the end, as Request::read
  /// does. It runs on a fiber of its own, in the context of `send`, until the response has ended or is
  /// dropped. What it throws fails the call, and is rethrown to whoever waits for the response.
  std::function<std::size_t(std::span<char>)> body_source{};
  /// How much to take from `body_source`. Without it, all is taken, and sent in chunks.
  std::optional<std::uint64_t> content_length{};
};

/// A response whose head has arrived. Its views last as long as it does, and one fiber uses it at a time.
/// Reading the body to its end frees the connection for another call; dropping it earlier closes that.
/// One that was moved from may only be assigned to or destroyed: anything else aborts.
class ClientResponse {
 public:
  ClientResponse(ClientResponse&& other) noexcept;
  ClientResponse& operator=(ClientResponse&& other) noexcept;
  /// Cancels an upload that is still going, and waits for it.
  ~ClientResponse();

  /// From 200 to 599. Interim responses are skipped, and redirects are not followed.
  int status() const noexcept;

  /// The first header of this name, in any case.
  std::optional<std::string_view> header(std::string_view name) const& noexcept;
  /// All of them, in order.
  std::span<const Header> headers() const& noexcept;

  /// The size of the body, if it is known in advance. It is zero for HEAD, 204 and 304.
  std::optional<std::uint64_t> content_length() const noexcept;

  // These two wait. A body that is malformed, cut short, too large or too slow throws ClientError. Once one
  // has thrown, the connection is closed and later calls throw the same.

  /// All of the body that `read` has not taken. Later calls return the same.
  std::string_view body() &;
  /// Reads some of the body, and returns how much: zero at its end.
  std::size_t read(std::span<char> buffer);

  // A temporary's views would dangle, so it gives copies, as in `auto text = client.get(url).body();`.
  std::string body() && { return std::string{body()}; }
  std::optional<std::string> header(std::string_view name) const&& {
    return std::optional<std::string>{header(name)};
  }
  void headers() const&& = delete;  // Keep the response in a variable first.

 private:
  friend class Client;
  explicit ClientResponse(std::unique_ptr<detail::Call> call) noexcept;

  detail::Call& call() const noexcept;

  std::unique_ptr<detail::Call> call_;
};

/// Keeps connections alive between calls, so make one and share it. Any number of fibers and threads may call
/// at once. A response may outlive its client.
class Client {
 public:
  /// Throws std::invalid_argument for a bad option, or a `ca_file` that cannot be used.
  explicit Client(const ClientOptions& options = {});
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  /// Closes the unused connections. No call of `send` may be under way.
  ~Client();

  /// Sends a request, and waits for the head of its response. Throws ClientError if none comes, and
  /// std::invalid_argument, before anything is sent, for a malformed method or URL. On a plain thread it
  /// needs a Runtime to be alive, or throws std::logic_error.
  ///
  /// If a kept connection turns out to be closed, the request is repeated once on a new one, provided that
  /// its method is idempotent, it has no `body_source`, and no byte of a response came.
  ClientResponse send(ClientRequest request);

  /// These are short for `send`.
  ClientResponse get(std::string_view url);
  ClientResponse post(std::string_view url, std::string_view content_type, std::string body);

  /// Throws the std::invalid_argument that `send` would for this URL, so that a setting can fail early.
  static void check_url(std::string_view url);

 private:
  std::shared_ptr<detail::ConnectionPool> pool_;
};

}  // namespace weft::http

// An HTTP/1.1 client, for http and https URLs. Every wait observes the caller's context. A cancelled call
// closes its connection, so that the upstream can stop working on it.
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

/// Thrown when a call does not get a complete response. An error status such as 500 does not throw.
class ClientError : public std::runtime_error {
 public:
  /// Later versions may add kinds.
  enum class Kind : std::uint8_t {
    kConnect,     ///< The host name did not resolve, or no address accepted the connection.
    kTimeout,     ///< A timeout of the client or request expired. A context deadline throws Cancelled.
    kClosed,      ///< The connection ended before the response did.
    kMalformed,   ///< The response is not HTTP/1, or its framing is ambiguous.
    kTooLarge,    ///< The response is over a limit of the ClientOptions.
    kTls,         ///< The TLS handshake failed, for example on an untrusted or mismatched certificate.
    kOverloaded,  ///< Nothing was sent: no pooled connection came free in time.
  };

  ClientError(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  Kind kind() const noexcept { return kind_; }

 private:
  Kind kind_;
};

/// Duration::max() disables a timeout. To limit one call, see ClientRequest::timeout.
struct ClientOptions {
  /// The connection pool's size for each host and port. Further calls wait as at a weft::Pool, whose
  /// `max_wait` is `connect_timeout`, and fail with kOverloaded.
  std::size_t max_connections_per_host = 256;

  /// The maximum size of a response's status line and headers, including those of any 1xx responses.
  std::size_t max_header_size = std::size_t{64} * 1024;
  /// The maximum size for ClientResponse::body. Streaming with `read` has no limit.
  std::uint64_t max_body_size = std::uint64_t{8} * 1024 * 1024;

  /// Applies twice: to waiting for a pooled connection, and to connecting, including the TLS handshake.
  Duration connect_timeout = std::chrono::seconds{10};
  /// How long a call may go without sending or receiving a byte.
  Duration progress_timeout = std::chrono::seconds{30};
  /// How long an idle connection stays in the pool, unless the upstream's Keep-Alive header allows less. Zero
  /// disables connection reuse.
  Duration idle_timeout = std::chrono::seconds{30};

  /// A PEM file with the only certificate authorities to trust. By default the client trusts the system's, or
  /// those in SSL_CERT_FILE and SSL_CERT_DIR.
  std::string ca_file{};
  /// Whether the server's certificate must come from a trusted authority and match the URL's host. If false,
  /// a man in the middle can read and change the call.
  bool verify_certificates = true;
  /// PEM files with a client certificate chain, leaf first, and its private key. Set both or neither. The
  /// client shows the certificate to any server that asks for one. New connections follow any change of these
  /// files, and of `ca_file`.
  std::string tls_cert{};
  std::string tls_key{};

  /// The path of a Unix socket. If set, every call connects there, and the URL's host only names the server.
  std::string unix_socket{};
  /// Whether to follow HTTP_PROXY, HTTPS_PROXY and NO_PROXY, as they are when the client is made. Calls to
  /// localhost, a loopback address or a `unix_socket` are always direct.
  bool proxy_from_environment = true;
};

/// The headers of a request, in order. Names and values are copied, so they may be temporaries.
///
/// Throws std::invalid_argument for a name that is not an HTTP token, a value with a CR, LF or other control
/// character, a second Host, and for Content-Length and Transfer-Encoding, which the client sets itself.
class ClientHeaders {
 public:
  ClientHeaders() noexcept = default;
  ClientHeaders(std::initializer_list<Header> headers) { add_all(headers); }
  template <std::convertible_to<std::span<const Header>> Range>
  ClientHeaders(const Range& headers) {
    add_all(headers);
  }

  /// Appends a header, and keeps any earlier headers of the same name.
  ClientHeaders& add(std::string_view name, std::string_view value);
  /// Adds a header in place of all earlier headers of that name.
  ClientHeaders& set(std::string_view name, std::string_view value);
  /// Removes every header of this name, ignoring case.
  ClientHeaders& remove(std::string_view name) noexcept;
  /// The first value of this name, ignoring case. The view is valid until the headers are next changed.
  std::optional<std::string_view> get(std::string_view name) const noexcept;

 private:
  friend detail::Outgoing;

  void add_all(std::span<const Header> headers);

  std::string lines_;  // As they go on the wire.
  bool has_host_ = false;
  bool has_user_agent_ = false;
  bool has_request_id_ = false;
  bool has_traceparent_ = false;
  bool has_tracestate_ = false;
  bool wants_close_ = false;
  bool expects_continue_ = false;
};

/// A request to send. It owns all of its fields.
struct ClientRequest {
  std::string method = "GET";
  /// As "http[s]://HOST[:PORT][/PATH][?QUERY]", already percent-encoded.
  std::string url{};
  /// Unless they are set here, Host is taken from the URL and User-Agent is "weft". With "Expect:
  /// 100-continue", the body waits for up to a second until the upstream asks for it, and is not sent if the
  /// upstream refuses the request first.
  ClientHeaders headers{};

  /// If the upstream responds before a large body is fully sent, the upload continues in the context of
  /// `send`, so read the response inside the same Timeout. A successful response on a keep-alive connection
  /// ends only once the whole body is sent, and fails if the upload stalls.
  std::string body{};
  /// Streams the body, instead of `body`. Like Request::read, it fills part of the buffer and returns the
  /// number of bytes, or zero at the end. It runs on a separate fiber, in the context of `send`, until the
  /// response has ended or is destroyed. If it throws, the call fails and the fiber that waits for the
  /// response gets the exception.
  std::function<std::size_t(std::span<char>)> body_source{};
  /// How many bytes to read from `body_source`. If unset, all of it is read and sent with chunked encoding.
  std::optional<std::uint64_t> content_length{};

  /// Limits each attempt, from the wait for a connection to the end of the response's body. When it expires,
  /// the call throws a ClientError of the kind kTimeout. To limit all attempts together, use a weft::Timeout.
  std::optional<Duration> timeout{};
  /// How many more attempts `send` may make. Any request is retried if it could not connect. An idempotent
  /// request without a `body_source` is also retried after a timeout, a closed connection, or the status 408,
  /// 429, 500, 502, 503 or 504. Retries back off, and respect Retry-After, the context's deadline and a
  /// budget for each upstream. The caller gets the result of the last attempt.
  int retries = 0;
  /// Says that the upstream may safely receive this request twice, although its method is POST or PATCH.
  bool idempotent = false;
};

/// A std::string that a temporary response gives in place of a view. While it is a temporary itself it does
/// not convert to a std::string_view, which could outlive it.
class CopiedText : public std::string {
 public:
  explicit CopiedText(std::string_view text) : std::string(text) {}
  using std::string::operator=;

  operator std::string_view() const& noexcept { return {data(), size()}; }
  operator std::string_view() const&& = delete;  // Keep the response, or this string, in a variable first.

  friend bool operator==(const CopiedText& text, std::same_as<std::string_view> auto view) noexcept {
    return text.compare(view) == 0;
  }
};

/// The same for a header that may be missing.
struct CopiedHeader : std::optional<CopiedText> {
  operator std::optional<std::string_view>() && = delete;  // Keep the response in a variable first.
};

/// A response whose status and headers have arrived. The views that it returns last as long as the response.
/// Only one fiber may use it at a time. Reading the body to its end returns the connection to the pool;
/// destroying the response earlier closes the connection. A moved-from response may only be assigned to or
/// destroyed: any other use aborts.
class ClientResponse {
 public:
  ClientResponse(ClientResponse&& other) noexcept;
  ClientResponse& operator=(ClientResponse&& other) noexcept;
  /// Cancels an upload that is still going, and waits for it.
  ~ClientResponse();

  /// From 200 to 599. Interim responses are skipped, and redirects are not followed.
  int status() const noexcept;

  /// The first header of this name, ignoring case.
  std::optional<std::string_view> header(std::string_view name) const& noexcept;
  /// All headers, in order.
  std::span<const Header> headers() const& noexcept;

  /// The fields that followed a chunked body. Empty until the body has been read to its end.
  std::span<const Header> trailers() const& noexcept;

  /// The size of the body, if it is known in advance. It is zero for HEAD, 204 and 304.
  std::optional<std::uint64_t> content_length() const noexcept;

  // `body` and `read` wait. They throw ClientError if the body is malformed, truncated, too large or too
  // slow. After an exception the connection is closed, and later calls throw the same exception.

  /// The whole body, except what `read` has consumed. Later calls return the same view.
  std::string_view body() &;
  /// Reads part of the body, and returns the number of bytes, or zero at the end.
  std::size_t read(std::span<char> buffer);

  // A temporary's views would dangle, so it gives copies, as in `auto text = client.get(url).body();`.
  CopiedText body() && { return CopiedText{body()}; }
  CopiedHeader header(std::string_view name) const&& { return {std::optional<CopiedText>{header(name)}}; }
  void headers() const&& = delete;  // Keep the response in a variable first.
  void trailers() const&& = delete;

 private:
  friend class Client;
  explicit ClientResponse(std::unique_ptr<detail::Call> call) noexcept;

  detail::Call& call() const noexcept;

  std::unique_ptr<detail::Call> call_;
};

/// Pools keep-alive connections, so create one Client and share it. Any number of fibers and threads may use
/// it at once. A response may outlive its client.
class Client {
 public:
  /// Throws std::invalid_argument for a bad option, or a `ca_file`, `tls_cert` or `tls_key` that cannot be
  /// used.
  explicit Client(const ClientOptions& options = {});
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  /// Closes the unused connections. No call of `send` may be under way.
  ~Client();

  /// Sends a request, and waits for the response's status and headers. Throws ClientError if they do not
  /// arrive. Throws std::invalid_argument, before sending anything, for a malformed method or URL. On a plain
  /// thread, throws std::logic_error if no Runtime exists.
  ///
  /// If a pooled connection turns out to be closed, the request is retried once on a new connection, provided
  /// that it is idempotent, it has no `body_source`, and no byte of a response arrived.
  ClientResponse send(ClientRequest request);

  /// These are short for `send`.
  ClientResponse get(std::string_view url);
  ClientResponse post(std::string_view url, std::string_view content_type, std::string body);

  /// Throws std::invalid_argument if `send` would reject this URL. Use it to validate settings at start-up.
  static void check_url(std::string_view url);

 private:
  std::shared_ptr<detail::ConnectionPool> pool_;
};

}  // namespace weft::http

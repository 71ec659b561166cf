// The request and response that a handler receives. Every view stays valid until the handler, and the fibers
// that it started with `go`, have ended. One fiber may use the request while another uses the response. A
// detached fiber must not use either, and must copy what it needs.
#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/detail/errno.h>

namespace weft::detail {
class Exchange;
}  // namespace weft::detail

namespace weft::http {

/// A header's name and value, as views.
struct Header {
  std::string_view name;
  std::string_view value;
};

/// Throw this from a handler to respond with `status`, and with `message` as the body. Headers that are
/// already set, such as WWW-Authenticate, are kept, except those that describe the body. Cache-Control keeps
/// its restrictions, and a lifetime becomes no-store.
class Error : public std::runtime_error {
 public:
  /// Throws std::invalid_argument unless the status is from 400 to 599.
  Error(int status, const std::string& message);

  int status() const noexcept { return status_; }

 private:
  int status_;
};

/// An incoming request, owned by the server. Only the calls that read the body wait.
class Request {
 public:
  /// A TLS client's verified certificate.
  struct Certificate {
    /// Distinguished names in the form of RFC 4514, such as "CN=billing,O=Acme".
    std::string subject;
    std::string issuer;
    /// The subject's most specific CN, in UTF-8. Empty if it has none.
    std::string common_name;
    /// Subject alternative names, each with its kind: "DNS:billing.example", "URI:spiffe://acme/billing",
    /// "email:ann@example.com" or "IP:10.1.2.3".
    std::vector<std::string> alternative_names;
    /// The SHA-256 of the certificate, in lower-case hexadecimal.
    std::string fingerprint;
  };

  /// Where a request's wall time has gone. It is in exactly one phase at a time.
  struct Timing {
    std::chrono::nanoseconds total() const noexcept {
      return queued + cpu + preempted + paced + blocked + lock + sleep + upstream + client + tasks + other +
             memory + postgres + redis;
    }

    std::chrono::nanoseconds queued{};     ///< Waiting to start, or ready to go on after a wait.
    std::chrono::nanoseconds cpu{};        ///< Computing.
    std::chrono::nanoseconds preempted{};  ///< Stopped in the middle of computing, while other work ran.
    std::chrono::nanoseconds paced{};      ///< Held back to stay within the CPU limit.
    std::chrono::nanoseconds blocked{};    ///< In a blocking system call, or in weft::blocking.
    std::chrono::nanoseconds lock{};       ///< Waiting for a lock, a semaphore or a pooled connection.
    std::chrono::nanoseconds sleep{};      ///< In sleep_for or sleep_until.
    std::chrono::nanoseconds upstream{};   ///< Waiting for an http::Client call, or for another socket.
    std::chrono::nanoseconds client{};     ///< Waiting for the client to send or to read.
    std::chrono::nanoseconds tasks{};      ///< Waiting for other fibers to finish.
    std::chrono::nanoseconds other{};      ///< Any other wait, such as for a channel.
    std::chrono::nanoseconds memory{};     ///< Paused for lack of memory.
    std::chrono::nanoseconds postgres{};   ///< Waiting for a statement of weft::postgres.
    std::chrono::nanoseconds redis{};      ///< Waiting for a command of weft::redis.
  };

  // These are in <weft/http/multipart.h>.
  class Multipart;
  struct MultipartLimits;
  class Part;

  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;

  std::string_view method() const noexcept;
  /// The path and query as they were sent.
  std::string_view target() const noexcept;
  /// The path, decoded. It holds no NUL, and no "." or ".." segment.
  std::string_view path() const noexcept;
  /// As "HTTP/1.1".
  std::string_view version() const noexcept;
  /// The host, and port if any, that the client asked for. It may be empty under HTTP/1.0. With
  /// ServerOptions::trust_forwarded_host, a trusted proxy's X-Forwarded-Host overrides it.
  std::string_view host() const noexcept;
  /// The other end of the connection, such as "127.0.0.1:50000", or "unix:" on a Unix socket.
  std::string peer_address() const;
  /// The client's IP address, without a port. It is the peer's, unless the peer is one of
  /// ServerOptions::trusted_proxies. Then it is the last address in X-Forwarded-For that is no trusted proxy.
  std::string client_address() const;
  /// The server's address on this connection.
  std::string local_address() const;

  /// Whether the request arrived over TLS. A trusted proxy's X-Forwarded-Proto overrides it.
  bool is_secure() const noexcept;
  /// The certificate that the peer showed. Nothing on a plain connection, or if ServerOptions::tls_client_ca
  /// is not set.
  std::optional<Certificate> client_certificate() const;
  /// The request id: the client's X-Request-Id if that is up to 64 plain characters, or else a generated id.
  /// Log lines and Client requests in the request's context carry the id automatically.
  std::string id() const;
  /// The phases so far, since the server first saw the request. They follow the handler's own fiber.
  Timing timing() const noexcept;

  /// The pattern that matched, or empty if none did.
  std::string_view route() const noexcept;
  /// What `{name}` or `{name...}` matched, decoded. Throws std::logic_error if the pattern has no such part.
  std::string_view param(std::string_view name) const;

  /// The first header of this name, ignoring case.
  std::optional<std::string_view> header(std::string_view name) const noexcept;
  /// All headers, in order.
  std::span<const Header> headers() const noexcept;

  /// The first query parameter of this name, decoded. A '%' that does not begin a valid escape is kept
  /// literally.
  std::optional<std::string_view> query(std::string_view name) const;
  std::vector<std::string_view> query_all(std::string_view name) const;
  /// The first cookie of this name, without quotes and percent-decoded.
  std::optional<std::string_view> cookie(std::string_view name) const;

  /// The size of the body, or nullopt if it is chunked.
  std::optional<std::uint64_t> content_length() const noexcept;

  // `body` and `read` wait. They throw Error with 400 for a malformed or truncated body, 413 for one that is
  // too large, and 408 for one that is too slow. `body` also throws Error with 503 if memory is short. Both
  // keep reading after the client has half-closed, although a half-close ends the context. They may return
  // data that has already arrived without checking for cancellation.
  //
  // They give the bytes that were sent. `form`, `multipart` and read_json undo a Content-Encoding of gzip,
  // deflate or zstd, and throw Error with 415 for any other. The size limit also holds for what they decode.

  /// The whole body, except what `read` has consumed. Later calls return the same view.
  std::string_view body();
  /// Reads part of the body, and returns the number of bytes, or zero at the end.
  std::size_t read(std::span<char> buffer);

  /// The first field of this name in the body, decoded. The body is a URL-encoded or multipart form, and any
  /// other Content-Type throws Error with 415. It reads the whole body, and so waits and throws as `body`
  /// does.
  std::optional<std::string_view> form(std::string_view name);
  /// Throws Error with 413 if there are more than 10,000.
  std::vector<std::string_view> form_all(std::string_view name);
  /// The fields and files of a multipart/form-data body, streamed in constant memory. Throws Error with 415
  /// for any other Content-Type. Call it once, unless `body` or `form` has read the whole body.
  Multipart multipart();
  Multipart multipart(const MultipartLimits& limits);

 private:
  friend detail::Exchange;
  explicit Request(detail::Exchange& exchange) noexcept : exchange_(exchange) {}

  detail::Exchange& exchange_;
};

/// The response to a request, owned by the server. It is sent with a Content-Length when the handler returns,
/// unless `write` or `flush` has already started streaming it. Once the response has started or the handler
/// has returned, setting the status, a header or the body throws std::logic_error. For HEAD, the body is
/// discarded.
class Response {
 public:
  enum class SameSite { kLax, kStrict, kNone };

  struct CookieOptions {
    /// By default the cookie lasts until the browser closes. Zero deletes it.
    std::optional<std::chrono::seconds> max_age{};
    std::string_view path = "/";
    /// By default only this host gets the cookie, and not its subdomains.
    std::string_view domain{};
    /// By default true if Request::is_secure, or if any peer's X-Forwarded-Proto or Forwarded says https.
    /// Always true where browsers require it: with SameSite::kNone, and for a name that begins with "__Host-"
    /// or "__Secure-".
    std::optional<bool> secure{};
    bool http_only = true;
    SameSite same_site = SameSite::kLax;
  };

  Response(const Response&) = delete;
  Response& operator=(const Response&) = delete;

  /// The default is 200. Throws std::invalid_argument unless `code` is from 200 to 599.
  Response& status(int code);
  [[nodiscard]] int status() const noexcept;

  /// Sets a header, replacing any of the same name. Throws std::invalid_argument for a name that is not an
  /// HTTP token, a value with a CR, LF or other control character, and for Transfer-Encoding. If you set
  /// Content-Length, write exactly that many bytes. "Connection: close" closes the connection after the
  /// response.
  Response& header(std::string_view name, std::string_view value);
  /// Like `header`, but keeps earlier headers of the same name, as Set-Cookie needs.
  Response& add_header(std::string_view name, std::string_view value);
  /// Removes every header of this name, ignoring case.
  Response& remove_header(std::string_view name);
  /// The first value that was set for this name. Returns nullopt for Content-Length and Connection, which the
  /// server writes itself. The view is valid until the response is next changed.
  [[nodiscard]] std::optional<std::string_view> header(std::string_view name) const noexcept;

  /// Adds a Set-Cookie header. The value may be any bytes: it is percent-encoded, and Request::cookie decodes
  /// it. Throws std::invalid_argument for a bad name, path or domain, and Error with 400 if the name and the
  /// encoded value exceed the 4,096 bytes that browsers keep.
  Response& cookie(std::string_view name, std::string_view value);
  Response& cookie(std::string_view name, std::string_view value, const CookieOptions& options);
  /// Sets the status and Location. Bytes that a URL may not hold are percent-encoded, and a location that
  /// begins with '/' never leads to another host. Throws std::invalid_argument unless `code` is 301, 302,
  /// 303, 307 or 308.
  Response& redirect(std::string_view location, int code = 303);
  /// Makes a browser save the body under this name, which may be any text.
  Response& attachment(std::string_view filename);

  // These replace the body with a copy of `content`, or take it if it is a temporary std::string. They never
  // wait. `text`, `html` and `json` also set the Content-Type, unless one is already set.
  void text(std::string_view content);
  void html(std::string_view content);
  void json(std::string_view content);
  void body(std::string_view content);
  void text(std::derived_from<std::string> auto&& content) {
    take(std::forward<decltype(content)>(content), &Response::text);
  }
  void html(std::derived_from<std::string> auto&& content) {
    take(std::forward<decltype(content)>(content), &Response::html);
  }
  void json(std::derived_from<std::string> auto&& content) {
    take(std::forward<decltype(content)>(content), &Response::json);
  }
  void body(std::derived_from<std::string> auto&& content) {
    take(std::forward<decltype(content)>(content), &Response::body);
  }
  /// Like `body`, but with no copy, so any number of slow clients can share one large body. The text must not
  /// change until the response has been sent. Throws std::invalid_argument for a null pointer.
  void shared_body(std::shared_ptr<const std::string> content);
  /// Sends a regular file as the whole body, without loading it, and waits as `flush` does. Its extension
  /// sets the Content-Type, unless one is already set. A GET or HEAD whose status is 200 gets ranges and
  /// conditional requests too. Throws Error with 404 if there is no such file, or if the path has a ".."
  /// segment.
  void send_file(const std::string& path);

  // `write` and `flush` wait while the client is not reading. They throw Cancelled if the client has
  // disconnected or is too slow, or if the handler has already returned.

  /// Appends to the body. Once a few kilobytes are buffered, `write` flushes them with chunked encoding. Only
  /// a `write` that flushes can wait or be cancelled.
  void write(std::string_view content);
  void write(std::derived_from<std::string> auto&& content) { write({content.data(), content.size()}); }

  /// Starts the response, and sends all that has been written.
  void flush();

  /// Sends an interim response, such as 103 Early Hints, with only these headers, and waits as `flush` does.
  /// An HTTP/1.0 client gets nothing. Throws std::invalid_argument unless the status is from 102 to 199, and
  /// for a header that `trailer` would reject. Throws std::logic_error once the response has started.
  void interim(int status, std::span<const Header> headers);
  void interim(int status, std::initializer_list<Header> headers = {}) {
    interim(status, std::span{headers.begin(), headers.size()});
  }

  /// Adds a field that is sent after the body. It may be called until the handler returns. Trailers are
  /// dropped if the response has no body, if the client speaks HTTP/1.0, or if an HTTP/1.1 response has
  /// already started with a Content-Length. Throws std::invalid_argument as `header` does, and for a field
  /// that describes the connection or the framing, such as Content-Length.
  Response& trailer(std::string_view name, std::string_view value);

  /// Whether the response has started, so that the status can no longer change. If the handler throws after
  /// that, the server aborts the response, so that the client cannot mistake a partial body for a complete
  /// one.
  bool started() const noexcept;

 private:
  friend detail::Exchange;
  explicit Response(detail::Exchange& exchange) noexcept : exchange_(exchange) {}
  void take(std::string content, void (Response::*set)(std::string_view));

  detail::Exchange& exchange_;
};

}  // namespace weft::http

// What a handler is given. Every view stays valid until the handler, and the fibers that it started with
// `go`, have ended. One fiber may use the request while another uses the response. A detached fiber may use
// neither, and must copy what it needs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <weft/detail/errno.h>

namespace weft::detail {
class Exchange;
}  // namespace weft::detail

namespace weft::http {

/// It owns neither string.
struct Header {
  std::string_view name;
  std::string_view value;
};

/// Thrown out of a handler, it becomes the response: this status, with the message as its text. Headers
/// that were set before stay, as WWW-Authenticate must, but for those that describe the body or its caching.
class Error : public std::runtime_error {
 public:
  /// Throws std::invalid_argument unless the status is from 400 to 599.
  Error(int status, const std::string& message);

  int status() const noexcept { return status_; }

 private:
  int status_;
};

/// The server owns it. Only `body` and `read` wait.
class Request {
 public:
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;

  std::string_view method() const noexcept;
  /// The path and query as they were sent.
  std::string_view target() const noexcept;
  /// The path, decoded. It holds no NUL, and no "." or ".." segment.
  std::string_view path() const noexcept;
  /// As "HTTP/1.1".
  std::string_view version() const noexcept;
  /// The host, and port if any, that the client asked for. It may be empty under HTTP/1.0.
  std::string_view host() const noexcept;
  /// The client's end of the connection, as "127.0.0.1:50000".
  std::string peer_address() const;
  /// The server's end.
  std::string local_address() const;

  /// Whether it came over TLS.
  bool is_secure() const noexcept;
  /// The client's X-Request-Id, if that is up to 64 plain characters, or else a new one. Log lines and
  /// Client's requests carry it wherever the request's context goes.
  std::string id() const;

  /// The pattern that matched, or empty if none did.
  std::string_view route() const noexcept;
  /// What `{name}` or `{name...}` matched, decoded. Throws std::logic_error if the pattern has no such part.
  std::string_view param(std::string_view name) const;

  /// The first header of this name, in any case.
  std::optional<std::string_view> header(std::string_view name) const noexcept;
  /// All of them, in order.
  std::span<const Header> headers() const noexcept;

  /// The first query parameter of this name, decoded. A '%' that begins no escape stands for itself.
  std::optional<std::string_view> query(std::string_view name) const;
  std::vector<std::string_view> query_all(std::string_view name) const;
  /// The first cookie of this name, without quotes and percent-decoded.
  std::optional<std::string_view> cookie(std::string_view name) const;

  /// The size of the body, unless it comes in chunks.
  std::optional<std::uint64_t> content_length() const noexcept;

  // These two wait. A body that is malformed, cut short, too large or too slow throws Error, with 400, 413
  // or 408; `body` throws 503 if memory is short. They go on after the client has half-closed, although that
  // ends the context, and need not look at the context for what has arrived already.

  /// All of the body that `read` has not taken. Later calls return the same.
  std::string_view body();
  /// Reads some of the body, and returns how much: zero at its end.
  std::size_t read(std::span<char> buffer);

 private:
  friend detail::Exchange;
  explicit Request(detail::Exchange& exchange) noexcept : exchange_(exchange) {}

  detail::Exchange& exchange_;
};

/// It is sent when the handler returns, with a length, unless `write` or `flush` has started it before.
/// After either, setting the status, a header or the body throws std::logic_error. For HEAD, the body is
/// dropped. The server owns it.
class Response {
 public:
  Response(const Response&) = delete;
  Response& operator=(const Response&) = delete;

  /// It is 200 at first. Throws std::invalid_argument unless it is from 200 to 599.
  Response& status(int code);
  [[nodiscard]] int status() const noexcept;

  /// Sets a header in place of any of that name. Throws std::invalid_argument for a name that is no token, a
  /// value with a CR, LF or other control character, and Transfer-Encoding. Content-Length promises the size
  /// of what is written; "Connection: close" closes afterwards.
  Response& header(std::string_view name, std::string_view value);
  /// The same, but keeps earlier ones, as Set-Cookie needs.
  Response& add_header(std::string_view name, std::string_view value);
  /// The first that was set under this name, but nothing for Content-Length and Connection, which the server
  /// writes itself. The view lasts until the next change.
  [[nodiscard]] std::optional<std::string_view> header(std::string_view name) const noexcept;

  // These replace the body with a copy of `content`, and never wait. The first three give it their type
  // unless a Content-Type header is set.
  void text(std::string_view content);
  void html(std::string_view content);
  void json(std::string_view content);
  void body(std::string_view content);

  // These wait while the client is not reading, and throw Cancelled if it has gone or stays too slow, and
  // once the handler has returned.

  /// Adds to the body. Once some kilobytes have gathered, it flushes, in chunks; only then can it wait or be
  /// cancelled.
  void write(std::string_view content);
  /// Starts the response, and sends all that has been written.
  void flush();

  /// Whether it is too late to change the status. An exception then cuts the connection instead, so that the
  /// client cannot take a part for the whole.
  bool started() const noexcept;

 private:
  friend detail::Exchange;
  explicit Response(detail::Exchange& exchange) noexcept : exchange_(exchange) {}

  detail::Exchange& exchange_;
};

}  // namespace weft::http

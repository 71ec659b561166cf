// Ready-made middleware and error handlers.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include <weft/http/router.h>

namespace weft::http {

struct CorsOptions {
  /// The origins whose pages may read responses, such as "https://app.example", or "*" for all.
  std::vector<std::string> origins{};
  /// Whether those pages may send cookies and HTTP authentication. It excludes the origin "*".
  bool credentials = false;
  /// The methods that a preflight allows. Empty allows any.
  std::vector<std::string> methods{};
  /// The request headers that a preflight allows. Empty allows any.
  std::vector<std::string> headers{};
  /// The response headers that pages may read, besides Retry-After and those that browsers always show.
  std::vector<std::string> expose_headers{};
  /// How long a browser may cache a preflight's answer.
  std::chrono::seconds max_age{600};
};

/// Cross-origin resource sharing, for Router::use on a router or a group. The server answers preflights
/// before any middleware runs, and adds the headers to every response, its own refusals included. So the
/// order of `use` does not matter. A group's policy replaces its parent's.
///
/// Throws std::invalid_argument for a malformed origin, method or header name.
Cors cors(CorsOptions options);

struct CompressOptions {
  /// A body that is known to be smaller is sent as it is.
  std::uint64_t min_size = 1024;
};

/// Compresses responses with zstd or gzip, as the client's Accept-Encoding prefers. Each flush of a streamed
/// response reaches the client at once. add_files then serves a ".br", ".zst" or ".gz" that is beside a file.
///
/// It leaves alone types that do not shrink, ranges, and a response that has a Content-Encoding or
/// "Cache-Control: no-transform". A strong ETag gets a suffix, which the handler never sees in If-None-Match.
Middleware compress(const CompressOptions& options = {});

struct RateLimitOptions {
  double per_second = 0;
  /// How many requests a key may make at once, after a pause.
  int burst = 1;
  /// Whose allowance a request uses. By default it is Request::client_address, and of IPv6 its /64.
  std::function<std::string(Request&)> key{};
  /// Each takes 16 bytes. Near this many, the keys that have used the least of their burst are forgotten.
  std::size_t max_keys = 65'536;
};

/// Answers 429, with Retry-After, to a key that is over its rate. Copies of the result share their counts.
/// Throws std::invalid_argument for a bad option.
Middleware rate_limit(RateLimitOptions options);

/// For Router::on_error. Writes the error as application/problem+json (RFC 9457), with the members `type`,
/// `title`, `status`, `detail` and `request_id`.
void problem_details(Request& request, Response& response, const Error& error);

}  // namespace weft::http

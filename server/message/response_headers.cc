// The headers that a Response builds from users' text: cookies, redirects and the names of downloads.
#include <algorithm>
#include <cctype>
#include <stdexcept>
#include <string>

#include <weft/http/message.h>
#include <weft/http/url.h>

#include "server/message/exchange.h"
#include "server/message/syntax.h"

namespace weft::http {
namespace {

// RFC 6265's cookie-octet, without '%', which begins an escape.
constexpr detail::CharacterSet kCookieCharacters{"!#$&'()*+-./:<=>?@[]^_`{|}~"};
constexpr detail::CharacterSet kCookieDomainCharacters{"-._"};
// RFC 3986's reserved and unreserved characters. The backslash is not one, and a browser would take it for a
// slash.
constexpr detail::CharacterSet kUrlCharacters{"-._~:/?#[]@!$&'()*+,;=%"};
constexpr std::size_t kMaxCookieSize = 4096;

bool has_cookie_prefix(std::string_view name, std::string_view prefix) noexcept {
  return detail::same_name(name.substr(0, prefix.size()), prefix);
}

void check_cookie(std::string_view name, const Response::CookieOptions& options) {
  if (!detail::is_token(name))
    throw std::invalid_argument("a cookie's name must be an HTTP token, such as 'session'");
  if (!options.path.starts_with('/') || !kUrlCharacters.contains_all(options.path) ||
      options.path.find(';') != std::string_view::npos)
    throw std::invalid_argument("a cookie's path must begin with '/', be percent-encoded and have no ';'");
  if (!kCookieDomainCharacters.contains_all(options.domain))
    throw std::invalid_argument("a cookie's domain must be a host name, with no scheme or port");
  if (has_cookie_prefix(name, "__Host-") && (options.path != "/" || !options.domain.empty()))
    throw std::invalid_argument("a __Host- cookie must have the path '/' and no domain");
}

// Any peer is believed, since a false claim only makes its own cookies stricter.
bool claims_https(const Header& header) noexcept {
  if (detail::same_name(header.name, "x-forwarded-proto"))
    return detail::list_contains(header.value, "https") || detail::list_contains(header.value, "wss");
  if (!detail::same_name(header.name, "forwarded")) return false;
  for (std::string_view rest = header.value; !rest.empty();) {
    const std::string_view pairs = detail::take_until(rest, ';');
    if (detail::list_contains(pairs, "proto=https") || detail::list_contains(pairs, "proto=\"https\""))
      return true;
  }
  return false;
}

const char* same_site_name(Response::SameSite same_site) noexcept {
  if (same_site == Response::SameSite::kStrict) return "Strict";
  return same_site == Response::SameSite::kNone ? "None" : "Lax";
}

std::string as_location(std::string_view text) {
  std::string location =
      detail::percent_encode(text, [](unsigned char c) { return kUrlCharacters.contains(c); });
  const auto is_hex = [&](std::size_t at) {
    return at < location.size() && std::isxdigit(location[at]) != 0;
  };
  std::string result;
  for (std::size_t at = 0; at < location.size(); ++at) {
    result += location[at];
    if (location[at] == '%' && !(is_hex(at + 1) && is_hex(at + 2))) result += "25";
  }
  if (result.starts_with("//")) result.replace(1, 1, "%2F");  // Or what follows would be a host.
  return result;
}

}  // namespace

Response& Response::cookie(std::string_view name, std::string_view value) { return cookie(name, value, {}); }

Response& Response::cookie(std::string_view name, std::string_view value, const CookieOptions& options) {
  check_cookie(name, options);
  const std::string encoded = detail::percent_encode(
      value.substr(0, kMaxCookieSize), [](unsigned char c) { return kCookieCharacters.contains(c); });
  if (name.size() + encoded.size() > kMaxCookieSize)
    throw Error{400, "The value is too long for the cookie '" + std::string{name} + "'."};

  std::string line = std::string{name} + "=" + encoded + "; Path=" + std::string{options.path};
  if (!options.domain.empty()) line.append("; Domain=").append(options.domain);
  if (options.max_age)
    line += "; Max-Age=" + std::to_string(std::max(*options.max_age, std::chrono::seconds{0}).count());
  const Request& request = exchange_.request;
  const bool is_https = request.is_secure() || std::ranges::any_of(request.headers(), claims_https);
  if (options.secure.value_or(is_https) || options.same_site == SameSite::kNone ||
      has_cookie_prefix(name, "__Host-") || has_cookie_prefix(name, "__Secure-"))
    line += "; Secure";
  if (options.http_only) line += "; HttpOnly";
  return add_header("Set-Cookie", line + "; SameSite=" + same_site_name(options.same_site));
}

Response& Response::redirect(std::string_view location, int code) {
  if (code != 301 && code != 302 && code != 303 && code != 307 && code != 308)
    throw std::invalid_argument("a redirect's status must be 301, 302, 303, 307 or 308");
  return status(code).header("Location", as_location(location));
}

// RFC 6266, section 4.3: `filename*` is exact, and `filename` is for clients that do not know it.
Response& Response::attachment(std::string_view filename) {
  std::string plain{filename};
  std::ranges::replace_if(
      plain,
      [](unsigned char c) { return c < ' ' || c > '~' || c == '"' || c == '\\' || c == '%' || c == '/'; },
      '_');
  std::string value = "attachment; filename=\"" + plain + "\"";
  if (plain != filename) value += "; filename*=UTF-8''" + url_encode(filename);
  return header("Content-Disposition", value);
}

}  // namespace weft::http

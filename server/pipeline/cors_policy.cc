#include "server/pipeline/cors_policy.h"

#include <algorithm>
#include <stdexcept>
#include <string>

namespace weft::detail {
namespace {

/// In the form in which a browser sends it.
std::string canonical_origin(const std::string& given) {
  std::string origin;
  std::ranges::transform(given, std::back_inserter(origin), to_lower);
  std::string_view rest = origin;
  const std::string_view scheme = take_until(rest, ':');
  const std::string_view authority = rest.starts_with("//") ? rest.substr(2) : "";
  if (!is_token(scheme) || authority.empty() || !is_authority(authority) || authority.starts_with(':') ||
      authority.ends_with(':') || authority.find_first_of("*,") != std::string_view::npos) {
    throw std::invalid_argument("'" + given +
                                "' is no CORS origin. Write SCHEME://HOST[:PORT] with no path and no "
                                "wildcard, such as https://app.example, or * for all");
  }
  if ((scheme == "http" && origin.ends_with(":80")) || (scheme == "https" && origin.ends_with(":443")))
    origin.resize(origin.rfind(':'));
  return origin;
}

void require_tokens(const std::vector<std::string>& names, const char* what) {
  for (const std::string& name : names) {
    if (!is_token(name)) throw std::invalid_argument("'" + name + "' is no " + what + " for CORS");
  }
}

/// Adds to a header that is a list, and keeps the members that the handler or a filter has set.
void add_list_member(ResponseState& response, std::string_view name, std::string_view member) {
  std::string list;
  response.headers.for_each([&](const http::Header& each) {
    if (same_name(each.name, name) && !each.value.empty()) list.append(each.value).append(", ");
  });
  if (!list_contains(list, member)) response.set_header(name, list.append(member));
}

}  // namespace

CorsPolicy::CorsPolicy(http::CorsOptions options) : options_(std::move(options)) {
  if (options_.origins.empty()) throw std::invalid_argument("CORS needs at least one origin, or * for all");
  allows_all_ = std::erase(options_.origins, "*") > 0;
  if (allows_all_ && options_.credentials) {
    throw std::invalid_argument(
        "CORS with credentials needs a list of origins: * would let any site act as a logged-in user");
  }
  for (std::string& origin : options_.origins) origin = canonical_origin(origin);
  require_tokens(options_.methods, "method");
  require_tokens(options_.headers, "header name");
  require_tokens(options_.expose_headers, "header name");
  if (options_.max_age.count() < 0) throw std::invalid_argument("the max_age for CORS cannot be negative");
}

std::optional<std::string_view> CorsPolicy::announced_method(const RequestHead& head) noexcept {
  if (head.method != "OPTIONS" || !head.header("origin")) return std::nullopt;
  const auto method = head.header("access-control-request-method");
  return method && is_token(*method) ? method : std::nullopt;
}

bool CorsPolicy::allows(const RequestHead& head) const noexcept {
  if (allows_all_) return true;
  const auto origin = head.header("origin");
  return origin && std::ranges::find(options_.origins, *origin) != options_.origins.end();
}

void CorsPolicy::apply(const RequestHead& head, ResponseState& response) const {
  // Also without an Origin, or a cache would give this response to a page that needs the headers.
  if (!allows_all_) add_list_member(response, "Vary", "Origin");
  if (!allows(head)) return;
  allow_origin(head, response);
  if (announced_method(head)) return allow_announced_request(head, response);

  constexpr std::string_view kExposed = "Access-Control-Expose-Headers";
  for (const std::string& name : options_.expose_headers) add_list_member(response, kExposed, name);
  if (response.header("retry-after")) add_list_member(response, kExposed, "Retry-After");
}

void CorsPolicy::allow_origin(const RequestHead& head, ResponseState& response) const {
  response.set_header("Access-Control-Allow-Origin", allows_all_ ? "*" : head.header("origin").value_or(""));
  if (options_.credentials) response.set_header("Access-Control-Allow-Credentials", "true");
}

void CorsPolicy::allow_announced_request(const RequestHead& head, ResponseState& response) const {
  // A page cannot read why a preflight failed. So it passes, and the request itself gets the 503.
  if (response.status == 503) {
    response.replace_with_error(204, {});
    response.clear_content();
    response.default_type = {};
  }
  const auto allow = [&](const char* name, const std::vector<std::string>& allowed, const char* asked) {
    for (const std::string& each : allowed) add_list_member(response, name, each);
    if (!allowed.empty()) return;
    add_list_member(response, "Vary", asked);
    if (const auto value = head.header(asked); value && is_field_value(*value))
      response.set_header(name, *value);
  };
  allow("Access-Control-Allow-Methods", options_.methods, "Access-Control-Request-Method");
  allow("Access-Control-Allow-Headers", options_.headers, "Access-Control-Request-Headers");
  response.set_header("Access-Control-Max-Age", std::to_string(options_.max_age.count()));
}

}  // namespace weft::detail

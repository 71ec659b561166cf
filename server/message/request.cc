#include <weft/http/message.h>

#include "server/message/exchange.h"
#include "server/message/route.h"
#include "server/message/syntax.h"
#include "server/message/urlencoded.h"

namespace weft::http {

using detail::next_parameter;
using detail::Plus;

namespace {

std::string_view forwarded(const detail::Exchange& exchange, std::string_view name) noexcept {
  const detail::TrustedProxies& proxies = exchange.environment.trusted_proxies;
  return proxies.empty() ? std::string_view{} : proxies.forwarded(name, exchange.peer(), exchange.head);
}

}  // namespace

Error::Error(int status, const std::string& message) : std::runtime_error(message), status_(status) {
  if (status < 400 || status > 599)
    throw std::invalid_argument("an http::Error's status must be from 400 to 599");
}

std::string_view Request::method() const noexcept { return exchange_.head.method; }
std::string_view Request::target() const noexcept { return exchange_.head.target.origin_form; }
std::string_view Request::path() const noexcept { return exchange_.head.target.path; }
std::string_view Request::version() const noexcept { return exchange_.head.version; }
std::string Request::peer_address() const { return exchange_.peer().to_string(); }
std::string Request::local_address() const { return exchange_.local().to_string(); }
std::string Request::id() const { return exchange_.context.id().to_string(); }
std::string_view Request::route() const noexcept { return exchange_.route->pattern.text(); }

Request::Timing Request::timing() const noexcept {
  const auto [queued, cpu, preempted, paced, blocked, lock, sleep, upstream, postgres, redis, client, tasks,
              memory, other] = detail::phases_so_far(exchange_.progress.timing).durations();
  return {queued,   cpu,    preempted, paced, blocked, lock,     sleep,
          upstream, client, tasks,     other, memory,  postgres, redis};
}

std::string Request::client_address() const {
  return exchange_.environment.trusted_proxies.client_of(exchange_.peer(), exchange_.head);
}

std::optional<Request::Certificate> Request::client_certificate() const {
  const detail::SharedCertificate certificate = exchange_.client_certificate();
  return certificate ? std::optional{*certificate} : std::nullopt;
}

std::string_view Request::host() const noexcept {
  if (!exchange_.environment.options.trust_forwarded_host) return exchange_.head.host;
  const std::string_view host = forwarded(exchange_, "x-forwarded-host");
  return host.empty() || !detail::is_authority(host) ? exchange_.head.host : host;
}

bool Request::is_secure() const noexcept {
  const std::string_view scheme = forwarded(exchange_, "x-forwarded-proto");
  if (scheme.empty()) return exchange_.is_secure();
  return detail::same_name(scheme, "https") || detail::same_name(scheme, "wss");
}

std::string_view Request::param(std::string_view name) const {
  return exchange_.route->pattern.capture(name, exchange_.head.target);
}

std::optional<std::string_view> Request::header(std::string_view name) const noexcept {
  return exchange_.head.header(name);
}

std::span<const Header> Request::headers() const noexcept { return exchange_.head.headers; }

std::optional<std::string_view> Request::query(std::string_view name) const {
  std::string_view rest = exchange_.head.target.query;
  const auto value = next_parameter(rest, name);
  return value ? std::optional{exchange_.decoded(*value, Plus::kSpace)} : std::nullopt;
}

std::vector<std::string_view> Request::query_all(std::string_view name) const {
  std::vector<std::string_view> values;
  std::string_view rest = exchange_.head.target.query;
  while (const auto value = next_parameter(rest, name))
    values.push_back(exchange_.decoded(*value, Plus::kSpace));
  return values;
}

std::optional<std::string_view> Request::cookie(std::string_view name) const {
  for (const Header& each : headers()) {
    if (!detail::same_name(each.name, "cookie")) continue;
    for (std::string_view rest = each.value; !rest.empty();) {
      std::string_view pair = detail::take_until(rest, ';');
      // A browser sends a cookie that has no name as its value alone.
      if (pair.find('=') == std::string_view::npos) continue;
      if (detail::trim(detail::take_until(pair, '=')) != name) continue;
      std::string_view value = detail::trim(pair);
      if (value.size() >= 2 && value.front() == '"' && value.back() == '"')
        value = value.substr(1, value.size() - 2);
      return exchange_.decoded(value, Plus::kItself);
    }
  }
  return std::nullopt;
}

std::optional<std::uint64_t> Request::content_length() const noexcept {
  return exchange_.head.content_length;
}

std::string_view Request::body() { return exchange_.whole_body(); }

std::size_t Request::read(std::span<char> buffer) { return buffer.empty() ? 0 : exchange_.read_body(buffer); }

}  // namespace weft::http

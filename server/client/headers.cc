#include <algorithm>
#include <stdexcept>

#include <weft/http/client.h>

#include "server/message/syntax.h"

namespace weft::http {

using detail::same_name;

ClientHeaders& ClientHeaders::add(std::string_view name, std::string_view value) {
  constexpr std::size_t kUsualSize = 256;
  if (!detail::is_token(name)) throw std::invalid_argument("a request header's name must be a token");
  if (!detail::is_field_value(value)) {
    throw std::invalid_argument("the request header " + std::string{name} +
                                " has a CR, LF or other control character");
  }
  if (same_name(name, "content-length") || same_name(name, "transfer-encoding"))
    throw std::invalid_argument("the client sets Content-Length and Transfer-Encoding itself");
  const bool is_host = same_name(name, "host");
  if (is_host && has_host_) throw std::invalid_argument("a request may have only one Host header");

  // The room comes first, so that no half of a line is left.
  lines_.reserve(std::max(lines_.size() + name.size() + value.size() + 4, kUsualSize));
  lines_.append(name).append(": ").append(value).append(detail::kLineEnd);
  has_host_ |= is_host;
  has_user_agent_ |= same_name(name, "user-agent");
  has_request_id_ |= same_name(name, "x-request-id");
  has_traceparent_ |= same_name(name, "traceparent");
  has_tracestate_ |= same_name(name, "tracestate");
  wants_close_ |= same_name(name, "connection") && detail::list_contains(value, "close");
  expects_continue_ |= same_name(name, "expect") && same_name(value, "100-continue");
  return *this;
}

ClientHeaders& ClientHeaders::set(std::string_view name, std::string_view value) {
  ClientHeaders{}.add(name, value);  // So that a bad header changes nothing.
  return remove(name).add(name, value);
}

ClientHeaders& ClientHeaders::remove(std::string_view name) noexcept {
  for (std::size_t start = 0; start < lines_.size();) {
    const std::string_view rest = std::string_view{lines_}.substr(start);
    const std::size_t size = rest.find('\n') + 1;
    if (same_name(rest.substr(0, rest.find(':')), name)) {
      lines_.erase(start, size);
    } else {
      start += size;
    }
  }
  has_host_ &= !same_name(name, "host");
  has_user_agent_ &= !same_name(name, "user-agent");
  has_request_id_ &= !same_name(name, "x-request-id");
  has_traceparent_ &= !same_name(name, "traceparent");
  has_tracestate_ &= !same_name(name, "tracestate");
  wants_close_ &= !same_name(name, "connection");
  expects_continue_ &= !same_name(name, "expect");
  return *this;
}

std::optional<std::string_view> ClientHeaders::get(std::string_view name) const noexcept {
  for (std::string_view rest = lines_; !rest.empty();) {
    std::string_view line = detail::take_until(rest, '\n');
    if (same_name(detail::take_until(line, ':'), name)) return line.substr(1, line.size() - 2);
  }
  return std::nullopt;
}

void ClientHeaders::add_all(std::span<const Header> headers) {
  std::size_t size = 0;
  for (const auto& [name, value] : headers) size += name.size() + value.size() + 4;
  lines_.reserve(size);
  for (const auto& [name, value] : headers) add(name, value);
}

}  // namespace weft::http

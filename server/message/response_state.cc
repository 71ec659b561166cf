#include "server/message/response_state.h"

#include <stdexcept>
#include <string>
#include <vector>

#include "server/message/syntax.h"

namespace weft::detail {
namespace {

bool describes_body(std::string_view name) noexcept {
  return std::ranges::any_of(
      std::array{"content-type", "content-encoding", "content-disposition", "content-language", "etag",
                 "last-modified", "content-digest", "repr-digest"},
      [name](std::string_view each) { return same_name(name, each); });
}

bool restricts_caches(std::string_view directive) noexcept {
  return list_contains(
      "private, no-store, no-cache, no-transform, must-revalidate, proxy-revalidate, max-age=0, s-maxage=0",
      directive);
}

// What caches were forbidden holds for the error too. What they were allowed was meant for the old body, and
// becomes no-store: with no word at all, a cache would choose a lifetime itself (RFC 9111, section 4.2.2).
void withdraw_cache_permissions(ResponseState& response) {
  const auto is_expiry = [](std::string_view name) {
    return list_contains("expires, x-accel-expires", name);
  };
  std::string restrictions;
  bool was_permitted = false;
  std::vector<std::string> targeted;  // Fields such as CDN-Cache-Control, which overrule Cache-Control.
  response.headers.for_each([&](http::Header each) {
    if (same_name(each.name, "cache-control")) {
      while (!each.value.empty()) {
        const std::string_view directive = trim(take_until(each.value, ','));
        if (restricts_caches(directive)) {
          restrictions.append(", ").append(directive);
        } else {
          was_permitted = true;
        }
      }
    } else if (has_suffix(each.name, "-cache-control") || same_name(each.name, "surrogate-control")) {
      targeted.emplace_back(each.name);
    } else if (is_expiry(each.name)) {
      was_permitted = true;
    }
  });
  for (const std::string& name : targeted) response.set_header(name, "no-store");
  if (!was_permitted) return;
  response.headers.remove_if_name(is_expiry);
  if (!list_contains(restrictions, "no-store")) restrictions += ", no-store";
  response.set_header("Cache-Control", std::string_view{restrictions}.substr(2));
}

std::uint64_t parse_length(std::string_view text) {
  std::uint64_t length = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), length);
  if (error != std::errc{} || end != text.data() + text.size()) {
    throw std::invalid_argument("a response's Content-Length must be a whole number");
  }
  return length;
}

void check_field(std::string_view name, std::string_view value) {
  if (!is_token(name)) throw std::invalid_argument("'" + std::string{name} + "' is not a valid header name");
  if (!is_field_value(value)) {
    throw std::invalid_argument("the response header " + std::string{name} +
                                " has a CR, LF or other control character");
  }
}

}  // namespace

bool is_framing_field(std::string_view name) noexcept {
  return std::ranges::any_of(std::array{"connection", "content-length", "keep-alive", "proxy-connection",
                                        "te", "trailer", "transfer-encoding", "upgrade"},
                             [name](std::string_view each) { return same_name(name, each); });
}

void add_extra_field(HeaderList& fields, std::string_view name, std::string_view value) {
  check_field(name, value);
  if (is_framing_field(name))
    throw std::invalid_argument(std::string{name} + " may be neither a trailer nor in an interim response");
  fields.add(name, trim(value));
}

void ResponseState::remove_header(std::string_view name) noexcept {
  if (same_name(name, "content-length")) promised_length.reset();
  if (same_name(name, "content-type")) default_type = {};
  has_type &= !same_name(name, "content-type");
  has_date &= !same_name(name, "date");
  has_upgrade &= !same_name(name, "upgrade");
  wants_close &= !same_name(name, "connection");
  headers.remove_if_name([name](auto each) { return same_name(each, name); });
}

void ResponseState::set_header(std::string_view name, std::string_view value, Earlier earlier) {
  check_field(name, value);
  if (same_name(name, "transfer-encoding"))
    throw std::invalid_argument("the server sets Transfer-Encoding itself");
  if (same_name(name, "content-length")) {
    promised_length = parse_length(value);
    return;
  }
  if (same_name(name, "connection")) {
    wants_close = list_contains(value, "close");
    return;
  }

  if (headers.owns(value)) return set_header(name, std::string{value}, earlier);
  if (earlier == Earlier::kReplace)
    headers.remove_if_name([name](auto each) { return same_name(each, name); });
  headers.add(name, trim(value));
  has_type |= same_name(name, "content-type");
  has_date |= same_name(name, "date");
  has_upgrade |= same_name(name, "upgrade");
}

std::optional<std::string_view> ResponseState::header(std::string_view name) const noexcept {
  if (const auto value = headers.find(name)) return value;
  if (same_name(name, "content-type") && !default_type.empty()) return default_type;
  return std::nullopt;
}

std::uint64_t ResponseState::checked_total(std::string_view more) const {
  const std::uint64_t total = sent + content().size() + more.size();
  if (total > promised_length.value_or(total))
    throw std::logic_error("the body is longer than its Content-Length");
  return total;
}

void ResponseState::replace_with_error(int code, std::string_view message) {
  status = code;
  headers.remove_if_name(describes_body);
  withdraw_cache_permissions(*this);
  has_type = false;
  trailers.clear();
  promised_length.reset();
  default_type = kPlainText;
  clear_content();
  body.append(message);
  if (!message.ends_with('\n')) body.append("\n");
  if (code == 503 && !header("retry-after")) set_header("Retry-After", "1");
  // The message may quote the request, so no browser must take it for HTML.
  set_header("X-Content-Type-Options", "nosniff");
}

}  // namespace weft::detail

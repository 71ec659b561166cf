#include "server/client/response_parser.h"

#include <charconv>
#include <new>
#include <string>

#include "server/client/failure.h"
#include "server/client/length_tabs.h"
#include "server/http1/persistence.h"
#include "server/message/syntax.h"

namespace weft::detail {
namespace {

void require_well_formed(bool holds, const char* otherwise) {
  if (!holds)
    throw CallFailure{FailureKind::kMalformed, std::string{"the response is malformed: "} + otherwise};
}

// llhttp takes a bare CR in a status line, and a blank before a colon. Another parser might not.
bool has_a_line_for_each(std::span<const http::Header> headers, std::string_view head) noexcept {
  const auto skip_line = [&head] {
    const std::string_view line = take_until(head, '\n');
    return !line.empty() && line.find('\r') == line.size() - 1;
  };
  for (const http::Header& header : headers) {
    if (!skip_line() || header.name.data() != head.data() || *end_of(header.name) != ':') return false;
  }
  return skip_line() && head == kLineEnd;
}

// llhttp reads any number of digits, and skips blanks before them.
bool has_three_digit_status(std::string_view head) noexcept {
  take_until(head, ' ');
  return head.find_first_not_of("0123456789") == 3;
}

/// From the value of a Keep-Alive header, such as "timeout=5, max=100".
std::optional<Duration> idle_timeout_in(std::string_view list) noexcept {
  while (!list.empty()) {
    std::string_view value = take_until(list, ',');
    if (!same_name(trim(take_until(value, '=')), "timeout")) continue;
    value = trim(value);
    if (value.starts_with('"')) value.remove_prefix(1);
    std::uint32_t seconds = 0;
    if (std::from_chars(value.data(), end_of(value), seconds).ec == std::errc{})
      return std::chrono::seconds{seconds};
  }
  return std::nullopt;
}

}  // namespace

// By name, since the layout differs between versions of llhttp.
const llhttp_settings_t& ResponseParser::settings() noexcept {
  static const llhttp_settings_t callbacks = [] {
    llhttp_settings_t made{};
    made.on_header_field = on_name;
    made.on_header_value = on_value;
    made.on_headers_complete = [](llhttp_t*) -> int { return HPE_PAUSED; };
    return made;
  }();
  return callbacks;
}

ResponseParser::ResponseParser() noexcept {
  llhttp_init(&parser_, HTTP_RESPONSE, &settings());
  parser_.data = &head_.headers;
}

int ResponseParser::on_name(llhttp_t* parser, const char* data, std::size_t size) noexcept try {
  auto& headers = *static_cast<std::vector<http::Header>*>(parser->data);
  if (headers.empty() || end_of(headers.back().name) != data) {
    headers.push_back({{data, size}, {}});
  } else {
    std::string_view& name = headers.back().name;
    name = {name.data(), name.size() + size};
  }
  return HPE_OK;
} catch (const std::bad_alloc&) {
  return HPE_INTERNAL;
}

// Stretched over a folded line, a value holds its CRLF, and is refused for that.
int ResponseParser::on_value(llhttp_t* parser, const char* data, std::size_t size) noexcept {
  auto& headers = *static_cast<std::vector<http::Header>*>(parser->data);
  if (headers.empty()) return HPE_USER;
  std::string_view& value = headers.back().value;
  if (size > 0) value = {value.empty() ? data : value.data(), data + size};
  return HPE_OK;
}

llhttp_errno_t ResponseParser::execute(std::span<char> input) noexcept {
  const llhttp_errno_t error = llhttp_execute(&parser_, input.data() + head_.size, input.size() - head_.size);
  if (!replace_tabs_after_length(parser_, error, input)) return error;
  llhttp_reset(&parser_);
  head_.headers.clear();
  return llhttp_execute(&parser_, input.data(), input.size());
}

std::optional<ResponseHead> ResponseParser::parse(std::span<char> input) {
  const llhttp_errno_t error = execute(input);
  head_.size = input.size();
  if (error == HPE_OK) return std::nullopt;
  if (error == HPE_INTERNAL) throw std::bad_alloc{};  // It could not pass through C.
  const char* reason = llhttp_get_error_reason(&parser_);
  require_well_formed(error == HPE_PAUSED, reason ? reason : llhttp_errno_name(error));

  head_.size = llhttp_get_error_pos(&parser_) - input.data();
  head_.status = parser_.status_code;
  const std::string_view text{input.data(), head_.size};
  require_well_formed(text.starts_with("HTTP/1."), "it is not HTTP/1");
  require_well_formed(has_a_line_for_each(head_.headers, text), "a line is folded, or does not end in CRLF");
  require_well_formed(has_three_digit_status(text) && head_.status >= 100, "its status is out of range");
  check_fields();
  return std::move(head_);
}

void ResponseParser::check_fields() {
  if ((parser_.flags & F_CONTENT_LENGTH) != 0) head_.length = parser_.content_length;
  Persistence persistence;
  for (auto& [name, value] : head_.headers) {
    require_well_formed(is_token(name) && is_field_value(value), "a header is not 'Name: value' on one line");
    value = trim(value);
    if (same_name(name, "transfer-encoding")) {
      require_well_formed(
          same_name(value, "chunked") && !head_.is_chunked && !head_.length && parser_.http_minor > 0,
          "Transfer-Encoding must be chunked alone, under HTTP/1.1 and without Content-Length");
      head_.is_chunked = true;
    } else if (same_name(name, "connection")) {
      persistence.note(value);
    } else if (same_name(name, "keep-alive") && !head_.idle_timeout) {
      head_.idle_timeout = idle_timeout_in(value);
    }
  }
  head_.keep_alive = persistence.keeps_alive(parser_.http_minor);
}

}  // namespace weft::detail

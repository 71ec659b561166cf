#include "server/http1/request_parser.h"

#include <algorithm>
#include <new>

#include "server/http1/length_tabs.h"
#include "server/http1/persistence.h"
#include "server/message/syntax.h"

namespace weft::detail {
namespace {

constexpr Refusal kBadRequestLine{400, "The request line is not 'METHOD TARGET HTTP/1.1' and a CRLF."};
constexpr Refusal kBadVersion{505, "This port speaks HTTP/1.1 and HTTP/1.0."};
constexpr Refusal kBadLineEnd{400, "A header line is folded, or does not end in CRLF."};
constexpr Refusal kBadCoding{400, "Transfer-Encoding must end in chunked, and excludes Content-Length."};

constexpr std::string_view kStandInMethod = "POST";
constexpr char kTlsHandshake = 0x16;

RequestParser& owner_of(llhttp_t* parser) noexcept { return *static_cast<RequestParser*>(parser->data); }

bool is_high(char c) noexcept { return static_cast<unsigned char>(c) >= 0x80; }

}  // namespace

// The callbacks are set by name, because the layout of the struct differs between versions of llhttp.
const llhttp_settings_t& RequestParser::settings() noexcept {
  static const llhttp_settings_t callbacks = [] {
    llhttp_settings_t made{};
    made.on_url = on_target;
    made.on_header_field = on_name;
    made.on_header_value = on_value;
    made.on_headers_complete = [](llhttp_t*) -> int { return HPE_PAUSED; };
    return made;
  }();
  return callbacks;
}

RequestParser::RequestParser(RequestHead& head) noexcept : head_(head) {
  llhttp_init(&parser_, HTTP_REQUEST, &settings());
  parser_.data = this;
  parser_.lenient_flags |= LENIENT_VERSION;  // check_request_line() tells an unknown version from a bad line.
}

void RequestParser::restart() noexcept {
  unknown_method_size_ = 0;
  rewind();
}

[[gnu::flatten]] void RequestParser::rewind() noexcept {
  llhttp_reset(&parser_);
  parsed_ = unknown_method_size_;
  if (parsed_ > 0) [[unlikely]] {
    llhttp_execute(&parser_, kStandInMethod.data(), kStandInMethod.size());
  }
  target_ = {};
  head_.method = {};
  head_.version = {};
  head_.headers.clear();
}

// The input is contiguous, so when llhttp reports a field in several pieces, extending the view rejoins them.

int RequestParser::on_target(llhttp_t* parser, const char* data, std::size_t size) noexcept {
  std::string_view& target = owner_of(parser).target_;
  target = {target.data() ? target.data() : data, data + size};
  return HPE_OK;
}

int RequestParser::on_name(llhttp_t* parser, const char* data, std::size_t size) noexcept {
  std::vector<http::Header>& headers = owner_of(parser).head_.headers;
  if (!headers.empty() && end_of(headers.back().name) == data) {
    headers.back().name = {headers.back().name.data(), data + size};
    return HPE_OK;
  }
  try {
    headers.push_back({{data, size}, {}});
    return HPE_OK;
  } catch (const std::bad_alloc&) {
    return HPE_INTERNAL;
  }
}

int RequestParser::on_value(llhttp_t* parser, const char* data, std::size_t size) noexcept {
  std::vector<http::Header>& headers = owner_of(parser).head_.headers;
  if (size == 0) return HPE_OK;
  if (headers.empty()) return HPE_USER;
  std::string_view& value = headers.back().value;
  if (!value.empty() && end_of(value) != data) return HPE_USER;  // A folded line.
  value = {value.empty() ? data : value.data(), data + size};
  return HPE_OK;
}

RequestParser::State RequestParser::parse(std::span<char> input) {
  llhttp_errno_t error = execute(input);
  if (stand_in_for_method(error, {input.data(), input.size()})) [[unlikely]] {
    error = execute(input);
  }
  if (replace_tabs_after_length(parser_, error, input)) [[unlikely]] {
    rewind();
    error = execute(input);
  }
  if (error == HPE_OK) {
    parsed_ = input.size();
    return State::kIncomplete;
  }
  if (error == HPE_INTERNAL) throw std::bad_alloc{};  // An exception cannot cross llhttp's C frames.
  const std::string_view text{input.data(), input.size()};
  if (error == HPE_PAUSED) {
    parsed_ = llhttp_get_error_pos(&parser_) - text.data();
    const std::string_view head{text.data(), parsed_};
    if (const Refusal refusal = check_request_line(head)) return refuse(refusal);
    if (const Refusal refusal = check_fields(head)) return refuse(refusal);
    return State::kComplete;
  }
  // Only the end of the token shows whether it is a method, and the answer must not depend on how the input
  // was split.
  if (error == HPE_INVALID_METHOD && is_token(text)) {
    restart();
    return State::kIncomplete;
  }
  return refuse(explain(error, text));
}

RequestParser::State RequestParser::refuse(Refusal refusal) noexcept {
  refusal_ = refusal;
  return State::kRefused;
}

// Any token is a method, but llhttp has a fixed list, and keeps some of that for RTSP. So it is shown
// another.
bool RequestParser::stand_in_for_method(llhttp_errno_t error, std::string_view input) noexcept {
  if ((error != HPE_INVALID_METHOD && error != HPE_INVALID_CONSTANT) || unknown_method_size_ > 0)
    return false;
  const std::size_t size = input.find(' ');
  if (size == std::string_view::npos || !is_token(input.substr(0, size))) return false;
  unknown_method_size_ = size;
  rewind();
  return true;
}

// llhttp refuses raw UTF-8 in a target, which curl sends and other servers take. So it is shown a stand-in.
llhttp_errno_t RequestParser::execute(std::span<char> input) {
  const std::span<char> news = input.subspan(parsed_);
  const llhttp_errno_t error = llhttp_execute(&parser_, news.data(), news.size());
  const char* stop = llhttp_get_error_pos(&parser_);
  if (error != HPE_INVALID_URL || stop >= input.data() + input.size() || !is_high(*stop)) return error;

  const std::span<char> line{input.begin(), std::ranges::find(input, '\n')};
  scratch_.assign(line.begin(), line.end());
  std::ranges::replace_if(line, is_high, '_');
  rewind();
  const llhttp_errno_t second = llhttp_execute(&parser_, input.data() + parsed_, input.size() - parsed_);
  std::ranges::copy(scratch_, line.begin());
  return second;
}

Refusal RequestParser::explain(llhttp_errno_t error, std::string_view input) {
  const bool in_request_line =
      input.substr(0, llhttp_get_error_pos(&parser_) - input.data()).find('\n') == input.npos;
  switch (error) {
    case HPE_INVALID_METHOD:
      if (input.front() == kTlsHandshake) return {400, "This port speaks plain HTTP, not TLS."};
      return kBadRequestLine;
    case HPE_INVALID_URL:
      return {400, "The target has a character that must be percent-encoded."};
    case HPE_PAUSED_H2_UPGRADE:
      return kBadVersion;
    case HPE_INVALID_CONTENT_LENGTH:
    case HPE_UNEXPECTED_CONTENT_LENGTH:
      return {400, "Content-Length must be one whole number, and excludes Transfer-Encoding."};
    case HPE_INVALID_TRANSFER_ENCODING:
      return kBadCoding;
    case HPE_INVALID_HEADER_TOKEN:
      return {400, "A header line is not 'Name: value', or has a character that is not allowed."};
    default:
      return in_request_line ? kBadRequestLine : kBadLineEnd;
  }
}

Refusal RequestParser::too_large(std::string_view input) noexcept {
  if (input.find('\n') == std::string_view::npos)
    return {414, "The request line is longer than the server allows."};
  return {431, "The request's headers are larger than the server allows."};
}

[[gnu::flatten]] Refusal RequestParser::check_request_line(std::string_view text) {
  if (target_.empty()) return kBadRequestLine;
  head_.method = text.substr(0, target_.data() - text.data() - 1);
  const std::string_view rest = text.substr(end_of(target_) - text.data());
  if (head_.method.ends_with(' ') || !rest.starts_with(" HTTP/") || rest.substr(9, 2) != kLineEnd)
    return kBadRequestLine;
  head_.version = rest.substr(1, 8);
  if (parser_.http_major != 1 || parser_.http_minor > 1) return kBadVersion;
  if (head_.method == "CONNECT") return {501, "This server is no proxy, and does not take CONNECT."};
  if (target_ == "*" && parser_.method != HTTP_OPTIONS) return {400, "Only OPTIONS may have the target '*'."};
  return head_.target.parse(target_);
}

// Parsers that disagree on where a line ends can be made to see different requests. So each field must fill
// exactly one line, and the lines must add up to the head.
[[gnu::flatten]] Refusal RequestParser::check_fields(std::string_view text) {
  int hosts = 0;
  int coding_fields = 0;
  std::string_view codings;
  std::string_view host;
  // llhttp's own keep-alive flag obeys Proxy-Connection, and overlooks an option before a tab.
  Persistence persistence;
  head_.expects_continue = false;

  const char* line = end_of(head_.version) + kLineEnd.size();
  for (auto& [name, value] : head_.headers) {
    if (name.empty()) return {400, "A header has no name."};
    const char* after = end_of(name) + 1;
    while (*after == ' ' || *after == '\t') ++after;
    if (name.data() != line || *end_of(name) != ':' || (!value.empty() && value.data() != after))
      return kBadLineEnd;
    line = after + value.size() + kLineEnd.size();
    if (line > end_of(text) || line[-2] != '\r' || line[-1] != '\n') return kBadLineEnd;
    const std::string_view trimmed = trim(value);
    value = trimmed;

    if (same_name(name, "host")) {
      host = trimmed;
      ++hosts;
    } else if (same_name(name, "transfer-encoding")) {
      codings = trimmed;
      ++coding_fields;
    } else if (same_name(name, "connection")) {
      persistence.note(trimmed);
    } else if (same_name(name, "expect") && parser_.http_minor > 0) {
      if (!same_name(trimmed, "100-continue"))
        return {417, "The only expectation that the server meets is 100-continue."};
      head_.expects_continue = true;
    }
  }
  if (std::string_view{line, end_of(text)} != kLineEnd) return kBadLineEnd;

  if (hosts > 1) return {400, "The request has more than one Host header."};
  if (hosts == 0 && parser_.http_minor > 0) return {400, "An HTTP/1.1 request needs a Host header."};
  if (!is_authority(host)) return {400, "The Host header is not a host and port."};
  head_.host = head_.target.authority.empty() ? host : head_.target.authority;
  head_.keep_alive = persistence.keeps_alive(parser_.http_minor);
  return check_framing(codings, coding_fields);
}

Refusal RequestParser::check_framing(std::string_view codings, int coding_fields) noexcept {
  head_.content_length = parser_.content_length;
  if (coding_fields == 0) return {};

  head_.content_length.reset();
  if (parser_.http_minor == 0) return {400, "HTTP/1.0 has no Transfer-Encoding."};
  const std::string_view last = trim(codings.substr(codings.rfind(',') + 1));
  if (!same_name(last, "chunked") || (parser_.flags & F_CONTENT_LENGTH) != 0) return kBadCoding;
  if (coding_fields > 1 || last != codings)
    return {501, "The only transfer coding that the server knows is chunked."};
  return {};
}

}  // namespace weft::detail

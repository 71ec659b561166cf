#include "server/http1/request_parser.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdint>
#include <cstring>

#include "server/http1/persistence.h"
#include "server/message/syntax.h"

namespace weft::detail {
namespace {

constexpr Refusal kBadRequestLine{400, "The request line is not 'METHOD TARGET HTTP/1.1' and a CRLF."};
constexpr Refusal kBadLineEnd{400, "A header line is folded, or does not end in CRLF."};
constexpr Refusal kBadField{400,
                            "A header line is not 'Name: value', or has a character that is not allowed."};
constexpr Refusal kBadLength{400, "Content-Length must be one whole number, and excludes Transfer-Encoding."};

constexpr char kTlsHandshake = 0x16;
constexpr std::size_t kVersionSize = std::string_view{"HTTP/1.1"}.size();

constexpr bool is_digit(char c) noexcept { return c >= '0' && c <= '9'; }
constexpr bool is_control(unsigned char c) noexcept { return c < ' ' || c == 0x7f; }

/// The first control character at or after `at`, or `end`. It tests eight bytes at once.
const char* find_control(const char* at, const char* end) noexcept {
  static_assert(std::endian::native == std::endian::little);
  constexpr std::uint64_t kOnes = 0x0101'0101'0101'0101;
  for (std::uint64_t bytes; end - at >= 8; at += 8) {
    std::memcpy(&bytes, at, sizeof(bytes));
    // Adding one takes DEL to zero, and leaves the other controls below 0x21. No byte carries into the next.
    const std::uint64_t shifted = ((bytes & 0x7f * kOnes) + kOnes) & 0x7f * kOnes;
    const std::uint64_t controls = ~((shifted + (0x80 - 0x21) * kOnes) | bytes) & 0x80 * kOnes;
    if (controls != 0) return at + std::countr_zero(controls) / 8;
  }
  while (at < end && !is_control(*at)) ++at;
  return at;
}

/// How many of the first bytes can be those of a token. Some byte after `text` must be none.
std::size_t token_size(const char* text) noexcept {
  std::size_t size = 0;
  while (kTokenCharacters.contains(text[size])) ++size;
  return size;
}

/// Whether a request line can begin so. Another protocol is refused without waiting for a line's end.
bool may_begin_request_line(std::string_view start) noexcept { return is_token(take_until(start, ' ')); }

}  // namespace

void RequestParser::restart() noexcept {
  parsed_ = scanned_ = 0;
  head_.method = head_.version = {};
  head_.headers.clear();
}

[[gnu::flatten]] RequestParser::State RequestParser::parse(std::string_view input) {
  const char* const end = end_of(input);
  const char* start = input.data() + parsed_;
  for (const char* stop = input.data() + scanned_;;) {
    stop = find_control(stop, end);
    const bool is_first = start == input.data();
    const std::string_view line{start, stop};
    if (end - stop < 2 || std::memcmp(stop, "\r\n", 2) != 0) [[unlikely]] {
      const bool is_cut_short = stop == end || (*stop == '\r' && stop + 1 == end);
      if (is_first && !(is_cut_short && may_begin_request_line(line)))
        return refuse_request_line({start, end});
      if (is_cut_short) {
        parsed_ = start - input.data();
        scanned_ = stop - input.data();
        return State::kIncomplete;
      }
      if (*stop != '\t') return refuse(*stop == '\r' || *stop == '\n' ? kBadLineEnd : kBadField);
      ++stop;
      continue;
    }
    start = stop += 2;
    if (is_first) {
      if (!take_request_line(line)) return refuse(kBadRequestLine);
    } else if (line.empty()) {
      break;
    } else if (!take_field(line)) {
      return refuse(is_blank(line.front()) ? kBadLineEnd : kBadField);
    }
  }
  parsed_ = start - input.data();
  if (const Refusal refusal = check_request_line()) return refuse(refusal);
  if (const Refusal refusal = check_fields()) return refuse(refusal);
  return State::kComplete;
}

RequestParser::State RequestParser::refuse(Refusal refusal) noexcept {
  refusal_ = refusal;
  return State::kRefused;
}

[[gnu::noinline]] RequestParser::State RequestParser::refuse_request_line(std::string_view start) noexcept {
  if (start.starts_with(kTlsHandshake)) return refuse({400, "This port speaks plain HTTP, not TLS."});
  const std::string_view line{start.data(), find_control(start.data(), end_of(start))};
  const bool is_in_target = may_begin_request_line(line) && std::ranges::count(line, ' ') == 1;
  return refuse(is_in_target ? Refusal{400, "The target has a character that must be percent-encoded."}
                             : kBadRequestLine);
}

Refusal RequestParser::too_large(std::string_view input) noexcept {
  if (input.find('\n') == std::string_view::npos)
    return {414, "The request line is longer than the server allows."};
  return {431, "The request's headers are larger than the server allows."};
}

// Raw UTF-8 in a target is taken, since curl sends it.
bool RequestParser::take_request_line(std::string_view line) noexcept {
  const std::size_t method_size = token_size(line.data());
  if (method_size == 0 || line.size() < method_size + kVersionSize + 3 || line[method_size] != ' ')
    return false;
  const char* const version = end_of(line) - kVersionSize;
  head_.method = {line.data(), method_size};
  target_ = {line.data() + method_size + 1, version - 1};
  if (std::memcmp(version - 1, " HTTP/", 6) != 0 || !is_digit(version[5]) || version[6] != '.' ||
      !is_digit(version[7]) || target_.find(' ') != std::string_view::npos)
    return false;
  head_.version = {version, kVersionSize};
  return true;
}

bool RequestParser::take_field(std::string_view line) {
  const std::size_t size = token_size(line.data());
  if (size == 0 || line.data()[size] != ':') return false;
  head_.headers.push_back({{line.data(), size}, trim({line.data() + size + 1, end_of(line)})});
  return true;
}

Refusal RequestParser::check_request_line() {
  if (head_.version[5] != '1' || head_.version[7] > '1')
    return {505, "This port speaks HTTP/1.1 and HTTP/1.0."};
  if (head_.method == "CONNECT") return {501, "This server is no proxy, and does not take CONNECT."};
  if (target_ == "*" && head_.method != "OPTIONS") return {400, "Only OPTIONS may have the target '*'."};
  return head_.target.parse(target_);
}

Refusal RequestParser::check_fields() {
  const int minor_version = head_.version[7] - '0';
  int hosts = 0;
  int lengths = 0;
  int coding_fields = 0;
  std::string_view host;
  std::string_view codings;
  Persistence persistence;
  head_.expects_continue = false;
  head_.content_length = 0;

  for (const auto& [name, value] : head_.headers) {
    if (same_name(name, "host")) {
      host = value;
      ++hosts;
    } else if (same_name(name, "content-length")) {
      const auto [stop, error] = std::from_chars(value.data(), end_of(value), *head_.content_length);
      if (error != std::errc{} || stop != end_of(value) || ++lengths > 1) return kBadLength;
    } else if (same_name(name, "transfer-encoding")) {
      codings = value;
      ++coding_fields;
    } else if (same_name(name, "connection")) {
      persistence.note(value);
    } else if (same_name(name, "expect") && minor_version > 0) {
      if (!same_name(value, "100-continue"))
        return {417, "The only expectation that the server meets is 100-continue."};
      head_.expects_continue = true;
    }
  }
  if (hosts > 1) return {400, "The request has more than one Host header."};
  if (hosts == 0 && minor_version > 0) return {400, "An HTTP/1.1 request needs a Host header."};
  if (!is_authority(host)) return {400, "The Host header is not a host and port."};
  head_.host = head_.target.authority.empty() ? host : head_.target.authority;
  head_.keep_alive = persistence.keeps_alive(minor_version);
  if (coding_fields == 0) return {};

  head_.content_length.reset();
  if (minor_version == 0) return {400, "HTTP/1.0 has no Transfer-Encoding."};
  const std::string_view last = trim(codings.substr(codings.rfind(',') + 1));
  if (!same_name(last, "chunked") || lengths > 0)
    return {400, "Transfer-Encoding must end in chunked, and excludes Content-Length."};
  if (coding_fields > 1 || last != codings)
    return {501, "The only transfer coding that the server knows is chunked."};
  return {};
}

}  // namespace weft::detail

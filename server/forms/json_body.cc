// The checks that a JSON body passes before it is parsed.
#include <weft/detail/json.h>

#include "server/forms/content.h"
#include "server/message/exchange.h"
#include "server/message/syntax.h"

namespace weft::detail {
namespace {

// An upper estimate for a parsed value: a node of a std::map with its key, and a container or string of its
// own.
constexpr std::uint64_t kJsonValueMemory = 160;

bool is_json_type(std::string_view type) noexcept {
  return same_name(type, "application/json") || has_suffix(type, "+json");
}

/// Returns an upper bound on the number of values. Malformed text is left for the parser to refuse.
std::uint64_t count_values_within_depth(std::string_view text, std::size_t max_depth) {
  std::uint64_t values = 1;
  std::size_t depth = 0;
  bool is_in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      is_in_string = !is_in_string;
    } else if (is_in_string) {
      if (c == '\\') ++i;
    } else if (c == '[' || c == '{') {
      ++values;
      if (++depth > max_depth) throw_json_too_deep(max_depth);
    } else if (c == ']' || c == '}') {
      if (depth > 0) --depth;
    } else if (c == ',') {
      ++values;
    } else if (c == '\0') {
      throw_malformed_json(i + 1);  // The parser would take it for the end of the text.
    }
  }
  return values;
}

}  // namespace

void throw_malformed_json(std::size_t byte) {
  throw http::Error{400, "The body is not valid JSON: the error is at byte " + std::to_string(byte) + "."};
}

void throw_json_too_deep(std::size_t max_depth) {
  throw http::Error{400, "The JSON is nested more than " + std::to_string(max_depth) + " levels deep."};
}

std::string_view json_text_of(http::Request& request) {
  if (!is_json_type(without_parameters(request.header("content-type").value_or(""))))
    throw http::Error{415, "The Content-Type must be application/json."};
  const std::string_view text = whole_content(Exchange::of(request));
  if (text.empty()) throw http::Error{400, "The body is empty, but must be JSON."};
  return text;
}

std::string_view checked_json_body(http::Request& request, std::size_t max_depth) {
  const std::string_view text = json_text_of(request);
  // The parser never waits, and takes memory in small blocks, so nothing could stop it later. The document
  // and the result each hold a copy of the text.
  const std::uint64_t memory =
      2 * text.size() + kJsonValueMemory * count_values_within_depth(text, max_depth);
  if (memory >= kLargeBlock) require_room_for(memory);
  return text;
}

void throw_bad_json_field(std::string_view path, std::string_view complaint) {
  const std::string subject = path.empty() ? "The body" : "The field '" + std::string{path} + "'";
  throw http::Error{422, subject + " " + std::string{complaint} + "."};
}

std::string json_member_path(std::string_view path, std::string_view key) {
  constexpr std::size_t kMaxKeyShown = 64;
  std::size_t size = std::min(key.size(), kMaxKeyShown);
  while (size > 0 && size < key.size() && (key[size] & 0xc0) == 0x80)
    --size;  // Keeps UTF-8 characters whole.
  return std::string{path} + (path.empty() ? "" : ".") +
         percent_encode(key.substr(0, size), [](unsigned char c) { return c >= ' ' && c != 0x7f; });
}

std::string json_element_path(std::string_view path, std::size_t index) {
  return std::string{path} + "[" + std::to_string(index) + "]";
}

void throw_unconvertible_json(std::string_view error) {
  // Without its prefix, such as "[json.exception.type_error.302] ".
  throw http::Error{422, "The body does not fit: " + as_utf8(error.substr(error.find(' ') + 1, 200)) + "."};
}

}  // namespace weft::detail

// The inside of <weft/http/json.h>. What touches a document is a template on the document's type, because
// nlohmann/json's version and macros change that type, and the user's program chooses them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include <weft/http/message.h>

namespace weft::detail {

/// Reads the body, and checks its Content-Type.
std::string_view json_text_of(http::Request& request);
/// Also checks its depth, and that there is memory to parse it.
std::string_view checked_json_body(http::Request& request, std::size_t max_depth);
[[noreturn]] void throw_malformed_json(std::size_t byte);
[[noreturn]] void throw_json_too_deep(std::size_t max_depth);
/// An empty path is the whole body.
[[noreturn]] void throw_bad_json_field(std::string_view path, std::string_view complaint);

/// A path looks like `items[2].name`.
std::string json_member_path(std::string_view path, std::string_view key);
std::string json_element_path(std::string_view path, std::size_t index);

/// For the message of one of nlohmann/json's exceptions.
[[noreturn]] void throw_unconvertible_json(std::string_view error);

/// Whether `kept` is what a cast to an integer type leaves of `sent`, and differs from it.
template <class Json>
bool is_mangled_integer(const Json& sent, const Json& kept) {
  if (!kept.is_number_integer()) return false;
  if (sent.is_boolean()) return true;
  if (sent.is_number_float()) {
    // A number just past an end of the range is rounded onto that end, where it would compare equal.
    const auto number = sent.template get<double>();
    return sent != kept || number <= -0x1p63 || number >= (kept.is_number_unsigned() ? 0x1p64 : 0x1p63);
  }
  if (!sent.is_number_integer()) return false;
  const auto sent_bits = sent.template get<std::uint64_t>();
  const auto kept_bits = kept.template get<std::uint64_t>();
  if (sent_bits == kept_bits)
    return sent_bits > INT64_MAX && sent.is_number_unsigned() != kept.is_number_unsigned();
  return (sent_bits - kept_bits) % 256 == 0;
}

using JsonPath = std::function<std::string()>;

template <class Json, class Visit>
void for_each_mangled_integer(Json& sent, const Json& kept, const JsonPath& path, const Visit& visit) {
  if (sent.is_object() && kept.is_object()) {
    for (auto each = kept.begin(); each != kept.end(); ++each) {
      if (const auto found = sent.find(each.key()); found != sent.end())
        for_each_mangled_integer(*found, *each, [&] { return json_member_path(path(), each.key()); }, visit);
    }
  } else if (sent.is_array() && kept.is_array() && sent.size() == kept.size()) {
    bool is_in_order = false;
    for (std::size_t i = 0; i < sent.size(); ++i) {
      // A set keeps its elements in another order. Looking only once keeps the walk linear.
      if (is_mangled_integer(sent[i], kept[i]) && !std::exchange(is_in_order, true) &&
          std::any_of(kept.begin(), kept.end(), [&](const Json& each) {
            return each == sent[i] && !is_mangled_integer(sent[i], each);
          }))
        return;
      for_each_mangled_integer(sent[i], kept[i], [&] { return json_element_path(path(), i); }, visit);
    }
  } else if (is_mangled_integer(sent, kept)) {
    visit(sent, path);
  }
}

/// nlohmann/json casts any number to an integer field, so 1.5 becomes 1 and 4294967297 becomes 1. This
/// compares the document with the result written back as JSON.
///
/// 356 becomes 100 by a cast to a byte, but also by a clamp. So each suspect is moved by one, and the
/// document is converted again: only a cast follows it.
template <class Json, class T>
void check_json_integers(Json& document, const T& value) {
  const JsonPath top = [] { return std::string{}; };
  bool has_suspects = false;
  for_each_mangled_integer(document, Json(value), top, [&](Json& sent, const JsonPath& path) {
    if (!sent.is_number_integer()) throw_bad_json_field(path(), "must be a whole number in range");
    sent = sent.is_number_unsigned() ? Json(sent.template get<std::uint64_t>() ^ 1U)
                                     : Json(sent.template get<std::int64_t>() ^ 1);
    has_suspects = true;
  });
  if (!has_suspects) return;
  for_each_mangled_integer(document, Json(document.template get<T>()), top, [](Json&, const JsonPath& path) {
    throw_bad_json_field(path(), "is out of range");
  });
}

}  // namespace weft::detail

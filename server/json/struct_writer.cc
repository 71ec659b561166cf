#include <algorithm>
#include <stdexcept>

#include <fmt/format.h>

#include <weft/detail/struct_json.h>

#include "server/json/external_text.h"
#include "server/json/structs.h"
#include "server/message/utf8.h"

namespace weft::detail {
namespace {

void append_escaped(std::string_view text, std::string& out) {
  constexpr std::string_view kSpecial = "\"\\\n\r\t";
  constexpr std::string_view kLetters = "\"\\nrt";
  for (;;) {
    const auto stop =
        std::ranges::find_if(text, [](unsigned char c) { return c < ' ' || c == '"' || c == '\\'; });
    out.append(text.data(), stop - text.begin());
    if (stop == text.end()) return;
    if (const std::size_t special = kSpecial.find(*stop); special != kSpecial.npos)
      out += {'\\', kLetters[special]};
    else
      fmt::format_to(std::back_inserter(out), "\\u{:04x}", int{*stop});
    text = {stop + 1, text.end()};
  }
}

std::string with_replacements(std::string_view text) {
  std::string mended;
  while (!text.empty()) {
    std::size_t size = 1;
    while (size <= 4 && !is_utf8(text.substr(0, size))) ++size;
    mended += size <= 4 ? text.substr(0, size) : "\uFFFD";
    text.remove_prefix(size <= 4 ? size : 1);
  }
  return mended;
}

/// Each member is followed by a comma, and the bracket takes the place of the last.
void close_with(char bracket, std::string& out) {
  if (out.back() == ',')
    out.back() = bracket;
  else
    out += bracket;
}

void append_member(std::string_view key, const Type& type, const void* value, std::string& out) {
  append_json_string(key, out);
  out += ':';
  append_json(type, value, out);
  out += ',';
}

}  // namespace

void append_json_string(std::string_view text, std::string& out) {
  unsigned char is_unusual = 0;  // One pass with no branch, which the compiler vectorises.
  for (const char c : text)
    is_unusual |= int{static_cast<signed char>(c) < ' '} | int{c == '"'} | int{c == '\\'};
  out += '"';
  if (is_unusual == 0)
    out += text;
  else if (is_utf8(text))
    append_escaped(text, out);
  else
    append_escaped(with_replacements(text), out);
  out += '"';
}

void append_json(const Type& type, const void* value, std::string& out) {
  using enum Type::Kind;
  switch (type.kind) {
    case kFloat:
      if (!is_finite(type, value)) throw std::invalid_argument("JSON cannot hold a NaN or an infinity");
      [[fallthrough]];
    case kBool:
    case kSigned:
    case kUnsigned:
      return append_scalar(type, value, out);
    case kText:
      return append_json_string(type.view(value), out);
    case kBytes:
    case kTime:
    case kDate:
    case kEnum:
      out += '"';
      type.kind == kBytes ? append_base64(type.view(value), out) : append_scalar(type, value, out);
      out += '"';
      return;
    case kOptional:
      if (const void* content = content_of(type, value)) return append_json(type.element(), content, out);
      out += "null";
      return;
    case kList:
      out += '[';
      type.each(value, [&out, &of = type.element()](std::string_view, const void* element) {
        append_json(of, element, out);
        out += ',';
      });
      return close_with(']', out);
    case kMap:
      out += '{';
      type.each(value, [&](std::string_view key, const void* element) {
        append_member(key, type.element(), element, out);
      });
      return close_with('}', out);
    case kStruct:
      out += '{';
      for (const Type::Field& field : type.fields)
        append_member(field.external_name, field.type(), field_of(value, field), out);
      return close_with('}', out);
  }
}

std::string json_of(const Type& type, const void* value) {
  std::string text;
  text.reserve(255);
  append_json(type, value, text);
  return text;
}

}  // namespace weft::detail

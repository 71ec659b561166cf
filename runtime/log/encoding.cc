#include "runtime/log/encoding.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <optional>
#include <variant>

#include <fmt/format.h>

struct weft::detail::FieldAccess {
  static std::string_view key(const log::Field& field) noexcept { return field.key_; }
  static const auto& value(const log::Field& field) noexcept { return field.value_; }
};

namespace weft::log {
namespace {

struct CodePoint {
  std::uint32_t value;
  std::size_t size;
};

/// The first character of `text`; nothing for a truncated or overlong sequence, or a surrogate.
std::optional<CodePoint> decode_utf8(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return CodePoint{lead, 1};
  if (lead < 0xc0 || lead >= 0xf8) return std::nullopt;

  const std::size_t size = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  if (text.size() < size) return std::nullopt;
  std::uint32_t value = lead & (0x7fU >> size);
  for (const char byte : text.substr(1, size - 1)) {
    if ((byte & 0xc0) != 0x80) return std::nullopt;
    value = value << 6 | (byte & 0x3fU);
  }
  const std::uint32_t smallest = size == 2 ? 0x80 : size == 3 ? 0x800 : 0x10000;
  if (value < smallest || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff)) return std::nullopt;
  return CodePoint{value, size};
}

/// Whether a terminal or a log viewer would act on the character instead of showing it: the C0 and C1
/// controls, the line and paragraph separators, and the marks that reorder bidirectional text.
bool is_control(std::uint32_t value) {
  return value < 0x20 || (value >= 0x7f && value <= 0x9f) || (value >= 0x2028 && value <= 0x202e) ||
         (value >= 0x2066 && value <= 0x2069);
}

/// Whether logfmt allows the byte outside quotes.
bool is_bare(char byte) { return byte > ' ' && byte < '\x7f' && byte != '"' && byte != '=' && byte != '\\'; }

std::string_view short_escape(char byte) {
  switch (byte) {
    case '"':
      return "\\\"";
    case '\\':
      return "\\\\";
    case '\n':
      return "\\n";
    case '\r':
      return "\\r";
    case '\t':
      return "\\t";
    default:
      return {};
  }
}

class Encoder {
 public:
  explicit Encoder(Format format) : json_{format == Format::kJson} {}

  void add(const Field& field) {
    if (!line_.empty()) line_ += json_ ? ',' : ' ';
    add_key(detail::FieldAccess::key(field));
    std::visit([this](auto value) { add_value(value); }, detail::FieldAccess::value(field));
  }

  std::string take() { return std::move(line_); }

 private:
  void add_key(std::string_view key) {
    if (json_) {
      add_quoted(key);
      line_ += ':';
      return;
    }
    // logfmt has no way to quote a key.
    if (key.empty()) key = "_";
    for (const char byte : key.substr(0, kMaxTextSize)) line_ += is_bare(byte) ? byte : '_';
    line_ += '=';
  }

  void add_value(std::integral auto value) { fmt::format_to(std::back_inserter(line_), "{}", value); }

  void add_value(double value) {
    const std::string text = fmt::format("{}", value);
    if (std::isfinite(value)) {
      line_ += text;
    } else {
      add_value(std::string_view{text});  // JSON has no number for it.
    }
  }

  void add_value(std::string_view text) {
    if (!json_ && !text.empty() && text.size() <= kMaxTextSize && std::ranges::all_of(text, is_bare)) {
      line_ += text;
    } else {
      add_quoted(text);
    }
  }

  void add_quoted(std::string_view text) {
    line_ += '"';
    std::size_t done = 0;
    while (done < std::min(text.size(), kMaxTextSize)) done += add_character(text.substr(done));
    if (done < text.size()) line_ += "...";
    line_ += '"';
  }

  /// Adds the first character of `text`, and returns how many bytes it had.
  std::size_t add_character(std::string_view text) {
    const std::optional<CodePoint> character = decode_utf8(text);
    if (!character) {
      line_ += json_ ? "\\ufffd" : fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
      return 1;
    }
    if (const std::string_view escape = short_escape(text.front()); !escape.empty()) {
      line_ += escape;
    } else if (is_control(character->value)) {
      line_ += fmt::format("\\u{:04x}", character->value);
    } else {
      line_ += text.substr(0, character->size);
    }
    return character->size;
  }

  const bool json_;
  std::string line_;
};

}  // namespace

std::string encode(Format format, std::string_view message, std::span<const Field> fields,
                   const LineIds& ids) {
  Encoder encoder{format};
  encoder.add({"msg", message});
  for (const Field& field : fields) encoder.add(field);
  const auto add_id = [&](std::string_view key, std::string_view id) {
    if (!id.empty() && std::ranges::find(fields, key, detail::FieldAccess::key) == fields.end())
      encoder.add({key, id});
  };
  add_id("request_id", ids.request_id);
  add_id("trace_id", ids.trace_id);
  return encoder.take();
}

}  // namespace weft::log

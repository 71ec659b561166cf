// Scalars of described types, to and from text. Times are those of RFC 3339.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <weft/detail/reflect.h>

namespace weft::detail {

/// False if the text is no value of this type. An integer may have a fraction of zeros. A time may have a
/// space for its "T", and without an offset it is in UTC. Throws std::logic_error for a view.
[[nodiscard]] bool parse_scalar(const Type& type, std::string_view text, void* value);
/// For kSigned and kUnsigned. False if the number is out of range.
[[nodiscard]] bool set_integer(const Type& type, std::int64_t number, void* value) noexcept;
[[nodiscard]] bool set_integer(const Type& type, std::uint64_t number, void* value) noexcept;

/// Throws std::invalid_argument for an enum's value that has no name, and for a year outside 0 to 9999.
void append_scalar(const Type& type, const void* value, std::string& out);

/// What values it takes, as "a whole number from 0 to 255".
std::string describe_values_of(const Type& type);

struct IntegerRange {
  static IntegerRange of(const Type& type) noexcept;

  std::int64_t least;
  std::uint64_t most;
};

/// The value in an optional, or null.
inline const void* content_of(const Type& optional, const void* value) {
  const void* content = nullptr;
  optional.each(value, [&](std::string_view, const void* element) { content = element; });
  return content;
}

inline void* field_of(void* object, const Type::Field& field) noexcept {
  return static_cast<std::byte*>(object) + field.offset;
}
inline const void* field_of(const void* object, const Type::Field& field) noexcept {
  return static_cast<const std::byte*>(object) + field.offset;
}

}  // namespace weft::detail

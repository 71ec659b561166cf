// Scalars as clients write them, in a JSON string or a parameter.
#pragma once

#include <string>
#include <string_view>

#include "runtime/ext/reflect.h"

namespace weft::detail {

/// As parse_scalar, but bytes are in base64, a time must have its offset, and a number must be finite.
[[nodiscard]] bool parse_external(const Type& type, std::string_view text, void* value);
/// Completes "must be ".
std::string describe_external(const Type& type);

void append_base64(std::string_view bytes, std::string& out);
bool is_finite(const Type& floating, const void* value) noexcept;

}  // namespace weft::detail

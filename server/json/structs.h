// JSON to and from described types.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "runtime/ext/reflect.h"

namespace weft::detail {

/// `value` must be newly constructed. Throws http::Error, with 400 for bad JSON and 422 for JSON that does
/// not fit.
void parse_json(std::string_view text, const Type& type, void* value, std::size_t max_depth);

/// Throws std::invalid_argument for a value that JSON cannot hold.
void append_json(const Type& type, const void* value, std::string& out);
/// Bytes that are not UTF-8 become U+FFFD.
void append_json_string(std::string_view text, std::string& out);

}  // namespace weft::detail

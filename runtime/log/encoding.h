#pragma once

#include <cstddef>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

#include <weft/log.h>

#include "runtime/log/control.h"

namespace weft::log {

/// Longer text is cut off, so that one request cannot fill the queue.
inline constexpr std::size_t kMaxTextSize = std::size_t{16} << 10;

/// The part of a line after its time and level: `msg=hi id=1`, or `"msg":"hi","id":1`.
/// Whatever the input, the result is valid UTF-8 with no control character, and has exactly these fields,
/// and then each id that there is, unless a field has its name.
std::string encode(Format format, std::string_view message, std::span<const Field> fields,
                   const LineIds& ids = {});
inline std::string encode(Format format, std::string_view message, std::initializer_list<Field> fields) {
  return encode(format, message, std::span{fields});
}

}  // namespace weft::log

#include "server/forms/quoted_printable.h"

#include <charconv>

namespace weft::detail {

std::string decode_quoted_printable(std::string_view line) {
  std::string_view line_end = line.ends_with("\r\n") ? "\r\n" : line.ends_with('\n') ? "\n" : "";
  line = line.substr(0, line.find_last_not_of(" \t\r\n") + 1);  // Blanks at the end are padding.
  if (line.ends_with('=')) {                                    // A soft line break.
    line.remove_suffix(1);
    line_end = {};
  }
  std::string decoded;
  while (!line.empty()) {
    unsigned char byte = 0;
    const bool is_escape = line.size() >= 3 && line.front() == '=' &&
                           std::from_chars(line.data() + 1, line.data() + 3, byte, 16).ptr == line.data() + 3;
    decoded += is_escape ? static_cast<char>(byte) : line.front();
    line.remove_prefix(is_escape ? 3 : 1);
  }
  decoded += line_end;
  return decoded;
}

}  // namespace weft::detail

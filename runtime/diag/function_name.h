#pragma once

#include <string>

namespace weft::detail {

/// A symbol as a report shows it: demangled, and without its parameters or template arguments.
std::string readable_name(const char* name);

}  // namespace weft::detail

#pragma once

#include <string>

#include <weft/app.h>

namespace weft::app {

/// What --version prints: a line for the program, and one for each library.
std::string version_text(const Program& program);

}  // namespace weft::app

#pragma once

#include <string>

#include "config/registry.h"

namespace weft::config {

/// Assigns each setting that the file names. Throws an Error that gives the file and the line.
void apply_toml_file(const Registry& registry, const std::string& path);

/// The current value of every setting, as a file that reads back to the same values. A secret gets only a
/// comment. Throws an Error for text that is not UTF-8.
std::string to_toml(const Registry& registry);

}  // namespace weft::config

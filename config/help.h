#pragma once

#include <string>
#include <utility>
#include <vector>

#include "config/registry.h"

namespace weft::config {

/// What a program says about itself in --help.
struct Introduction {
  std::string name;
  std::string description{};
  /// Each is a command line, and what it does.
  std::vector<std::pair<std::string, std::string>> examples{};
};

/// What --help prints: the commands, each setting with its default, by group, and examples.
std::string help_text(const Registry& registry, const Introduction& program);

}  // namespace weft::config

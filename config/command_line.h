#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "config/registry.h"

namespace weft::config {

enum class Command { kServe, kConfig, kLimits, kHealth, kOpenApi, kHelp, kVersion };

/// A command line, taken apart. Its values are not yet parsed, because the file that it names comes first.
struct CommandLine {
  Command command = Command::kServe;
  std::optional<std::string> config_file;
  bool json = false;
  std::optional<std::filesystem::path> root;
  /// Each setting that was given, with its values in order.
  std::vector<std::pair<const Setting*, std::vector<std::string>>> flags;
};

/// `arguments` lacks the program's name. Throws an Error for an unknown flag or command, or a missing value.
CommandLine parse_command_line(const Registry& registry, const std::vector<std::string>& arguments);

}  // namespace weft::config

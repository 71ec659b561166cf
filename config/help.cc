#include "config/help.h"

#include <algorithm>
#include <cstddef>
#include <sstream>
#include <string_view>
#include <variant>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace weft::config {
namespace {

constexpr std::size_t kHelpColumn = 34;
constexpr std::size_t kWidth = 100;

struct DefaultWriter {
  std::string operator()(bool value) const { return value ? "on" : "off"; }
  std::string operator()(const std::vector<std::string>& values) const {
    return fmt::format("{}", fmt::join(values, ", "));
  }
  std::string operator()(const auto& value) const { return fmt::format("{}", value); }
};

/// `line`, then `text` wrapped from `column` on. `note` follows it, and is never broken.
std::string wrap(std::string line, std::size_t column, const std::string& text,
                 const std::string& note = "") {
  std::string out;
  const auto add = [&](const std::string& word) {
    if (line.size() > column && line.size() + 1 + word.size() > kWidth) {
      out += line + '\n';
      line.clear();
    }
    line.resize(std::max(line.empty() ? 0 : line.size() + 1, column), ' ');
    line += word;
  };
  std::istringstream words{text};
  for (std::string word; words >> word;) add(word);
  if (!note.empty()) add(note);
  return out + line + '\n';
}

std::string paragraph(const std::string& text) { return "\n" + wrap("", 0, text); }

std::string entry(std::string_view term, const std::string& help, const std::string& note = "") {
  return wrap(fmt::format("  {} ", term), kHelpColumn, help, note);
}

std::string entry(const Setting& setting) {
  const Description& description = setting.description;
  std::string term = setting.flag();
  if (setting.shape != Setting::Shape::kSwitch) term += " " + description.value_name;
  if (setting.shape == Setting::Shape::kList) term += " ...";
  if (description.secret) return entry(term, description.help, "(secret: prefer " + setting.variable() + ")");
  const std::string value = std::visit(DefaultWriter{}, setting.default_value);
  return entry(term, description.help, value.empty() ? "" : "[" + value + "]");
}

std::string commands_section() {
  return "\nCommands:\n" + entry("(none)", "Serve until SIGTERM or SIGINT, then shut down gracefully") +
         entry("config", "Check the settings and the files that they name, and print the settings as TOML") +
         entry("limits [--json] [--root DIR]",
               "Show the CPU limit and the number of processors that follows from it; "
               "--root reads DIR/proc and DIR/sys") +
         entry("health", "Exit 0 if the local server is ready") +
         entry("openapi", "Print the OpenAPI document of the typed routes");
}

std::string settings_sections(const Registry& registry) {
  auto groups = registry.groups();
  // A reader looks for the program's own settings first.
  const auto own = std::ranges::find_if(groups, [](const auto& group) { return group.first == kOwnGroup; });
  if (own != groups.end()) std::rotate(groups.begin(), own, own + 1);
  std::string out;
  for (const auto& [heading, settings] : groups) {
    out += "\n" + heading + ":\n";
    for (const Setting* setting : settings) out += entry(*setting);
  }
  return out + "\nGeneral:\n" + entry("--config FILE", "Read settings from a TOML file; also WEFT_CONFIG") +
         entry("--version", "Print the versions of the program and its libraries") +
         entry("-h, --help", "Print this help");
}

std::string examples_section(const Introduction& program) {
  const std::string& name = program.name;
  auto examples = program.examples;
  examples.insert(
      examples.end(),
      {{name + " --listen :8443 --tls-cert cert.pem --tls-key key.pem", "Serve HTTPS on all interfaces"},
       {name + " config --request-timeout 2s > " + name + ".toml", "Write the settings to a file"},
       {"WEFT_LOG_FORMAT=json " + name + " --config " + name + ".toml",
        "Serve from that file, and override one setting"}});
  std::string out = "\nExamples:";
  for (const auto& [command, help] : examples) out += fmt::format("\n  # {}\n  {}\n", help, command);
  return out;
}

}  // namespace

std::string help_text(const Registry& registry, const Introduction& program) {
  return fmt::format("Usage: {} [COMMAND] [FLAGS]\n", program.name) +
         (program.description.empty() ? "" : paragraph(program.description)) + commands_section() +
         settings_sections(registry) +
         paragraph(
             "Each setting can be a flag (--max-body-size), an environment variable (WEFT_MAX_BODY_SIZE) or "
             "a TOML key (max_body_size), in that order of precedence. Defaults are in brackets. A flag "
             "marked ... may be repeated. A switch, shown with no value, also takes on or off. Durations and "
             "sizes take units: 250ms, 8MiB. The exit status is 2 "
             "for invalid settings, and 1 for any other failure.") +
         examples_section(program);
}

}  // namespace weft::config

#include "config/command_line.h"

#include <algorithm>
#include <array>
#include <string_view>

#include <CLI/CLI.hpp>

namespace weft::config {
namespace {

constexpr auto kCommands =
    std::to_array<std::pair<std::string_view, Command>>({{"config", Command::kConfig},
                                                         {"limits", Command::kLimits},
                                                         {"health", Command::kHealth},
                                                         {"openapi", Command::kOpenApi}});

bool is_command(std::string_view word) {
  return std::ranges::any_of(kCommands, [word](const auto& each) { return each.first == word; });
}

/// CLI11, used only to sort arguments into flags. It converts nothing, and leaves over what it does not know.
class Flags {
 public:
  explicit Flags(const Registry& registry) {
    app_.set_help_flag();
    app_.allow_extras();
    for (const Setting& setting : registry.settings()) {
      if (setting.shape == Setting::Shape::kSwitch) {
        app_.add_flag(switches_.emplace_back(setting.flag()));
      } else {
        add_option(setting.flag());
      }
    }
    add_option("--config");
    add_option("--root");
    app_.add_flag("--json")->disable_flag_override();
    app_.add_flag("--version");
    app_.add_flag("-h,--help");
  }

  /// Returns the arguments that are neither a flag nor its value.
  std::vector<std::string> parse(const std::vector<std::string>& arguments) {
    std::vector<std::string> stack;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      std::string argument = arguments[i];
      if (std::ranges::count(switches_, argument) > 0 && i + 1 < arguments.size() &&
          !arguments[i + 1].starts_with('-') && !is_command(arguments[i + 1])) {
        argument += "=" + arguments[++i];
      }
      // CLI11 would take the next flag for the value of `--name`.
      if (takes_value(argument) && (i + 1 == arguments.size() || arguments[i + 1].starts_with("--"))) {
        throw Error{argument + " needs a value"};
      }
      // It also reads `--name=` as `--name`, so that `--demo=$UNSET` would turn the switch on.
      const std::string name = argument.substr(0, argument.find('='));
      if (argument != name + "=" || !is_known(name)) {
        stack.push_back(argument);
      } else if (takes_value(name)) {
        stack.insert(stack.end(), {name, ""});
      } else {
        throw Error{name + " has no value after its '='"};
      }
    }
    std::ranges::reverse(stack);
    try {
      app_.parse(stack);
    } catch (const CLI::ParseError& error) {
      throw Error{error.what()};
    }
    return app_.remaining();
  }

  const std::vector<std::string>& values(const std::string& flag) const {
    return app_.get_option(flag)->results();
  }

  std::optional<std::string> last_value(const std::string& flag) const {
    return values(flag).empty() ? std::nullopt : std::optional<std::string>{trim(values(flag).back())};
  }

  std::vector<std::string> names() const {
    std::vector<std::string> names;
    for (const CLI::Option* option : app_.get_options()) names.push_back(option->get_name());
    return names;
  }

 private:
  void add_option(const std::string& flag) {
    app_.add_option(flag)->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    with_value_.push_back(flag);
  }

  bool is_known(const std::string& flag) const { return std::ranges::count(names(), flag) > 0; }

  bool takes_value(const std::string& argument) const {
    return std::ranges::count(with_value_, argument) > 0;
  }

  CLI::App app_;
  std::vector<std::string> with_value_;
  std::vector<std::string> switches_;  // The word after one is its value, unless that is a flag or a command.
};

Command find_command(const std::string& word) {
  std::vector<std::string> names;
  for (const auto& [name, command] : kCommands) {
    if (name == word) return command;
    names.emplace_back(name);
  }
  if (word.ends_with(".toml")) throw Error{"unexpected argument " + quote(word) + "; put --config before it"};
  if (word == "help" || word == "version") names = {"--" + word};
  throw Error{"unknown command " + quote(word) + suggest(word, names)};
}

}  // namespace

CommandLine parse_command_line(const Registry& registry, const std::vector<std::string>& arguments) {
  Flags flags{registry};
  const std::vector<std::string> rest = flags.parse(arguments);
  if (flags.last_value("--help")) return {.command = Command::kHelp};
  if (flags.last_value("--version")) return {.command = Command::kVersion};

  for (const std::string& argument : rest) {
    if (!argument.starts_with('-')) continue;
    const std::string name = argument.substr(0, argument.find('='));
    throw Error{"unknown flag " + quote(name) + suggest(name, flags.names())};
  }

  CommandLine line;
  if (!rest.empty()) line.command = find_command(rest.front());
  if (rest.size() > 1) throw Error{"unexpected argument " + quote(rest[1]) + " after " + quote(rest[0])};
  for (const std::string flag : {"--json", "--root"}) {
    if (flags.last_value(flag) && line.command != Command::kLimits) {
      throw Error{flag + " belongs to the 'limits' command"};
    }
  }
  line.config_file = flags.last_value("--config");
  line.json = flags.last_value("--json").has_value();
  line.root = flags.last_value("--root");
  for (const Setting& setting : registry.settings()) {
    const std::vector<std::string>& values = flags.values(setting.flag());
    if (!values.empty()) line.flags.emplace_back(&setting, values);
  }
  return line;
}

}  // namespace weft::config

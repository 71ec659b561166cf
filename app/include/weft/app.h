// A whole service around a program's routes: settings from flags, variables and TOML, the subcommands config,
// limits and health, an admin listener with /healthz, /readyz, /metrics and /debug/, and a drain on SIGTERM.
//
//   int main(int argc, char** argv) {
//     weft::http::Router routes;
//     routes.get("/", ...);
//     return weft::app::main(argc, argv, routes);
//   }
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weft/http.h>
#include <weft/metrics.h>

namespace weft::config {
class Registry;
}  // namespace weft::config

namespace weft::detail {
struct SettingsAccess;
}  // namespace weft::detail

namespace weft::app {

/// What a setting is called, and what --help says about it.
struct Setting {
  /// "cache-size" makes the flag --cache-size, the variable WEFT_CACHE_SIZE and the TOML key cache_size.
  std::string name;
  std::string help;
  /// Stands for the value in --help, as "URL". By default it follows from the type. A switch has none.
  std::string value_name{};
  /// Keeps the value out of --help, `config` and weft's messages. A flag still shows in the process list.
  bool secret = false;
};

/// Declares a program's own settings, during the call of Program::settings. Each variable holds its default,
/// must outlive app::main, and is filled before Program::check is called. A name that is malformed or taken
/// throws std::invalid_argument.
class Settings {
 public:
  Settings(const Settings&) = delete;
  Settings& operator=(const Settings&) = delete;

  /// A switch: --name, or --name=off.
  void add(const Setting& setting, bool& variable);
  void add(const Setting& setting, std::string& variable);
  /// A flag that may repeat, a variable with commas, or an array.
  void add(const Setting& setting, std::vector<std::string>& variable);
  /// From `min` to `max`.
  void add(const Setting& setting, int& variable, int min, int max);
  void add(const Setting& setting, double& variable);
  /// With a unit, as "250ms".
  void add(const Setting& setting, Duration& variable);
  /// The same, or "off".
  void add(const Setting& setting, std::optional<Duration>& variable);
  /// Bytes, as "8MiB".
  void add_size(const Setting& setting, std::size_t& variable);

  /// Gives one of weft's settings another default, written as its flag's value: ("request-timeout", "5s").
  /// Throws std::invalid_argument for an unknown name or a bad value.
  void set_default(std::string_view name, std::string_view value);

 private:
  friend detail::SettingsAccess;
  explicit Settings(config::Registry& registry) noexcept : registry_(registry) {}

  config::Registry& registry_;
};

/// A condition of /readyz, which answers 503 while it fails, with the name and any exception's message.
struct ReadinessCheck {
  std::string name;
  /// It fails by returning false or by throwing. After a second it is cancelled, and has failed even if it
  /// blocks. A probe calls it, unless an earlier call is still going, on a fiber of the admin listener's own
  /// small runtime: at the same time as handlers, but never before Program::routes has returned.
  std::function<bool()> passes;
};

/// A command line for --help to show, and what it does.
struct Example {
  std::string command;
  std::string help;
};

/// Every field may be left out. The functions are called in the order of their fields. What they borrow must
/// outlive app::main, and no fiber is left to use it once that has returned.
struct Program {
  /// For --help, --version, the log and weft_build_info. By default, the name of the executable.
  std::string name{};
  std::string version{};
  /// For --help: what the program is, and examples that come before weft's own.
  std::string description{};
  std::vector<Example> examples{};

  /// Called for every command.
  std::function<void(Settings&)> settings{};

  /// Called once the settings are read, in order to serve and for `config`. To refuse them it throws
  /// std::invalid_argument. There is no runtime yet, so it cannot start a fiber.
  std::function<void()> check{};

  /// Called only in order to serve, before anything listens. It runs on a fiber, so it may wait, and may
  /// start background work with `detach(weft::daemon, ...)`, which is cancelled after the drain. It too may
  /// refuse the settings.
  std::function<void(http::Router&)> routes{};

  std::vector<ReadinessCheck> readiness{};
};

/// Does what the command line says, and returns the exit status: 0 once the server has stopped, 2 for a
/// mistake in the settings, and 1 for any other failure. It reports a std::exception instead of throwing it.
/// Call it from main(), outside any fiber; it handles SIGTERM, SIGINT and SIGPIPE until it returns.
///
/// It does not return if fibers remain a second after --shutdown-timeout or at a second signal, but names
/// them and exits with 1. A signal that comes before it listens exits with 0.
int main(int argc, const char* const* argv, const Program& program);

/// The same, for a program that is only routes.
int main(int argc, const char* const* argv, const http::Router& routes);

}  // namespace weft::app

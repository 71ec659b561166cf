// Turns a program's routes into a complete service: settings from flags, environment variables and TOML; the
// subcommands config, limits, health and openapi; an admin listener with /healthz, /readyz, /metrics and
// /debug/; and graceful shutdown on SIGTERM.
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
  /// The placeholder for the value in --help, such as "URL". The default depends on the type. A bool has
  /// none.
  std::string value_name{};
  /// Keeps the value out of --help, `config` and weft's messages. A flag still shows in the process list.
  bool secret = false;
};

/// Declares a program's own settings. Valid only during the call of Program::settings. Each variable's
/// initial value is the setting's default. The variable must outlive app::main, and is assigned before
/// Program::check is called. A malformed name throws std::invalid_argument, and so does one that weft or
/// the program already uses.
class Settings {
 public:
  Settings(const Settings&) = delete;
  Settings& operator=(const Settings&) = delete;

  /// A switch: --name, --name off or --name=off.
  void add(const Setting& setting, bool& variable);
  void add(const Setting& setting, std::string& variable);
  /// A list: a repeated flag, a comma-separated environment variable, or a TOML array.
  void add(const Setting& setting, std::vector<std::string>& variable);
  /// From `min` to `max`.
  void add(const Setting& setting, int& variable, int min, int max);
  void add(const Setting& setting, double& variable);
  /// A duration with a unit, such as "250ms".
  void add(const Setting& setting, Duration& variable);
  /// A duration, or "off" for nullopt.
  void add(const Setting& setting, std::optional<Duration>& variable);
  /// A size in bytes, such as "8MiB".
  void add_size(const Setting& setting, std::size_t& variable);

  /// Changes the default of one of weft's own settings. Write the value as on the command line:
  /// ("request-timeout", "5s"). Throws std::invalid_argument for an unknown name or a bad value.
  void set_default(std::string_view name, std::string_view value);

 private:
  friend detail::SettingsAccess;
  explicit Settings(config::Registry& registry) noexcept : registry_(registry) {}

  config::Registry& registry_;
};

/// A readiness check. While it fails, /readyz answers 503 with the check's name and any exception's message.
struct ReadinessCheck {
  std::string name;
  /// The check fails if this returns false, throws or takes over a second. After that second the call is
  /// cancelled, and counts as failed even if it is still blocking. Each probe calls the function, unless an
  /// earlier call is still running. It runs on a fiber, for /readyz one of the admin listener's runtime,
  /// concurrently with handlers, but never before Program::routes has returned.
  std::function<bool()> passes;
};

/// A command line for --help to show, and what it does.
struct Example {
  std::string command;
  std::string help;
};

/// Every field is optional. The functions are called in the order in which they are declared here. Anything
/// that they capture by reference must outlive app::main; no fiber is still running when app::main returns.
struct Program {
  /// For --help, --version, the log and weft_build_info. By default, the name of the executable.
  std::string name{};
  std::string version{};
  /// For --help: what the program is, and examples that come before weft's own.
  std::string description{};
  std::vector<Example> examples{};

  /// Called for every command.
  std::function<void(Settings&)> settings{};

  /// Validates the settings once they are loaded, before serving and for the `config` command. Throw
  /// std::invalid_argument to reject them. There is no runtime yet, so this function cannot start a fiber.
  std::function<void()> check{};

  /// Registers the routes. Called only when serving, and for the `openapi` command. It runs on a fiber, and
  /// may wait: meanwhile only the admin listener is open, and reports the server live but not ready. It may
  /// start background work with `detach(weft::daemon, ...)`, which is cancelled after the graceful shutdown.
  /// Like `check`, it may reject the settings.
  std::function<void(http::Router&)> routes{};

  std::vector<ReadinessCheck> readiness{};
};

/// Runs the command on the command line, and returns the exit status: 0 once the server has stopped, 2 for
/// invalid settings, and 1 for any other failure. A std::exception is reported, not thrown. Call this from
/// main(), outside any fiber. Until it returns it handles SIGTERM and SIGINT, and ignores SIGPIPE and a
/// SIGHUP that would end the process.
///
/// If fibers are still running a second after --shutdown-timeout, or a second signal arrives, it logs those
/// fibers and exits the process with 1. A signal that arrives before the server listens exits with 0.
int main(int argc, const char* const* argv, const Program& program);

/// The same, for a program that is only routes.
int main(int argc, const char* const* argv, const http::Router& routes);

}  // namespace weft::app

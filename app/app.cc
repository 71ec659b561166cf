// From the command line to a command.

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <stdexcept>

#include <fmt/core.h>

#include <weft/app.h>
#include <weft/http/api.h>

#include "app/check.h"
#include "app/demo.h"
#include "app/exit_status.h"
#include "app/health.h"
#include "app/limits.h"
#include "app/service.h"
#include "app/version.h"
#include "config/help.h"
#include "config/load.h"
#include "config/settings.h"
#include "config/toml_file.h"
#include "server/tls/openssl.h"

struct weft::detail::SettingsAccess {
  static void declare(config::Registry& registry, const app::Program& program) {
    if (app::Settings own{registry}; program.settings) program.settings(own);
  }
};

namespace weft::app {
namespace {

config::Introduction introduce(const Program& program) {
  config::Introduction introduction{.name = program.name, .description = program.description};
  for (const auto& [command, help] : program.examples) introduction.examples.emplace_back(command, help);
  return introduction;
}

int print(const std::string& text) {
  if (std::fputs(text.c_str(), stdout) < 0 || std::fflush(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
  }
  return kSuccess;
}

void complain(const Program& program, std::string_view message) {
  std::fputs(fmt::format("{}: {}\n", program.name, message).c_str(), stderr);
}

int check_and_print(const Program& program, const config::Settings& settings,
                    const config::Registry& registry) {
  try {
    check_settings(program, settings);
    check_tls_files(settings);
  } catch (const std::invalid_argument& error) {
    throw config::Error{error.what()};
  }
  return print(config::to_toml(registry));
}

int print_openapi(const Program& program, const config::Settings& settings) {
  check_settings(program, settings);
  http::Router routes;  // It outlives the runtime, since daemons may use what handlers have captured.
  if (program.routes) run(settings.runtime, [&] { program.routes(routes); });
  return print(http::openapi_document(routes) + "\n");
}

int dispatch(const Program& program, const ExperimentSource& experiments,
             const std::vector<std::string>& arguments) {
  auto signals = std::make_unique<detail::StopSignals>();

  config::Settings settings;
  config::Registry registry;
  config::declare(registry, settings);
  detail::SettingsAccess::declare(registry, program);
  config::Invocation invocation = config::load(registry, arguments);
  for (std::string& warning : config::warnings_about(settings))
    invocation.warnings.push_back(std::move(warning));

  if (invocation.command != config::Command::kServe) {
    signals.reset();  // An interrupted health check must not pass.
    for (const std::string& warning : invocation.warnings) complain(program, warning);
  }
  switch (invocation.command) {
    case config::Command::kServe:
      return run_service(program, experiments, settings, invocation.warnings, *signals);
    case config::Command::kConfig:
      return check_and_print(program, settings, registry);
    case config::Command::kLimits: {
      const Limits limits = read_limits(settings, invocation.root);
      return print(invocation.json ? to_json(limits) : to_text(limits));
    }
    case config::Command::kHealth:
      require_ready(settings.admin_listen);
      return print("ready\n");
    case config::Command::kOpenApi:
      return print_openapi(program, settings);
    case config::Command::kHelp:
      return print(config::help_text(registry, introduce(program)));
    case config::Command::kVersion:
      return print(version_text(program));
  }
  return kFailure;
}

}  // namespace

int main(int argc, const char* const* argv, const Program& program, const ExperimentSource& experiments) {
  detail::initialize_openssl();  // The program's own code, or a library of its, may be the first to use it.
  Program named = program;
  if (named.name.empty()) named.name = argc > 0 ? std::filesystem::path{argv[0]}.filename().string() : "app";
  try {
    return dispatch(named, experiments, {argv + std::min(argc, 1), argv + argc});
  } catch (const config::Error& error) {
    complain(named, error.what());
    return kBadSettings;
  } catch (const std::exception& error) {
    complain(named, error.what());
    return kFailure;
  }
}

int main(int argc, const char* const* argv, const Program& program) {
  return main(argc, argv, program, nullptr);
}

int main(int argc, const char* const* argv, const http::Router& routes) {
  return main(argc, argv, Program{.routes = [&routes](http::Router& router) { router = routes; }});
}

}  // namespace weft::app

#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include <weft/http/server.h>
#include <weft/log.h>
#include <weft/runtime.h>

#include "config/registry.h"
#include "config/units.h"

namespace weft::config {

enum class LogFormat { kText, kJson };

/// weft's own settings; weft.toml explains each. The registry writes straight into the public option structs,
/// so those structs are the only code that states their defaults.
struct Settings {
  RuntimeOptions runtime;
  http::ServerOptions server;

  /// What set `runtime.procs`, if anything: "--procs", "WEFT_PROCS", "weft.toml:3" or "GOMAXPROCS".
  std::string procs_source;

  std::string listen = "127.0.0.1:8080";
  std::string admin_listen = "127.0.0.1:8081";
  /// Networks, in the form that detail::Network::parse() accepts.
  std::vector<std::string> debug_allow{"127.0.0.1", "::1"};
  Duration shutdown_delay = std::chrono::seconds{0};

  log::Level log_level = log::Level::kInfo;
  LogFormat log_format = LogFormat::kText;
  /// Empty is "off".
  std::optional<Duration> schedtrace;
  /// If it is empty, OpenTelemetry's own variables decide.
  std::string otlp_endpoint;
};

/// Adds each of `settings` to `registry`, with the value that it has now as its default.
void declare(Registry& registry, Settings& settings);

/// A warning for each value that is valid but probably not what was meant.
std::vector<std::string> warnings_about(const Settings& settings);

}  // namespace weft::config

#include "app/service.h"

#include <cmath>
#include <memory>
#include <optional>
#include <stdexcept>

#include "app/check.h"
#include "app/exit_status.h"
#include "app/health.h"
#include "app/limits.h"
#include "app/options.h"
#include "app/sched_trace.h"
#include "runtime/ext/diagnostics.h"
#include "server/admin/admin_server.h"
#include "server/admin/debug/buttons.h"
#include "server/admin/lifecycle/descriptor_limit.h"
#include "server/admin/lifecycle/drain.h"
#include "server/otlp/exporter.h"
#include "server/server_options.h"

namespace weft::app {
namespace {

void log_start(const Program& program, const Limits& limits, std::uint64_t memory_limit,
               const http::Server& server, const detail::AdminServer& admin) {
  const log::Field cpu_limit =
      limits.cpu_limit ? log::Field{"cpu_limit", *limits.cpu_limit} : log::Field{"cpu_limit", "none"};
  for (const std::string& address : server.addresses()) {
    if (address != server.address()) log::info("also listening", {{"address", address}});
  }
  log::info("serving", {{"program", program.name},
                        {"listen", server.address()},
                        {"admin_listen", admin.address()},
                        {"procs", limits.procs},
                        {"procs_from", limits.source},
                        {"cpus", limits.cpus},
                        cpu_limit,
                        {"memory_limit", memory_limit}});
  if (limits.cpu_limit && limits.procs > std::ceil(*limits.cpu_limit)) {
    log::warn("procs is above the CPU limit, so threads will spend the quota early and wait; leave it unset",
              {{"procs", limits.procs}, {"procs_from", limits.source}, cpu_limit});
  }
}

// A process that shares an inherited socket may be started before the other is told to stop.
bool has_predecessor(const config::Settings& settings) {
  return inherits_a_listener(settings) || is_shutting_down(settings.admin_listen);
}

void serve(const Program& program, const ExperimentSource& experiments, const config::Settings& settings,
           detail::StopSignals& signals) {
  const metrics::Labels build{
      {"program", program.name}, {"version", program.version}, {"weft_version", WEFT_VERSION}};
  metrics::Gauge build_info{"weft_build_info", "Always 1; the labels say what is running.", build};
  build_info.set(1);

  detail::Readiness readiness;
  for (const auto& [name, passes] : program.readiness) readiness.require(name, passes);

  detail::raise_descriptor_limit();
  http::Router routes;  // It outlives the runtime, since daemons may use what handlers have captured.
  Runtime runtime{settings.runtime};
  std::optional<SchedTrace> trace;
  if (settings.schedtrace) trace.emplace(runtime, *settings.schedtrace);
  std::optional<detail::OtlpExporter> exporter;
  if (auto otlp =
          detail::OtlpSettings::from_environment(settings.otlp_endpoint, program.name, program.version))
    exporter.emplace(std::move(*otlp));

  // Probes are answered while the routes are made, which may take longer than a liveness probe waits.
  std::unique_ptr<http::Server> server;
  detail::AdminServer admin{runtime,
                            readiness,
                            {.address = settings.admin_listen,
                             .program = program.name,
                             .debug_allowed = debug_peers(settings),
                             .has_predecessor = [&] { return has_predecessor(settings); }}};
  if (program.routes) runtime.run([&] { program.routes(routes); });

  signals.start_counting();
  http::ServerOptions options = settings.server;
  options.is_ready = [&] {
    return readiness.objections().empty() && !detail::read_memory(runtime).needs_restart;
  };
  server = runtime.run([&] { return std::make_unique<http::Server>(settings.listen, routes, options); });
  const std::string origin = (settings.server.tls_cert.empty() ? "http://" : "https://") + server->address();
  std::shared_ptr<detail::Buttons> made =
      experiments ? experiments(admin.own_runtime(), origin, runtime.procs()) : nullptr;
  detail::Buttons* const buttons = made.get();
  admin.watch(*server, std::move(made));
  readiness.start_serving();

  const auto on_start = [&] {
    log_start(program, read_limits(settings), detail::memory_limit_for(settings.server), *server, admin);
  };
  const auto announce = [&] {
    readiness.start_draining();
    if (buttons) buttons->stop();
  };
  detail::serve_and_drain(runtime, *server, signals,
                          {.on_start = on_start,
                           .announce = announce,
                           .delay = settings.shutdown_delay,
                           .timeout = settings.server.shutdown_timeout});
}

int fail(const char* reason, int status) {
  log::error("cannot serve", {{"error", reason}});
  return status;
}

}  // namespace

int run_service(const Program& program, const ExperimentSource& experiments, const config::Settings& settings,
                std::span<const std::string> warnings, detail::StopSignals& signals) {
  configure_log(settings);
  for (const std::string& warning : warnings) log::warn(warning);
  try {
    check_settings(program, settings);
    check_inherited_descriptors(settings);
    serve(program, experiments, settings, signals);
    return kSuccess;
  } catch (const std::invalid_argument& error) {
    return fail(error.what(), kBadSettings);
  } catch (const std::exception& error) {
    return fail(error.what(), kFailure);
  } catch (const Cancelled& cancelled) {
    return fail(cancelled.what(), kFailure);
  }
}

}  // namespace weft::app

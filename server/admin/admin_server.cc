#include "server/admin/admin_server.h"

#include <system_error>
#include <utility>

#include <weft/log.h>

#include "runtime/ext/diagnostics.h"
#include "server/admin/debug/page.h"
#include "server/admin/debug/routes.h"
#include "server/admin/debug/sched.h"
#include "server/admin/lifecycle/abandon.h"
#include "server/admin/scrape.h"
#include "server/server_state.h"

namespace weft::detail {
namespace {

constexpr int kOwnThreads = 4;
constexpr Duration kGrace = 1s;
constexpr Duration kListenInterval = 50ms;

constexpr std::string_view kNoMemoryLeft = "memory: it has run out, and only a restart can free it\n";

std::string objections_of(Runtime& runtime, const Readiness& readiness) {
  std::string objections = readiness.objections();
  return objections.empty() && read_memory(runtime).needs_restart ? std::string{kNoMemoryLeft} : objections;
}

RuntimeOptions runtime_options(const Readiness& readiness) {
  return {.procs = 1, .pacing = false, .max_threads = kOwnThreads + static_cast<int>(readiness.size())};
}

http::ServerOptions admin_options() {
  return {
      .max_connections = 32, .max_queue_time = std::nullopt, .max_memory = UINT64_MAX, .max_body_size = 4096};
}

}  // namespace

http::Router AdminServer::make_routes(const Readiness& readiness, const Options& options) {
  Runtime& runtime = subject_;
  http::Router routes;
  // Liveness needs nothing of the main runtime's fibers, because a restart would not fix overload.
  routes.get("/healthz", [&runtime](http::Request&, http::Response& response) {
    read_memory(runtime).needs_restart ? response.status(503).text(kNoMemoryLeft) : response.text("ok\n");
  });
  routes.get("/readyz",
             [&runtime, &readiness](http::Request&, http::Response& response) {
               const std::string objections = objections_of(runtime, readiness);
               objections.empty() ? response.text("ok\n") : response.status(503).text(objections);
             },
             {.cancel_on_hang_up = false});
  routes.get("/metrics", [&runtime](http::Request&, http::Response& response) {
    response.header("Content-Type", kScrapeContentType).body(scrape(runtime));
  });

  routes.use(debug_guard(options.debug_allowed));
  add_page_routes(routes);
  routes.get("/debug/sched",
             [this, &readiness, program = options.program](http::Request&, http::Response& response) {
               const auto& [server, history, buttons] = watched();
               response.json(sched_json(program, subject_, server, history, *buttons,
                                        objections_of(subject_, readiness)));
             });
  routes.post("/debug/experiments/{name}", [this](http::Request& request, http::Response& response) {
    watched().buttons->start(request.param("name"));
    response.status(202).text("started\n");
  });
  routes.get("/debug/fibers", std::bind_front(serve_fibers, std::ref(runtime)));
  routes.get("/debug/trace", std::bind_front(serve_trace, std::ref(runtime)));
  routes.get("/debug/requests", [this](http::Request& request, http::Response& response) {
    serve_requests(subject_, watched().server, request, response);
  });
  routes.get("/debug/pprof/profile", serve_cpu_profile);
  routes.get("/debug/pprof/heap", serve_heap_profile);
  routes.get("/debug/pprof/fibers", std::bind_front(serve_fiber_profile, std::ref(runtime)));
  routes.get("/debug/log-level", serve_log_level).put("/debug/log-level", change_log_level);
  return routes;
}

AdminServer::AdminServer(Runtime& runtime, const Readiness& readiness, const Options& options)
    : subject_(runtime),
      routes_(make_routes(readiness, options)),
      address_(options.address),
      runtime_(runtime_options(readiness)) {
  runtime_.run([&] {
    try {
      return listen();
    } catch (const std::system_error& error) {
      if (error.code() != std::errc::address_in_use) throw;
    }
    if (!options.has_predecessor()) listen();  // It throws again, unless the holder has just exited.
  });
  if (server_) address_ = server_->address();
  serving_ = runtime_.async([this] { serve(); });
}

AdminServer::~AdminServer() {
  if (!cancel_and_join(runtime_, now() + kGrace)) {
    abandon(runtime_, "exiting, although the admin listener's fibers have not ended");
  }
}

void AdminServer::watch(const http::Server& server, std::shared_ptr<Buttons> buttons) {
  // NOLINTNEXTLINE(modernize-make-unique): it would have to move the members.
  watched_.reset(
      new Watched{server, {subject_, server}, buttons ? std::move(buttons) : std::make_shared<Buttons>()});
  is_watching_ = true;
}

AdminServer::Watched& AdminServer::watched() {
  if (!is_watching_) throw http::Error{503, "The server is starting."};
  return *watched_;
}

void AdminServer::listen() {
  server_ = std::make_unique<http::Server>(address_, routes_, admin_options());
  ServerState::of(*server_).serve_probes();
}

bool AdminServer::try_listen() {
  try {
    listen();
    return true;
  } catch (const std::system_error&) {
    return false;
  }
}

void AdminServer::serve() {
  if (!server_) {
    log::warn("the admin listener will open once its address is free", {{"address", address_}});
    while (!try_listen()) sleep_for(kListenInterval);
    log::info("the admin listener is open", {{"address", address_}});
  }
  server_->run();
}

}  // namespace weft::detail

#include <stdexcept>

#include <weft/http/server.h>
#include <weft/log.h>

#include "runtime/ext/context.h"
#include "server/admin/lifecycle/descriptor_limit.h"
#include "server/admin/lifecycle/drain.h"
#include "server/server_options.h"

namespace weft::http {

void serve(std::string_view address, const Router& routes, const ServerOptions& options) {
  if (detail::is_on_fiber()) {
    throw std::logic_error("http::serve starts a runtime of its own; on a fiber, use http::Server::run");
  }
  detail::StopSignals signals;
  detail::raise_descriptor_limit();
  Runtime runtime;

  signals.start_counting();
  const auto server = runtime.run([&] { return std::make_unique<Server>(address, routes, options); });
  const auto on_start = [&] {
    log::info("serving", {{"listen", server->address()},
                          {"procs", runtime.procs()},
                          {"memory_limit", detail::memory_limit_for(options)}});
  };
  detail::serve_and_drain(runtime, *server, signals,
                          {.on_start = on_start, .timeout = options.shutdown_timeout});
}

}  // namespace weft::http

#pragma once

#include <functional>

#include <weft/http/server.h>
#include <weft/runtime.h>

#include "server/admin/lifecycle/stop_signals.h"

namespace weft::detail {

struct DrainPlan {
  /// Runs once all signal handlers are installed, to announce that the server is up.
  std::function<void()> on_start;
  /// Runs at the signal, to fail readiness.
  std::function<void()> announce;
  /// How long to serve on, for the traffic that balancers send before they notice.
  Duration delay{};
  /// The server's shutdown_timeout.
  Duration timeout{};
};

/// Runs the server until a signal or a request's crash, drains it, and ends every fiber of the runtime. It
/// rethrows a failure of the server. If fibers remain a second after the timeout, or a second signal comes,
/// it ends the process.
///
/// It blocks the calling thread, which must be a plain one, so it goes on however stuck the runtime is.
void serve_and_drain(Runtime& runtime, http::Server& server, const StopSignals& signals,
                     const DrainPlan& plan);

}  // namespace weft::detail

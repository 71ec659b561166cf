#pragma once

#include <array>
#include <vector>

#include <weft/http/router.h>

#include "runtime/ext/free_list.h"
#include "runtime/ext/turnstile.h"
#include "server/message/exchange.h"
#include "server/message/syntax.h"
#include "server/pipeline/callback_context.h"
#include "server/pipeline/counters.h"
#include "server/pipeline/frozen_router.h"
#include "server/pipeline/request_log.h"

namespace weft::detail {

/// The kinds of job on one route, each of which the scheduler queues apart.
struct RouteWorkloads {
  /// By method_index().
  std::array<Workload*, kStandardMethods.size() + 1> requests{};
  /// Of its hibernating streams. These are never refused.
  Workload* callbacks = nullptr;
  Workload* last_callbacks = nullptr;
  /// In front of `last_callbacks`, since all of the streams may end at once.
  Turnstile closing;
};

/// What is done with each request, whatever protocol carries it. For fibers only.
class Pipeline {
 public:
  Pipeline(Environment& environment, const http::Router& routes);

  /// Call it once, on a fiber of the runtime that will serve. Throws std::bad_alloc.
  void start();

  /// Takes a request whose head is complete, or which its protocol has refused, through these steps:
  ///
  ///   1. Find its route, and admit or refuse it.
  ///   2. Call the handler, or make the refusal's response.
  ///   3. Pass the response through the filters and hooks.
  ///   4. Have the protocol send it: Exchange::send_reply().
  ///   5. Record it, unless the protocol will call record() itself after its last write.
  void serve(Exchange& exchange) noexcept;

  /// Gives a request whose head is unusable the route of unmatched requests. serve() does so itself.
  void mark_malformed(Exchange& exchange) const noexcept;

  /// Ends the request in the metrics, the logs and its trace.
  void record(Exchange& exchange, int status) noexcept;
  /// The same for a request that ended before serve() was called.
  void record_unserved(Exchange& exchange, int status) noexcept;

  Environment& environment() const noexcept { return environment_; }
  RouteWorkloads& workloads_of(const Route& route) noexcept { return workloads_[route.counters]; }
  FreeList<CallbackContext>& callback_contexts() noexcept { return callback_contexts_; }
  ServerCounters& counters() noexcept { return counters_; }
  const ServerCounters& counters() const noexcept { return counters_; }
  const RequestLog& request_log() const noexcept { return request_log_; }

 private:
  void answer(Exchange& exchange);
  void refuse(Exchange& exchange);
  void report(Exchange& exchange, int status) noexcept;

  Environment& environment_;
  const FrozenRouter router_;
  ServerCounters counters_;
  RequestLog request_log_;
  /// A request that takes longer is logged, as slow or in the access log.
  const Duration logged_above_;
  std::vector<RouteWorkloads> workloads_;  // Indexed by Route::counters.
  FreeList<CallbackContext> callback_contexts_{32};
};

}  // namespace weft::detail

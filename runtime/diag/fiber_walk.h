#pragma once

#include <functional>
#include <optional>

#include "runtime/account/call_stack.h"
#include "runtime/account/request_id.h"
#include "runtime/account/request_timing.h"
#include "runtime/base/span_context.h"
#include "runtime/context/fiber_info.h"
#include "runtime/context/scope.h"

namespace weft::detail {

/// A fiber, as a FiberWalk found it.
struct FiberSnapshot {
  /// A request that its own fiber is serving.
  struct Handler {
    Phases phases;
    Phase phase;
    TraceId trace_id;
    const TenantSlot* tenant;
    Bytes peak_memory;
  };

  FiberInfo fiber;
  /// If it has a request.
  RequestId request_id;
  bool is_orphan = false;

  // Set only with Depth::kStacks, for a fiber that was parked.
  bool is_parked = false;
  bool is_hibernating = false;
  TimePoint parked_at{};
  CallStack stack;

  /// Set only with Depth::kHandlers, and not for a stream.
  std::optional<Handler> handler;
};

/// Visits the fibers below a scope while they keep running. It locks one scope at a time, for a small batch
/// of fibers. A fiber that lives throughout the walk is visited exactly once. One that starts or exits
/// meanwhile may be missed.
///
/// To read a stack, the walk takes the parked fiber as a waker would, and then parks it again. The walk pins
/// each scope that it visits, so it may end up freeing the scope, but never the scope's values.
class FiberWalk {
 public:
  enum class Depth { kOrphans, kHandlers, kFibers, kStacks };

  /// `visit` runs as user code. Only one walk runs at a time. The caller keeps `root` alive.
  static void run(Scope& root, Depth depth, const std::function<void(const FiberSnapshot&)>& visit);

 private:
  class Pass;
};

}  // namespace weft::detail

// Admission: whether and when a request starts. fair_queue.h has the order in which requests wait.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "runtime/sched/request_usage.h"
#include "runtime/sched/worker.h"

namespace weft::detail {

enum class Admission {
  kAdmitted,
  kRefused,      ///< The usage's flags say why.
  kInterrupted,  ///< The request's context has ended, so it must not start.
};

/// Runtime code. Starts to account for a request on the calling fiber.
inline void begin_usage(RequestUsage& usage, RouteLoad& route) noexcept {
  usage.route = &route;
  usage.current_group.store(&route.group, std::memory_order_relaxed);
  usage.cpu.store({}, std::memory_order_relaxed);
  usage.helpers_cpu.store({}, std::memory_order_relaxed);
  std::construct_at(&usage.flags);
  Worker::current()->begin_request(usage, route.group.cost.mean() > Duration{});
}

/// Charges the calling fiber's request to this tenant from now on. Returns the tenant that it held before,
/// which the caller now owns. Throws std::bad_alloc.
TenantSlot* enter_tenant(RequestUsage& usage, std::string_view name, TenantWeight weight);
/// Undoes enter_tenant(), given what that returned and the group before it.
void leave_tenant(RequestUsage& usage, TenantSlot* outer, SchedulingGroup& outer_group,
                  bool has_helpers) noexcept;

/// False for nearly every request of a server that is not overloaded, and then it is admitted.
inline bool needs_admission(const RequestUsage& usage) noexcept {
  const SchedulingGroup& group = usage.group();
  return !group.cost.is_light() || (group.started() | group.overruns()) != 0 ||
         usage.route->blocked.load(std::memory_order_relaxed) != 0;
}

/// Refuses the calling fiber's request, or waits until it is its turn to start. It holds no thread meanwhile.
Admission wait_for_admission(RequestUsage& usage) noexcept;

/// Runtime code, for a request's own fiber that has just ended a wait. Whether it has so much computing left
/// that it must go back to its place in the queue. As fresh work it would bypass the queue and the pacer.
bool must_rejoin_queue(const RequestUsage& usage, const Worker& worker) noexcept;

}  // namespace weft::detail

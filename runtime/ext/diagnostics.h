// Reports on a Runtime, for the admin listener and the program. Call them from a plain thread or from a fiber
// of any runtime. The runtime keeps running meanwhile. Those that return a report may throw std::bad_alloc.
//
// The headers below define the reports and format them: SchedulerStats and trace_line(), Dump and to_text(),
// FiberInfo and describe(), Trace, record_cpu_profile(), read_heap_profile(), Sizing, and
// report_crashes_to().
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include <weft/runtime.h>

#include "runtime/account/tenant_table.h"
#include "runtime/account/tracer.h"
#include "runtime/context/fiber_info.h"
#include "runtime/context/signals.h"
#include "runtime/context/spawn.h"
#include "runtime/diag/cpu_profile.h"
#include "runtime/diag/dump.h"
#include "runtime/diag/heap_profile.h"
#include "runtime/diag/hog_log.h"
#include "runtime/diag/running_requests.h"
#include "runtime/diag/stats.h"
#include "runtime/state/sizing.h"

namespace weft::detail {

struct ProcessorStats {
  bool is_running = false;
  std::uint32_t queue = 0;
  std::uint64_t switches = 0;
  std::uint64_t steals = 0;
  /// For how long, in all, a worker has held it.
  Duration busy{};
};

struct MemoryStats {
  /// The lower of the cgroup's limit and `max_memory`, or else the machine's memory.
  Bytes limit = 0;
  Bytes used = 0;
  /// What that leaves after the margin. It may be negative.
  Bytes free = 0;
  /// The fibers that wait for memory.
  int paused = 0;
  /// Memory has been short for long, although requests hold little of it.
  bool needs_restart = false;
};

MemoryStats read_memory(Runtime& runtime) noexcept;
const RuntimeOptions& options_of(Runtime& runtime) noexcept;
Sizing read_sizing(Runtime& runtime);
SchedulerStats read_stats(Runtime& runtime);
/// The first `procs` processors, in the order of their ids.
std::vector<ProcessorStats> read_processors(Runtime& runtime, int procs);
/// Charges every CpuAccount for the runs that are still in progress. Call it before reading the accounts.
void settle_accounts(Runtime& runtime);

/// How many requests of the route with this name wait to start.
int queued_requests(Runtime& runtime, std::string_view route);
/// What each tenant has used since the last call.
std::vector<TenantUsage> take_tenant_usage(Runtime& runtime);

/// Every fiber, sorted by id.
std::vector<FiberInfo> list_fibers(Runtime& runtime);
/// The fibers whose request ended more than a second ago. The cost does not grow with idle connections.
std::vector<FiberInfo> list_orphans(Runtime& runtime);
/// The `max` longest-running requests that are `wanted`.
std::vector<RunningRequest> list_running_requests(Runtime& runtime, std::size_t max,
                                                  const std::function<bool(const RunningRequest&)>& wanted);
/// The fibers with their stacks, with identical ones grouped.
Dump take_dump(Runtime& runtime, const DumpFilter& filter = {});
/// Sleeps for `length`, which can be cancelled, and returns the scheduler's events. Returns nothing if
/// another trace is being recorded.
std::optional<Trace> record_trace(Runtime& runtime, Duration length, std::size_t max_events);
/// Logs handlers that compute or block for a long time. Call it every kHogInterval.
void log_hogs(Runtime& runtime);

/// Cancels every fiber, and blocks the calling thread until they have ended. False at the deadline. The
/// runtime's own fibers must not call it.
bool cancel_and_join(Runtime& runtime, TimePoint deadline) noexcept;

}  // namespace weft::detail

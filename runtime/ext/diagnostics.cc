#include "runtime/ext/diagnostics.h"

#include "runtime/diag/fiber_report.h"
#include "runtime/diag/thread_report.h"
#include "runtime/diag/trace_recording.h"
#include "runtime/state/runtime_state.h"

namespace weft::detail {

const RuntimeOptions& options_of(Runtime& runtime) noexcept {
  return RuntimeState::of(runtime).scheduler().options();
}

Sizing read_sizing(Runtime& runtime) { return RuntimeState::of(runtime).sizing(); }

SchedulerStats read_stats(Runtime& runtime) { return read_stats(RuntimeState::of(runtime)); }

std::vector<ProcessorStats> read_processors(Runtime& runtime, int procs) {
  std::vector<ProcessorStats> stats;
  for (Processor& processor : RuntimeState::of(runtime).scheduler().processors()) {
    if (processor.id >= procs) break;
    const Duration earlier{processor.held.value()};
    const TimePoint since = processor.held_since.load(std::memory_order_relaxed);
    stats.push_back({.is_running = processor.running.load(std::memory_order_relaxed),
                     .queue = processor.runnable(),
                     .switches = processor.counts[Count::kSwitches].value(),
                     .steals = processor.counts[Count::kSteals].value(),
                     .busy = earlier + (since == kNever ? Duration{} : now() - since)});
  }
  return stats;
}

void settle_accounts(Runtime& runtime) { settle_accounts(RuntimeState::of(runtime)); }

int queued_requests(Runtime& runtime, std::string_view route) {
  return RuntimeState::of(runtime).scheduler().tenants().queued(route);
}

std::vector<TenantUsage> take_tenant_usage(Runtime& runtime) {
  return RuntimeState::of(runtime).scheduler().tenants().take_usage();
}

MemoryStats read_memory(Runtime& runtime) noexcept {
  const RuntimeState& state = RuntimeState::of(runtime);
  const MemoryPressure& memory = state.scheduler().memory();
  return {.limit = memory.limit(),
          .used = memory.used(),
          .free = memory.room().free,
          .paused = state.scheduler().memory_gate().paused(),
          .needs_restart = state.needs_restart()};
}

std::vector<FiberInfo> list_fibers(Runtime& runtime) { return list_fibers(RuntimeState::of(runtime).root()); }

std::vector<FiberInfo> list_orphans(Runtime& runtime) {
  return list_orphans(RuntimeState::of(runtime).root());
}

std::vector<RunningRequest> list_running_requests(Runtime& runtime, std::size_t max,
                                                  const std::function<bool(const RunningRequest&)>& wanted) {
  return list_running_requests(RuntimeState::of(runtime).root(), max, wanted);
}

Dump take_dump(Runtime& runtime, const DumpFilter& filter) {
  return take_dump(RuntimeState::of(runtime), filter);
}

std::optional<Trace> record_trace(Runtime& runtime, Duration length, std::size_t max_events) {
  return record_events(RuntimeState::of(runtime).scheduler(), length, max_events);
}

void log_hogs(Runtime& runtime) { log_hogs(RuntimeState::of(runtime)); }

bool cancel_and_join(Runtime& runtime, TimePoint deadline) noexcept {
  return RuntimeState::of(runtime).cancel_and_join(deadline);
}

}  // namespace weft::detail

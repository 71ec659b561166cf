#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "runtime/account/tenant_table.h"
#include "runtime/base/counter.h"
#include "runtime/sched/dispatcher.h"
#include "runtime/sched/processor.h"

namespace weft::detail {

class RuntimeState;

/// A scheduler at about one moment. Its parts are read one after another, so they may disagree slightly.
struct SchedulerStats {
  struct Fibers {
    std::uint64_t running = 0;
    std::uint64_t runnable = 0;
    std::uint64_t waiting = 0;
    std::uint64_t blocked = 0;
    std::uint64_t hibernating = 0;
    std::uint64_t total = 0;
  };

  int procs = 0;
  WorkerCounts workers;
  std::size_t global_queue = 0;
  std::vector<std::uint32_t> local_queues;
  /// Requests that wait to start.
  std::size_t admission_queue = 0;
  Fibers fibers;
  std::uint64_t timers = 0;
  std::size_t guarded_stacks = 0;
  std::size_t unguarded_stacks = 0;
  int blocking_busy = 0;
  int blocking_queued = 0;

  std::uint64_t spawned = 0;
  std::uint64_t failed_jobs = 0;
  std::uint64_t switches = 0;
  std::uint64_t steals = 0;
  std::uint64_t poll_events = 0;
  /// By Cause, less one.
  std::array<std::uint64_t, kCauses> cancellations{};
  Duration paced{};
  HistogramTotals latency;
  HistogramTotals admission_waits;
};

SchedulerStats read_stats(RuntimeState& runtime);

/// What each tenant has used since the last call. It takes nothing away from the metrics.
std::vector<TenantUsage> take_recent_tenant_usage(Runtime& runtime);

/// The line of Go's GODEBUG=schedtrace, with our own fields after it.
std::string trace_line(const SchedulerStats& stats, Duration uptime);

}  // namespace weft::detail

#include "runtime/diag/stats.h"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "runtime/state/runtime_state.h"

namespace weft::detail {

SchedulerStats read_stats(RuntimeState& runtime) {
  Scheduler& scheduler = runtime.scheduler();
  const AdmissionCounts& admission = scheduler.admission_counts();
  SchedulerStats stats{.procs = scheduler.procs(),
                       .workers = scheduler.dispatcher().counts(),
                       .global_queue = scheduler.global_queue().size(),
                       .admission_queue = static_cast<std::size_t>(admission.waiting.load()),
                       .guarded_stacks = scheduler.stacks().count(true),
                       .unguarded_stacks = scheduler.stacks().count(false),
                       .blocking_busy = runtime.blocking_pool().busy(),
                       .blocking_queued = runtime.blocking_pool().queued(),
                       .spawned = scheduler.total(Count::kSpawned),
                       .failed_jobs = scheduler.total(Count::kFailedJobs),
                       .switches = scheduler.total(Count::kSwitches),
                       .steals = scheduler.total(Count::kSteals),
                       .poll_events = scheduler.total(Count::kPollEvents),
                       .paced = scheduler.pacer().paced(),
                       .latency = Histogram<kLatencyBounds>::empty_totals(),
                       .admission_waits = Histogram<kLatencyBounds>::empty_totals()};
  admission.waits.add_to(stats.admission_waits);
  for (std::size_t i = 0; i < kCauses; ++i) {
    stats.cancellations[i] = scheduler.total(cancellations(static_cast<Cause>(i + 1)));
  }

  SchedulerStats::Fibers& fibers = stats.fibers;
  fibers.running = stats.workers.preempt_pending;
  fibers.runnable = stats.global_queue + stats.workers.returning + stats.workers.background;
  for (const Processor& processor : scheduler.processors()) {
    if (processor.id < stats.procs) stats.local_queues.push_back(processor.runnable());
    fibers.runnable += processor.runnable();
    fibers.running += processor.running.load(std::memory_order_relaxed) ? 1 : 0;
    stats.timers += processor.timers.size();
    processor.latency.add_to(stats.latency);
  }
  fibers.blocked = stats.workers.blocked;
  const std::uint64_t awoken =
      scheduler.total(Count::kAwoken);  // First, so that the difference is never negative.
  fibers.hibernating = scheduler.total(Count::kHibernated) - awoken;
  const std::uint64_t known = fibers.running + fibers.runnable + fibers.blocked + fibers.hibernating;
  fibers.total = scheduler.live_fibers();
  fibers.waiting = fibers.total - std::min(known, fibers.total);
  return stats;
}

std::vector<TenantUsage> take_recent_tenant_usage(Runtime& runtime) {
  return RuntimeState::of(runtime).scheduler().tenants().take_usage(kPageReader);
}

std::string trace_line(const SchedulerStats& stats, Duration uptime) {
  const WorkerCounts& workers = stats.workers;
  return fmt::format(
      "SCHED {}ms: gomaxprocs={} idleprocs={} threads={} spinningthreads={} needspinning={:d} idlethreads={} "
      "runqueue={} [ {} ] fibers={} hibernating={} blocked={} background={} timers={} steals={} "
      "preemptions={} handoffs={} paced={}ms admission={}",
      uptime / 1ms, stats.procs, workers.idle_procs, workers.threads, workers.searching, workers.wake_pending,
      workers.spare, stats.global_queue + workers.returning + stats.admission_queue,
      fmt::join(stats.local_queues, " "), stats.fibers.total, stats.fibers.hibernating, stats.fibers.blocked,
      workers.background, stats.timers, stats.steals, workers.preemptions, workers.handoffs,
      stats.paced / 1ms, stats.admission_queue);
}

}  // namespace weft::detail

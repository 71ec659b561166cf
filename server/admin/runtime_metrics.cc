#include "runtime/ext/base.h"
#include "runtime/ext/diagnostics.h"
#include "server/admin/scrape.h"
#include "server/metrics/exposition.h"

namespace weft::detail {
namespace {

void collect_workers(const SchedulerStats& stats, const RuntimeOptions& options, Exposition& out) {
  const WorkerCounts& workers = stats.workers;
  out.gauge("weft_sched_procs", "Processors: how many fibers may run at once.").add(stats.procs);
  out.gauge("weft_sched_idle_procs", "Processors with nothing to run.").add(workers.idle_procs);
  out.gauge("weft_sched_threads", "Worker threads.").add(workers.threads);
  out.gauge("weft_sched_max_threads", "The most worker threads that there may be.").add(options.max_threads);
  out.gauge("weft_sched_spinning_threads", "Worker threads that look for work.").add(workers.searching);
  out.gauge("weft_sched_idle_threads", "Worker threads asleep without a fiber.").add(workers.spare);
  out.counter("weft_sched_thread_waits_total", "Times that work waited because no thread could be made.")
      .add(workers.thread_waits);
  out.counter("weft_sched_preemptions_total", "Processors taken from fibers that computed past their slice.")
      .add(workers.preemptions);
  out.counter("weft_sched_handoffs_total", "Processors taken from fibers that blocked their thread.")
      .add(workers.handoffs);
  out.gauge("weft_blocking_calls", "Calls of weft::blocking that run, or wait for a thread.")
      .add(stats.blocking_busy, {{"state", "busy"}})
      .add(stats.blocking_queued, {{"state", "queued"}});
}

void collect_scheduling(const SchedulerStats& stats, Exposition& out) {
  Exposition::Family queues =
      out.gauge("weft_sched_runqueue_length", "Fibers that wait for a processor, by queue.");
  queues.add(stats.global_queue + stats.workers.returning, {{"queue", "global"}});
  queues.add(stats.workers.background, {{"queue", "background"}});
  queues.add(stats.admission_queue, {{"queue", "admission"}});
  for (std::size_t id = 0; id < stats.local_queues.size(); ++id) {
    queues.add(stats.local_queues[id], {{"queue", std::to_string(id)}});
  }
  out.histogram("weft_sched_latency_seconds", "Time from runnable to running, for one wake-up in eight.")
      .add(stats.latency);
  out.histogram("weft_sched_admission_wait_seconds",
                "Time that a costly request waited for its turn to start.")
      .add(stats.admission_waits);
  out.counter("weft_sched_switches_total", "Switches to a fiber.").add(stats.switches);
  out.counter("weft_sched_steals_total", "Steals from another processor's queue.").add(stats.steals);
  out.counter("weft_sched_paced_seconds_total", "Time that work was held back to stay within the CPU limit.")
      .add(to_seconds(stats.paced));
  out.counter("weft_netpoll_events_total", "Events that the poller took from epoll.").add(stats.poll_events);
  out.gauge("weft_timers", "Armed timers.").add(stats.timers);
}

void collect_fibers(const SchedulerStats& stats, Exposition& out) {
  out.gauge("weft_fibers", "Live fibers, by state.")
      .add(stats.fibers.running, {{"state", "running"}})
      .add(stats.fibers.runnable, {{"state", "runnable"}})
      .add(stats.fibers.waiting, {{"state", "waiting"}})
      .add(stats.fibers.blocked, {{"state", "blocked"}})
      .add(stats.fibers.hibernating, {{"state", "hibernating"}});
  out.counter("weft_fibers_spawned_total", "Fibers started.").add(stats.spawned);
  out.counter("weft_periodic_job_failures_total", "Runs of weft::every that threw or timed out.")
      .add(stats.failed_jobs);
  out.gauge("weft_stacks", "Fiber stacks, in use or pooled, by whether they have a guard now.")
      .add(stats.guarded_stacks, {{"guarded", "true"}})
      .add(stats.unguarded_stacks, {{"guarded", "false"}});

  Exposition::Family causes =
      out.counter("weft_context_cancellations_total", "Cancelled contexts, by cause.");
  for (std::size_t i = 0; i < kCauses; ++i) {
    causes.add(stats.cancellations[i], {{"cause", to_string(static_cast<Cause>(i + 1))}});
  }
}

void collect_orphans(std::span<const FiberInfo> orphans, Exposition& out) {
  out.gauge("weft_fibers_orphaned", "Fibers still alive a second after their request ended.")
      .add(orphans.size());

  std::map<metrics::Labels, std::size_t> counts;
  for (const FiberInfo& orphan : orphans) {
    ++counts[{{"route", orphan.request ? orphan.request : ""}, {"spawned_at", to_string(orphan.spawn_site)}}];
  }
  Exposition::Family sites =
      out.gauge("weft_fibers_orphaned_by_site", "Orphaned fibers, by route and where they were spawned.");
  for (const auto& [labels, count] : counts) sites.add(count, labels);
}

void collect_quota(const Sizing& sizing, Exposition& out) {
  const cgroup::Throttling throttling =
      sizing.cgroup_limit ? cgroup::read_throttling(*sizing.cgroup_limit) : cgroup::Throttling{};
  out.gauge("weft_cpu_limit_cores", "The CPU limit, or 0 without one.").add(sizing.cpu_limit.value_or(0));
  out.counter("weft_cpu_periods_total", "Periods in which the kernel enforced the cgroup's CPU limit.")
      .add(throttling.periods);
  out.counter("weft_cpu_throttled_periods_total", "Periods in which the kernel froze the cgroup.")
      .add(throttling.throttled_periods);
  out.counter("weft_cpu_throttled_seconds_total", "Time for which the kernel froze the cgroup.")
      .add(throttling.throttled_seconds);
}

}  // namespace

void collect_runtime(Runtime& runtime, Exposition& out) {
  const SchedulerStats stats = read_stats(runtime);
  collect_workers(stats, options_of(runtime), out);
  collect_scheduling(stats, out);
  collect_fibers(stats, out);
  settle_accounts(runtime);
  collect_orphans(list_orphans(runtime), out);
  collect_quota(read_sizing(runtime), out);
}

}  // namespace weft::detail

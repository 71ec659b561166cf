#include "runtime/sched/request_usage.h"

#include <algorithm>

namespace weft::detail {
namespace {

// Less is not worth a write to a cache line that every processor uses, unless a tenant must be billed.
constexpr Duration kMinShared = 100us;

void add_shared(std::atomic<Duration>& total, Duration amount) noexcept {
  for (Duration before = total.load(std::memory_order_relaxed);
       !total.compare_exchange_weak(before, before + amount, std::memory_order_relaxed);) {
  }
}

}  // namespace

void RequestUsage::charge(Duration measured, Duration timed, bool is_helper) noexcept {
  // A longer run would have been preempted if anything had waited. So a hiccup cannot make a route look
  // costly.
  const Duration trusted = measured + std::min(timed, CostEstimate::kMinLong - 1ns);
  add_shared(cpu, trusted);
  if (is_helper) add_shared(helpers_cpu, trusted);

  const Duration all = measured + timed;
  SchedulingGroup& payer = group();
  if (all < kMinShared && &payer == &route->group) return;
  payer.cpu.add_shared(all.count());
  payer.tenant.cpu.add_shared(all.count());
  if (flags.has_overrun.load(std::memory_order_relaxed)) payer.overrun_cpu.add_shared(all.count());
}

void RequestUsage::note_preemption(QueueEntry& entry) noexcept {
  entry.group = &group();
  entry.arrived = arrived;
  entry.used = cpu.load(std::memory_order_relaxed);
  const bool overruns = entry.used > entry.group->cost.usual();
  entry.kind = overruns ? QueueEntry::Kind::kOverrun : QueueEntry::Kind::kStarted;

  const bool had_overrun = flags.has_overrun.exchange(overruns, std::memory_order_relaxed);
  const bool is_first_time = !flags.was_preempted.exchange(true, std::memory_order_relaxed);
  flags.is_timed.store(true, std::memory_order_relaxed);
  if (flags.is_noted.load(std::memory_order_relaxed)) return;
  for (CostEstimate* estimate : {&entry.group->cost, &route->cost}) {
    if (!overruns) estimate->note_progress(entry.used, is_first_time);
    if (overruns && !had_overrun) estimate->note_overrun();
  }
}

[[gnu::noinline]] void RequestUsage::note_finished() noexcept {
  if (flags.is_noted.exchange(true, std::memory_order_relaxed)) return;
  for (CostEstimate* estimate : {&group().cost, &route->cost})
    estimate->note_finished(cpu.load(std::memory_order_relaxed),
                            flags.has_overrun.load(std::memory_order_relaxed));
}

}  // namespace weft::detail

#pragma once

#include <atomic>
#include <memory>

#include "runtime/account/cpu_account.h"
#include "runtime/account/holding.h"
#include "runtime/account/tenant_table.h"

namespace weft::detail {

class RequestId;

/// All the work that one request causes, on its own fiber, on helpers and in blocking(): its place in the
/// fair queue, and the time and memory that it has used. Stream callbacks and TLS flights are jobs too.
///
/// A job of a trivial group just runs, and only a sample of those are timed. Any other job is *managed*: it
/// is admitted, counts in its group's window, and waits for a turn before each long run.
struct Job {
  /// Why the scheduler has refused it.
  enum class Refusal : std::uint8_t {
    kNone,
    kQueueTime,
    kMemory,  ///< Before it started, or afterwards.
    kThreads,
    kLostThread,  ///< It had started, and had to go on among another's thread_locals.
  };

  /// For the job's own fiber, before any helper exists.
  void begin(Workload& its_workload, TimePoint arrival) noexcept {
    workload = &its_workload;
    arrived = arrival;
    current_group.store(&its_workload.group, std::memory_order_relaxed);
    cpu.store({}, std::memory_order_relaxed);
    helpers_cpu.store({}, std::memory_order_relaxed);
    std::construct_at(&flags);
    memory.begin(its_workload.group, account.load(std::memory_order_relaxed));
  }

  /// For its own fiber, once it has moved to another group.
  void begin_again() noexcept {
    cpu.store({}, std::memory_order_relaxed);
    for (std::atomic<bool>* flag :
         {&flags.is_managed, &flags.was_queued, &flags.has_overrun, &flags.is_noted})
      flag->store(false, std::memory_order_relaxed);
  }

  SchedulingGroup& group() const noexcept { return *current_group.load(std::memory_order_acquire); }
  /// Null unless it is charged to a named tenant.
  TenantSlot* tenant() const noexcept {
    const SchedulingGroup& payer = group();
    return payer.tenant.is_named ? &TenantSlot::of(payer) : nullptr;
  }
  bool is_managed() const noexcept { return flags.is_managed.load(std::memory_order_relaxed); }
  /// For its own fiber, when it is admitted.
  void begin_managed(TimePoint now) noexcept;

  /// `measured` is from the CPU clock. `timed` is wall time, and so too much if the kernel descheduled the
  /// thread.
  void charge(Duration measured, Duration timed, bool is_helper) noexcept;

  // For a managed job. It is off the CPU while none of its fibers is active. Most changes among many helpers
  // do not alter that, so these call `now()` only if they need it.
  template <class Now>
  void note_active(const Now& now) noexcept {
    runs_.fetch_add(1, kRelaxed);
    if (active_.fetch_add(1, kRelaxed) == 0) add_off_cpu(now().time_since_epoch());
  }
  template <class Now>
  void note_inactive(const Now& now) noexcept {
    if (active_.fetch_sub(1, kRelaxed) == 1) add_off_cpu(-now().time_since_epoch());
  }
  /// Its fibers have waited, but a thread of the blocking pool has worked for it for this long.
  void note_active_elsewhere(Duration time) noexcept { add_off_cpu(-time); }
  /// Whether it has waited for a CPU for longer than it has been off it.
  bool has_mostly_waited_for_cpu(TimePoint now) const noexcept;

  /// How long one of its fibers is likely to compute before it next waits.
  Duration expected_run() const noexcept;
  /// Fills in the entry of one of its fibers that is to wait for a turn, for a run of about that length.
  void describe(QueueEntry& entry, Duration length, TimePoint now) noexcept;
  /// The same for one that has been preempted. It also learns from how far the job has got.
  void note_preemption(QueueEntry& entry) noexcept;
  /// Teaches the group what the job has cost, if it was timed. Only the first call does anything.
  /// `was_starved` says that it was abandoned, having mostly waited for a CPU.
  void note_finished(TimePoint now, bool was_starved) noexcept;

  const RequestId* id = nullptr;
  std::atomic<CpuAccount*> account{nullptr};
  Workload* workload = nullptr;
  TimePoint arrived{};

  std::atomic<SchedulingGroup*> current_group{nullptr};
  /// The named tenant's group that its own fiber must release, if any.
  SchedulingGroup* held = nullptr;
  std::atomic<Duration> cpu{};
  /// The part of `cpu` that its helpers have used.
  std::atomic<Duration> helpers_cpu{};

  struct alignas(8) Flags {
    /// Whether its short runs are timed.
    std::atomic<bool> is_timed{false};
    std::atomic<bool> is_managed{false};
    /// It has waited for a turn, so the pacer rations its CPU time.
    std::atomic<bool> was_queued{false};
    std::atomic<bool> has_overrun{false};
    /// Its cost has been learnt from, or would mislead.
    std::atomic<bool> is_noted{false};
    /// Its own fiber has made a weft::Tenant.
    bool has_named_tenant = false;
    /// It was refused, or nobody wanted its result any more.
    std::atomic<bool> was_cut_short{false};
    std::atomic<Refusal> refusal{Refusal::kNone};
  };
  Flags flags;

  /// For its own fiber: the group in whose window `slot` is, or null.
  SchedulingGroup* counted_in = nullptr;
  Window::Slot slot;
  Holding memory;
  /// Of pools. Others wait for those objects, so a job that has one is not paused.
  std::atomic<int> leases{0};

 private:
  void describe_long_run(QueueEntry& entry) noexcept;
  void add_off_cpu(Duration amount) noexcept;
  Duration off_cpu(TimePoint now) const noexcept;
  template <class Learn>
  void teach(Learn learn) const noexcept;

  TimePoint started_{};
  std::atomic<int> runs_{1};
  std::atomic<int> active_{0};
  // The sum of the times at which it became active, less those at which it stopped. So no order matters.
  std::atomic<Duration> off_cpu_{};
};

}  // namespace weft::detail

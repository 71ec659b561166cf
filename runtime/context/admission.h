// Admission: whether and when a job starts, and when its fibers go on. policy/fair_queue.h has the rules.
#pragma once

#include <string_view>
#include <utility>

#include "runtime/account/job.h"
#include "runtime/context/memory.h"
#include "runtime/sched/worker.h"

namespace weft::detail {

enum class Admission {
  kAdmitted,
  kRefused,      ///< The job's flags say why.
  kInterrupted,  ///< The job's context has ended, so it must not start.
};

// These are for the job's own fiber.

inline bool needs_place_in_window(const SchedulingGroup& group) noexcept {
  return !group.history.is_trivial() || group.entries() != 0;
}

/// False for nearly every job of a trivial group, and then it is admitted.
inline bool needs_admission(const Job& job) noexcept {
  return needs_place_in_window(job.group()) || job.workload->blocked.load(std::memory_order_relaxed) != 0;
}

/// Refuses the job, or waits until it is its turn to start. It holds no thread meanwhile. The job has waited
/// for the server `since` that time.
Admission wait_for_admission(Job& job, TimePoint since) noexcept;

/// The same, if it needs admission, and then the same for memory.
Admission wait_for_cpu_and_memory(Job& job, TimePoint since) noexcept;

inline Admission admit_job(Job& job, TimePoint since) noexcept {
  const bool may_wait = needs_admission(job) || Worker::current()->scheduler().memory().is_tight();
  return may_wait ? wait_for_cpu_and_memory(job, since) : Admission::kAdmitted;
}

/// Runtime code. The job no longer counts in its group, which learns from it. `is_abandoned` says that nobody
/// wants its result any more.
void settle_job(Job& job, bool is_abandoned) noexcept;

/// Runtime code. The calling fiber has done the job, and goes back to `outer`, which may be null. The job's
/// memory counts until release_memory().
template <class IsAbandoned>
void finish_job(Job& job, Job* outer, IsAbandoned is_abandoned) noexcept {
  Worker& worker = *Worker::current();
  worker.ledger().end_job(outer);
  if (worker.is_background()) [[unlikely]] {
    worker.end_turn();
  }
  if (job.memory.published() > 0 || job.memory.bytes() >= Holding::kGrain) [[unlikely]] {
    job.flags.was_cut_short = job.flags.refusal != Job::Refusal::kNone || is_abandoned();
    note_memory_at_wait(worker, job);
  }
  if (!job.flags.is_timed.load(std::memory_order_relaxed)) return;
  settle_job(job, is_abandoned());
  if (job.held) TenantSlot::release(*std::exchange(job.held, nullptr));
}

/// Moves a job that no window counts to this tenant's group, until it finishes. Its memory moves too, unless
/// it is a stream's: new streams must wait for what the open ones hold. Throws std::bad_alloc.
void enter_tenant(Job& job, const Workload& workload, std::string_view name, TenantWeight weight);

/// The job stays open for long. What it has done so far was one job of its group. It goes on among `streams`,
/// so that it holds up no new request of its route. Throws std::bad_alloc.
void continue_as_stream(Job& job, Workload& streams);

// These are for any fiber of a job.

/// Runtime code. Charges the job to `group` from now on, and returns the one before.
SchedulingGroup& charge_to(Job& job, SchedulingGroup& group) noexcept;

/// Runtime code, for a fiber of a managed job that begins a run. Unless the run will be short, and its group
/// has had few such, the fiber waits for a turn: as fresh work it would bypass the queue and the pacer.
void wait_to_run(Job& job, bool keeps_thread) noexcept;

}  // namespace weft::detail

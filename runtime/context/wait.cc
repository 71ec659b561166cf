#include "runtime/context/wait.h"

#include <algorithm>
#include <exception>
#include <thread>

#include "runtime/base/section.h"
#include "runtime/context/admission.h"
#include "runtime/context/group.h"
#include "runtime/context/memory.h"
#include "runtime/context/request_scope.h"
#include "runtime/context/thread_holding_wait.h"
#include "runtime/context/thread_ties.h"
#include "runtime/sched/worker.h"

namespace weft::detail {
namespace {

constexpr Duration kUnwindingGrace = 5s;

bool is_unwinding(const Waiter& self) noexcept {
  const bool own_scope = self.scope && self.scope->maker == &self;
  return std::uncaught_exceptions() > (own_scope ? self.scope->exceptions_at_entry : 0);
}

bool should_stop(Waiter& self) noexcept {
  return (self.scope && self.scope->has_ended()) || (self.groups && Group::interrupter_of(self));
}

TimePoint grace_end(Waiter& self) noexcept {
  if (self.grace_end == kLongAgo) self.grace_end = now() + kUnwindingGrace;
  return self.grace_end;
}

// Each stack unwinding gets its own grace period. Nothing signals the end of an unwinding, so the period is
// reset whenever no exception is in flight.
void reset_grace_if_unwound(Waiter& self) noexcept {
  if (self.grace_end != kLongAgo && std::uncaught_exceptions() == 0) self.grace_end = kLongAgo;
}

[[gnu::noinline]] bool park_keeping_thread(Worker& worker, TimePoint time, bool stays_background,
                                           bool must) noexcept {
  if (time != kNever) return worker.park_with_thread(time, stays_background, must);
  const ThreadHoldingWait holding{*worker.fiber()};
  return worker.park_with_thread(time, stays_background, must);
}

// The owner of a lock may itself be waiting for the CPU, so a wait for one is no time off it. And whoever is
// handed it must not wait for a turn.
bool is_for_lock(WaitKind kind) noexcept {
  return kind == WaitKind::kMutex || kind == WaitKind::kSharedMutex;
}

// A fiber that must stop has little left to do.
[[gnu::noinline]] void resume_job(Fiber& self, Job& job, bool keeps_thread) noexcept {
  job.note_active(now);
  if (!should_stop(self)) wait_to_run(job, keeps_thread);
}

}  // namespace

TimePoint interruption_time(Waiter& self, Interruptible interruptible) noexcept {
  if (interruptible == Interruptible::kNo) return kNever;
  reset_grace_if_unwound(self);
  if (!should_stop(self)) return self.scope ? self.scope->deadline() : kNever;
  if (interruptible == Interruptible::kExceptByHangUp && end_of_context(self) == Cause::kClientGone) {
    const RequestScope* request = self.scope->request();
    const TimePoint deadline = self.scope->deadline();
    if (request && !request->has_parent_ended() && now() < deadline) return deadline;
  }
  return is_unwinding(self) && now() < grace_end(self) ? self.grace_end : kLongAgo;
}

void throw_interruption(Waiter& self) {
  reset_grace_if_unwound(self);
  if (Group* group = self.groups ? Group::interrupter_of(self) : nullptr) group->rethrow_failure();
  // Another fiber may have collected the group's failure since it interrupted this one.
  throw Cancelled{self.scope && self.scope->has_ended() ? self.scope->cause() : Cause::kSiblingFailed};
}

Scope::Options scope_options(Waiter& self, TimePoint deadline) noexcept {
  reset_grace_if_unwound(self);
  if (should_stop(self) && is_unwinding(self)) return {std::min(deadline, grace_end(self)), true, &self};
  return {deadline, false, &self};
}

bool is_background() noexcept {
  const Worker* worker = Worker::current();
  return worker && worker->is_background();
}

[[gnu::noinline]] void yield_now(std::source_location where) noexcept {
  Worker* worker = Worker::current();
  if (!worker) return std::this_thread::yield();
  Fiber& self = *worker->fiber();
  const bool keeps_thread = must_keep_thread(*worker, where);
  worker->enter_runtime();
  if (self.job) note_memory_at_wait(*worker, *self.job);
  worker->yield(keeps_thread);
  if (self.job && self.job->is_managed()) [[unlikely]] {
    self.job->note_inactive(now);
    resume_job(self, *self.job, keeps_thread);
  }
  Worker::current()->leave_runtime();
  if (!keeps_thread) resume_program_code(self);
  if (self.job && self.scheduler().memory().is_tight()) [[unlikely]] {
    pause_for_memory(self, WaitKind::kNone);
  }
}

void yield_if_slice_is_over() noexcept {
  if (const Worker* worker = Worker::current(); worker && worker->is_slice_over()) yield_now();
}

WaitEnd Wait::until_woken(Waiter::Ticket ticket) noexcept {
  const auto woken = [this] { return self_.is_woken(); };
  const WaitEnd end = until(woken);
  if (end == WaitEnd::kReady || self_.claim(ticket)) return end;
  // A waker has claimed this wait, so wait for it to finish the hand-over.
  deadline_ = kNever;
  interruptible_ = Interruptible::kNo;
  return until(woken);
}

std::optional<WaitEnd> Wait::park() noexcept {
  const TimePoint interruption = interruption_time(self_, interruptible_);
  if (interruption == kLongAgo) return WaitEnd::kInterrupted;
  if (deadline_ != kNever && now() >= deadline_) return WaitEnd::kTimeout;
  self_.wait_site.store(where_, std::memory_order_relaxed);
  self_.wait_kind.store(kind_, std::memory_order_relaxed);
  park_until(std::min(deadline_, interruption));
  has_parked_ = true;
  self_.wait_kind.store(WaitKind::kNone, std::memory_order_relaxed);
  if (is_cancelled_for_room(self_, interruptible_)) [[unlikely]] {
    return WaitEnd::kInterrupted;
  }
  return std::nullopt;
}

void Wait::park_until(TimePoint time) noexcept {
  Worker* worker = Worker::current();
  if (!worker) return self_.block_thread(time);

  const bool must_keep = must_keep_thread(*worker, where_);
  worker->enter_runtime();
  // A background fiber that waits for a Mutex stays in the background. Any other wait takes it out.
  const bool stays_background = worker->is_background() && kind_ == WaitKind::kMutex;
  Fiber& self = *worker->fiber();
  RequestTiming* const timing = self.timing();
  const auto start = timing ? worker->ledger().begin_timed_wait(*timing, kind_) : Ledger::WaitStart{};
  Job* const job = self.job && self.job->is_managed() && !is_for_lock(kind_) ? self.job : nullptr;
  if (job) job->note_inactive(now);
  if (self.job && kind_ != WaitKind::kMemory) note_memory_at_wait(*worker, *self.job);
  Holding* const awaiting = self.job && start.phase == Phase::kClient ? &self.job->memory : nullptr;
  if (awaiting) awaiting->awaits_client_since.store(worker->recent_time(), kRelaxed);
  const bool keeps_thread = stays_background || must_keep;
  if (!keeps_thread || !park_keeping_thread(*worker, time, stays_background, must_keep)) [[likely]] {
    if (time != timer_due_) {
      disarm();
      timer_due_ = time;
      if (time != kNever) worker->start_timer(*this, time);
    }
    worker->park();
  }
  if (awaiting) awaiting->awaits_client_since.store(kNever, kRelaxed);
  if (timing) Worker::current()->ledger().end_timed_wait(*timing, start, where_, self.stack->memory);
  if (job) resume_job(self, *job, must_keep);
  Worker::current()->leave_runtime();
  if (!must_keep) resume_program_code(self);
  if (self.job && self.scheduler().memory().is_tight()) [[unlikely]] {
    pause_for_memory(self, kind_);
  }
}

TimePoint Wait::fire(TimePoint /*now*/) noexcept {
  self_.notify();
  return kNever;
}

}  // namespace weft::detail

#include "runtime/sched/dispatcher.h"

#include <algorithm>
#include <mutex>

#include "runtime/base/section.h"
#include "runtime/sched/scheduler.h"

namespace weft::detail {

Dispatcher::Dispatcher(Scheduler& scheduler) noexcept
    : scheduler_(scheduler),
      background_(scheduler.pacer()),
      idle_(lock_, scheduler.poller(), scheduler.options().max_threads),
      thread_limit_(scheduler.options().max_threads) {}

WorkerCounts Dispatcher::counts() noexcept {
  const Critical critical{lock_};
  return {.idle_procs = idle_.idle_processors(),
          .threads = idle_.threads(),
          .searching = idle_.searching() - (idle_.is_wake_up_pending() ? 1 : 0),
          .spare = idle_.sleeping(),
          .returning = returning_.size(),
          .background = parked_.size(),
          .preempt_pending = preempt_pending_.size(),
          .blocked = blocked_,
          .wake_pending = idle_.is_wake_up_pending(),
          .preemptions = preemptions_,
          .handoffs = handoffs_,
          .thread_waits = idle_.thread_waits()};
}

// A processor that is in use retires when its worker next gives it up.
void Dispatcher::resize(int procs) noexcept {
  const RuntimeSection section;
  {
    const std::scoped_lock guard{lock_};
    while (idle_.take_processor()) {
    }
    procs_ = procs;
    update_capacity(now());
    update_spare_threads();
    for (Processor& processor : scheduler_.processors() | std::views::reverse) {
      if (!processor.holder) make_idle(processor);
    }
  }
  wake();
}

void Dispatcher::stop() noexcept {
  const Critical critical{lock_};
  stopping_ = true;
  idle_.stop();
  lock_.set(monitor_);
}

Event& Dispatcher::watch_idleness() noexcept {
  const Critical critical{lock_};
  idleness_watched_ = true;
  return idleness_;
}

[[gnu::noinline]] void Dispatcher::wake() noexcept {
  std::atomic_thread_fence(
      std::memory_order_seq_cst);  // Pairs with the one in Search::start_turn_or_go_idle().
  if (idle_.searching() != 0) return;
  if (!has_idle_processor()) {
    const bool fresh_work_waits = !scheduler_.global_queue().empty() || has_returning();
    if (evictable_.load(std::memory_order_relaxed) == 0 || !fresh_work_waits) return;
  }
  if (!idle_.try_reserve_wake_up()) return;

  const KeepErrno keep;
  const std::scoped_lock guard{lock_};
  if (!idle_.post_wake_up()) wake_monitor();
}

Dispatcher::NextStep Dispatcher::assign(WorkerRecord& worker, bool work_seen) noexcept {
  const std::scoped_lock guard{lock_};
  if (stopping_) return NextStep::kExit;
  if (idle_.take_wake_up(worker, work_seen)) {
    const bool fresh_work_waits = !scheduler_.global_queue().empty() || has_returning();
    if (Processor* processor = fresh_work_waits ? take_for_fresh_work() : idle_.take_processor()) {
      hand_to(worker, *processor, ProcessorGrant::kFresh);
      return NextStep::kSearch;
    }
    // Every processor has a worker, which checks the queues before it goes idle.
    idle_.stop_searching(worker);
  }
  // While every processor runs fresh work, their workers poll for themselves.
  if ((has_idle_processor() || evictable_ > 0) && idle_.try_start_polling()) return NextStep::kPoll;
  idle_.add_spare(worker);
  return NextStep::kSleep;
}

void Dispatcher::stop_polling(WorkerRecord& worker, bool has_work) noexcept {
  const std::scoped_lock guard{lock_};
  if (Processor* processor = has_work ? take_for_fresh_work() : nullptr)
    hand_to(worker, *processor, ProcessorGrant::kFresh);
  idle_.stop_polling(worker);
}

// Producers that saw this searcher woke nobody, and it takes only one fiber. So it wakes a worker for the
// rest.
void Dispatcher::stop_searching(WorkerRecord& worker) noexcept {
  idle_.stop_searching(worker);
  wake_if_work_waits();
}

void Dispatcher::wake_if_work_waits() noexcept {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (has_returning() || has_background() || scheduler_.has_stealable_work()) wake();
}

Turn* Dispatcher::go_idle(WorkerRecord& worker) noexcept {
  const std::scoped_lock guard{lock_};
  idle_.stop_searching(worker);
  Processor& processor = *worker.processor;
  const TimePoint time = processor.clock.load(std::memory_order_relaxed);
  if (preempt_pending_.size() > 0) background_.add_overlap(std::max(time - processor.granted_at, Duration{}));

  if (processor.id < procs() && has_returning()) {
    resume(*returning_.front(), take_from(worker), ProcessorGrant::kFresh);
  } else if (processor.id < procs() && may_resume_background(time)) {
    if (Turn* turn = start_turn(worker, ProcessorGrant::kBackground, time)) return turn;
  }
  if (worker.processor) {
    make_idle(take_from(worker));
  } else {
    worker.has_seen_work = has_idle_processor() && may_resume_background(time);
  }
  return nullptr;
}

void Dispatcher::release(WorkerRecord& worker) noexcept {
  {
    const std::scoped_lock guard{lock_};
    idle_.stop_searching(worker);
    make_idle(take_from(worker));
  }
  wake();
}

// A new thread has used no thread_local, so only that kind can be made.
bool Dispatcher::find_spare(bool has_used_locals) noexcept {
  if (idle_.has_spare(has_used_locals)) return true;
  if (has_used_locals) return false;
  const Critical critical{lock_};
  if (idle_.threads() >= thread_limit_) return false;
  idle_.request_thread();
  return true;
}

WorkerRecord* Dispatcher::take_spare(bool has_used_locals) noexcept {
  const std::scoped_lock guard{lock_};
  return idle_.take_spare(has_used_locals);
}

void Dispatcher::pass_processor(WorkerRecord& from, WorkerRecord& to) noexcept {
  const std::scoped_lock guard{lock_};
  hand_to(to, take_from(from), ProcessorGrant::kFresh);
  lock_.set(to.unparked);
}

void Dispatcher::flush_idle_stacks() noexcept {
  const std::scoped_lock guard{lock_};
  for (Processor& processor : scheduler_.processors()) {
    if (!processor.holder) processor.stacks.flush_if_due(scheduler_.stacks());
  }
}

bool Dispatcher::retire(WorkerRecord& worker) noexcept {
  const std::scoped_lock guard{lock_};
  return idle_.try_retire(worker, procs() + 1 + blocked_);
}

bool Dispatcher::take_thread_request() noexcept {
  const std::scoped_lock guard{lock_};
  return !stopping_ && idle_.take_thread_request();
}

void Dispatcher::thread_failed() noexcept {
  const std::scoped_lock guard{lock_};
  idle_.thread_failed();
  thread_limit_ = idle_.threads();
  update_spare_threads();
}

void Dispatcher::set_threads_left(std::optional<int> left) noexcept {
  const std::scoped_lock guard{lock_};
  const int max_threads = scheduler_.options().max_threads;
  thread_limit_ = left ? idle_.threads() + std::min(*left, max_threads - idle_.threads()) : max_threads;
  update_spare_threads();
}

// The reserve runs the processors and the poller, and leaves room for the process's other threads.
void Dispatcher::update_spare_threads() noexcept {
  const int reserve = std::min(procs() + 2 + std::min(thread_limit_ / 16, 32), thread_limit_ / 2);
  const int held = blocked_ + parked_.size() + returning_.size() + preempt_pending_.size();
  spare_threads_.store(thread_limit_ - reserve - held, std::memory_order_relaxed);
  has_only_last_threads_.store(thread_limit_ - held <= std::min(procs(), reserve), std::memory_order_relaxed);
}

bool Dispatcher::sync_background_clocks() noexcept {
  const std::scoped_lock guard{lock_};
  for (WorkerRecord* each = preempt_pending_.front(); each; each = each->list_next) each->thread.cpu_time();
  return background_turns_ + preempt_pending_.size() > 0;
}

bool Dispatcher::let_monitor_sleep() noexcept {
  const std::scoped_lock guard{lock_};
  const bool was_busy = std::exchange(busy_since_check_, false);  // Waking it for each event would cost more.
  monitor_asleep_ = !was_busy && held_ == 0 && idle_.is_polling() && !has_returning() &&
                    preempt_pending_.size() == 0 &&
                    (has_background() ? scheduler_.pacer().holds_background(now()) : !has_unstarted());
  return monitor_asleep_;
}

void Dispatcher::wake_monitor() noexcept {
  busy_since_check_ = true;
  if (std::exchange(monitor_asleep_, false)) lock_.set(monitor_);
}

void Dispatcher::hand_to(WorkerRecord& worker, Processor& processor, ProcessorGrant grant) noexcept {
  const TimePoint time = now();
  worker.processor = &processor;
  worker.ledger.move_to(processor);
  worker.lease = processor.lease.load(std::memory_order_relaxed) + 2;
  processor.lease.store(worker.lease, std::memory_order_relaxed);
  processor.holder.store(&worker, std::memory_order_release);

  processor.running.store(worker.fiber != nullptr, std::memory_order_relaxed);
  processor.clock.store(time, std::memory_order_relaxed);
  processor.ticks_at_clock = processor.ticks + 1;
  processor.next_maintenance = processor.ticks + 1;
  ++held_;
  processor.held_since.store(time, std::memory_order_relaxed);
  set_grant(worker, grant, time);
  wake_monitor();
}

void Dispatcher::set_grant(WorkerRecord& worker, ProcessorGrant grant, TimePoint now) noexcept {
  Processor& processor = *worker.processor;
  processor.grant.store(grant, std::memory_order_relaxed);
  processor.granted_at = now;
  if (grant == ProcessorGrant::kFresh) return;
  ++background_turns_;
  if (grant == ProcessorGrant::kBackground) ++evictable_;
  watch_quota(worker, now);
}

Processor& Dispatcher::vacate(Processor& processor) noexcept {
  end_turn(processor);
  // A worker that has run out of fibers has just read the clock.
  const bool is_running = processor.running.load(std::memory_order_relaxed);
  const TimePoint time = is_running ? now() : processor.clock.load(std::memory_order_relaxed);
  const TimePoint since = processor.held_since.exchange(kNever, std::memory_order_relaxed);
  processor.held.add(std::max(time - since, Duration{}).count());
  processor.holder.store(nullptr, std::memory_order_relaxed);
  processor.running.store(false, std::memory_order_relaxed);
  if (--held_ == 0 && idleness_watched_) lock_.set(idleness_);
  return processor;
}

Processor& Dispatcher::take_from(WorkerRecord& worker) noexcept {
  Processor& processor = *std::exchange(worker.processor, nullptr);
  processor.lease.store(worker.lease + 2, std::memory_order_relaxed);
  return vacate(processor);
}

// Fibers may stay in an idle processor's queue, for its next worker or a thief. The caller must then call
// wake().
void Dispatcher::make_idle(Processor& processor) noexcept {
  if (processor.id < procs()) return idle_.add_processor(processor);
  FiberQueue left;
  if (Fiber* next = processor.run_next.exchange(nullptr, std::memory_order_acquire)) left.push(*next);
  while (Fiber* fiber = processor.queue.pop()) left.push(*fiber);
  scheduler_.global_queue().push(left);
  processor.stacks.flush(scheduler_.stacks());
}

}  // namespace weft::detail

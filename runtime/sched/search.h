#pragma once

#include "runtime/sched/scheduler.h"
#include "runtime/sched/worker_record.h"

namespace weft::detail {

/// How a worker finds the next fiber, shares what it cannot run soon, and sleeps when there is none. It
/// corresponds to Go's findRunnable() and runqput(). All of it is runtime code, for the worker's own thread.
class Search {
 public:
  Search(Scheduler& scheduler, WorkerRecord& worker) noexcept : scheduler_(scheduler), worker_(worker) {}

  /// False when the thread should end.
  bool await_processor() noexcept;
  /// Null once the processor has gone to another thread or to the idle list.
  Fiber* find_work() noexcept;
  /// The next fiber that needs no search, or null.
  Fiber* next_local() noexcept;

  void enqueue(Fiber& fiber, Placement placement) noexcept;
  void push_local(Fiber& fiber) noexcept {
    if (!worker_.processor->queue.push(fiber)) [[unlikely]] {
      overflow(fiber);
    }
  }

  /// Updates the processor's clock, and charges the runs since it was last read.
  TimePoint read_clock() noexcept;

 private:
  bool sleep_in_poller() noexcept;
  bool run_maintenance() noexcept;
  bool resume_returning_thread() noexcept;
  Fiber* take_global_for_fairness() noexcept;
  Fiber* take_local() noexcept;
  Fiber* take_awaited_child() noexcept;
  Fiber* take_global_batch() noexcept;
  Fiber* poll_network() noexcept;
  Fiber* steal() noexcept;
  static Fiber* steal_run_next(Processor& victim) noexcept;
  Fiber* start_turn_or_go_idle() noexcept;
  void poll_events(TimePoint now) noexcept;
  template <class Source>
  void gather(TimePoint now, Source source) noexcept;
  void prioritise_new_fiber() noexcept;
  void overflow(Fiber& fiber) noexcept;
  void share_surplus() noexcept;
  void share_lasting_backlog(TimePoint now) noexcept;

  Scheduler& scheduler_;
  WorkerRecord& worker_;
  FiberQueue gathered_;             // What a poll or the timers have woken so far.
  TimePoint gathering_ = kLongAgo;  // When that poll began. kLongAgo outside one.
};

}  // namespace weft::detail

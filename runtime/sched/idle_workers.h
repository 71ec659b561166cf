// Tracks the workers that have no fiber and the processors that have no worker. It corresponds to Go's idle M
// and idle P lists, nmspinning and wakep().
//
// Terms:
//
//   idle processor  A processor that no worker holds. Its run queue may still contain fibers.
//   wake-up         A request that some worker look for new work. At most one is pending. It names no worker
//                   and reserves no processor: the first worker to ask takes it. So no work is stuck behind a
//                   thread that is slow to start, or never starts.
//
// A worker without a fiber is in one of four states:
//
//   unassigned  Awake, without a processor, and about to call Dispatcher::assign().
//   searching   Holds a processor and looks for fibers to steal. Go calls this spinning.
//   polling     Asleep in epoll, without a processor. At most one worker is.
//   spare       Asleep on its own futex, without a processor.
//
//   From          To            When
//   (new thread)  unassigned    the housekeeper has started it, after take_thread_request()
//   unassigned    searching     take_wake_up(), if a processor is available
//   unassigned    polling       try_start_polling()
//   unassigned    spare         add_spare()
//   spare         unassigned    post_wake_up() or stop()
//   spare         (running)     take_spare(), for a fiber that needs a thread of its kind
//   spare         (thread ends) try_retire(), after a long sleep
//   polling       unassigned    stop_polling(), with no work or no processor available
//   polling       (running)     stop_polling(), with both. It first searches if a wake-up was pending
//   (running)     searching     try_start_searching(), when its own queues are empty
//   searching     (running)     stop_searching(), when it has found a fiber
//   searching     unassigned    stop_searching(), when it has found none and gives up its processor
//
// No wake-up is lost. A producer publishes its fiber, fences, and wakes nobody if a worker is searching. A
// worker that stops searching fences and checks the queues again. So one of them sees the other.
// spec/idle.pml checks this.
#pragma once

#include <array>
#include <atomic>
#include <utility>

#include "runtime/base/futex.h"
#include "runtime/poll/poller.h"
#include "runtime/sched/processor.h"
#include "runtime/sched/waking_lock.h"
#include "runtime/sched/worker_list.h"

namespace weft::detail {

/// A part of the Dispatcher. Runtime code.
class IdleWorkers {
 public:
  IdleWorkers(WakingLock& lock, Poller& poller, int max_threads) noexcept
      : lock_(lock), poller_(poller), max_threads_(max_threads) {}

  // --- These need no lock. ---

  int idle_processors() const noexcept { return idle_count_.load(std::memory_order_relaxed); }
  /// The number of searching workers, plus one while a wake-up is pending.
  int searching() const noexcept { return searching_.load(std::memory_order_relaxed); }
  /// False if a worker is searching or a wake-up is pending. Otherwise the caller must call post_wake_up().
  bool try_reserve_wake_up() noexcept;
  /// False if half of the busy processors are already searching: spinning uses up a CPU quota.
  bool try_start_searching(WorkerRecord& worker, int procs) noexcept;
  /// Does nothing if the worker is not searching.
  void stop_searching(WorkerRecord& worker) noexcept;
  bool has_spare(bool has_used_locals) const noexcept { return spare_[has_used_locals].size() > 0; }
  /// Set when the housekeeper should call take_thread_request(), or stop.
  Event& housekeeper_event() noexcept { return housekeeper_; }

  // --- The rest need the dispatcher's lock. ---

  void add_processor(Processor& processor) noexcept;
  /// The most recently added idle processor, or null.
  Processor* take_processor() noexcept;

  /// Wakes a spare worker, or else the polling one. If there is neither, asks for a thread and returns false.
  bool post_wake_up() noexcept;
  /// Makes the worker a searcher if a wake-up is pending or it has itself seen work. False otherwise.
  bool take_wake_up(WorkerRecord& worker, bool work_seen) noexcept;
  bool is_wake_up_pending() const noexcept { return wake_pending_; }
  /// Whether the pending wake-up has waited for a thread for longer than a new thread takes to start.
  bool is_wake_up_overdue(TimePoint now) const noexcept;

  bool is_polling() const noexcept { return polling_; }
  bool try_start_polling() noexcept { return !std::exchange(polling_, true); }
  /// A worker that has been given a processor also takes the pending wake-up, which interrupted its poll.
  void stop_polling(WorkerRecord& worker) noexcept;

  /// The number of spare workers, plus the polling one.
  int sleeping() const noexcept { return spare_[0].size() + spare_[1].size() + (polling_ ? 1 : 0); }
  void add_spare(WorkerRecord& worker) noexcept;
  /// A spare worker of that kind, which the caller must give a processor and wake, or null.
  WorkerRecord* take_spare(bool has_used_locals) noexcept;
  /// Asks for one more thread, unless one is on its way.
  void request_thread() noexcept;
  /// True if the worker is still spare and more than `threads_needed` threads exist. Its thread must then
  /// end.
  bool try_retire(WorkerRecord& worker, int threads_needed) noexcept;
  /// Wakes every sleeping worker and the housekeeper.
  void stop() noexcept;

  int threads() const noexcept { return threads_; }
  /// How often work has had to wait because no thread could be started.
  std::uint64_t thread_waits() const noexcept { return thread_waits_; }
  /// True if the housekeeper should start a thread, which is counted from now on.
  bool take_thread_request() noexcept;
  void thread_failed() noexcept;

 private:
  void remove_spare(WorkerRecord& worker) noexcept;
  void wake_spare(WorkerRecord& worker) noexcept;

  WakingLock& lock_;  // The dispatcher's.
  Poller& poller_;
  const int max_threads_;
  std::atomic<int> idle_count_{0};
  Event housekeeper_;

  alignas(kCacheLine) std::atomic<int> searching_{0};
  List<Processor> idle_;
  std::array<WorkerList, 2> spare_;  // By ThreadMarks::has_used_locals.
  bool wanted_kind_ = false;         // That of the last take_spare().
  TimePoint requested_at_{};
  bool polling_ = false;
  bool wake_pending_ = false;
  TimePoint wake_since_{};  // When the pending wake-up found no thread, or zero.
  int threads_ = 0;
  int thread_requests_ = 0;
  std::uint64_t thread_waits_ = 0;
};

}  // namespace weft::detail

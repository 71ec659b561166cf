#pragma once

#include <atomic>
#include <cstdint>

#include "runtime/sched/block_cache.h"
#include "runtime/sched/scheduler.h"
#include "runtime/sched/search.h"
#include "runtime/sched/worker_record.h"
#include "runtime/stack/execution.h"

namespace weft::detail {

/// A thread that runs fibers while it holds a processor. The object outlives its thread, and is reused.
///
/// A worker is either *in the runtime* or *in user code*. It can lose its processor only in user code, and
/// then it keeps its fiber. Unless a method says otherwise, only the worker's own thread calls it, from
/// inside the runtime.
class Worker {
 public:
  explicit Worker(Scheduler& scheduler) noexcept : scheduler_(scheduler) {}
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  /// Null on a plain thread. A fiber may be on a different worker after any wait.
  [[gnu::always_inline]] static Worker* current() noexcept {
#if defined(__x86_64__)
    // Every call into the runtime starts here. The assembly stops the compiler from caching a thread-local
    // address across a switch.
    Worker* worker = nullptr;
    asm volatile("movq weft_thread@gottpoff(%%rip), %0\n\tmovq %%fs:(%0), %0" : "=r"(worker) : : "memory");
    return worker;
#else
    return look_up_current();
#endif
  }

  Scheduler& scheduler() const noexcept { return scheduler_; }
  Processor* processor() const noexcept { return record_.processor; }
  Fiber* fiber() const noexcept { return record_.fiber; }
  BlockCache& blocks() noexcept { return blocks_; }
  ThreadMarks& marks() noexcept { return record_.marks; }
  Ledger& ledger() noexcept { return record_.ledger; }
  /// For any thread.
  WorkerRecord& record() noexcept { return record_; }
  bool is_in_user_code() const noexcept { return depth_.load(std::memory_order_relaxed) == 0; }
  /// About when this run began. It is cheaper than reading the clock. Also for user code.
  TimePoint recent_time() const noexcept { return processor()->clock.load(std::memory_order_relaxed); }

  // --- The thread's own side (worker.cc) ---

  /// The thread's whole life. Returns when it is retired or the runtime stops.
  void run() noexcept;

  /// The pieces of run(), for a simulation, which chooses the fibers itself.
  void attach() noexcept;
  void detach() noexcept;
  void execute(Fiber& fiber) noexcept;

  void enqueue(Fiber& fiber, Placement placement) noexcept { search_.enqueue(fiber, placement); }

  /// Whether starting a timer interrupts a sleeping poller. A lazy timer does not. It fires when any worker
  /// next polls, when its own processor runs maintenance, or when the monitor finds it overdue.
  enum class Urgency { kPunctual, kLazy };
  void start_timer(Timer& timer, TimePoint due, Urgency urgency = Urgency::kPunctual) noexcept;

  // --- Called by the fiber, which may be on another worker afterwards ---

  /// Suspends the fiber until it is notified.
  void park() noexcept { suspend(Departure::kPark); }
  void yield(bool keeps_thread) noexcept;
  /// Suspends the fiber until the turn is its own. Nothing ends this wait early.
  void wait_without_thread(Turn& turn) noexcept;
  /// Lets a spare worker whose ThreadMarks::has_used_locals differs go on with the fiber and the processor.
  /// If there is none, it only yields.
  void move_to_other_kind() noexcept;

  // --- Losing the processor, and turns (preemption.cc) ---

  void enter_runtime() noexcept {
    const unsigned depth = depth_.load(std::memory_order_relaxed);
    depth_.store(depth + 1, std::memory_order_relaxed);
    if (depth > 0) return;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    std::uint64_t expected = record_.lease | Processor::kInUserCode;
    if (!record_.processor->lease.compare_exchange_strong(expected, record_.lease, std::memory_order_acquire))
        [[unlikely]] {
      regain_processor();
    }
  }

  void leave_runtime() noexcept {
    const unsigned depth = depth_.load(std::memory_order_relaxed) - 1;
    // Releases the processor's state to whoever takes it.
    if (depth == 0)
      record_.processor->lease.store(record_.lease | Processor::kInUserCode, std::memory_order_release);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    depth_.store(depth, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (depth == 0 && interrupted_.load(std::memory_order_relaxed)) [[unlikely]] {
      on_interrupt();
    }
  }

  /// The preemption signal's handler. In the runtime it only leaves a note for leave_runtime().
  void on_interrupt() noexcept;

  /// Whether the monitor has asked for the processor. Also for user code.
  bool is_slice_over() const noexcept {
    return record_.preempt_lease.load(std::memory_order_relaxed) == (record_.lease | Processor::kInUserCode);
  }

  bool is_background() const noexcept { return record_.is_background; }

  /// The fiber has been given a turn, and goes on as a background fiber.
  void begin_turn(bool is_guaranteed) noexcept;
  /// The fiber gives up its processor, and waits for a turn as a background fiber.
  void wait_for_turn() noexcept;
  /// Ends a background turn when the runtime is next left, since the fiber has woken fresh work.
  void end_turn_early() noexcept;
  /// What the fiber does next, such as sending a response, is fresh work.
  void end_turn() noexcept {
    if (!is_background()) return;
    record_.preempt_lease.store(0, std::memory_order_relaxed);
    leave_background();
  }

  /// For user code that is likely to block its thread: gives up the processor as a hand-off would, without
  /// the delay of the monitor's noticing. Like Go's entersyscallblock().
  void hand_off_in_advance(Workload& workload) noexcept;

  /// Like park(), but the fiber keeps this thread, and stays in the background if asked to. Unless it
  /// `must`, it returns false without parking if no other thread is left to run fibers.
  bool park_with_thread(TimePoint deadline, bool stay_background, bool must) noexcept;

  /// For a signal handler on this thread, with its ucontext_t: notes where the fiber is.
  void note_position(const void* context) noexcept;
  /// The same for a crash. The first call's position stays, and the thread is never preempted again.
  void halt_at(const void* context) noexcept;

 private:
  enum class Departure : std::uint8_t { kYield, kMove, kPark, kQueue, kHibernate, kExit };

  /// The exceptions that a thread is handling and throwing, as the Itanium C++ ABI lays them out.
  struct ExceptionState {
    void* caught = nullptr;
    unsigned uncaught = 0;
  };

  static Worker* look_up_current() noexcept;
  [[noreturn]] static void run_fibers(Execution::Arrival arrival) noexcept;
  void suspend(Departure departure) noexcept;
  bool bind_stack(Fiber& fiber) noexcept;
  void unbind_stack(Fiber& fiber) noexcept;
  void begin_run(Fiber& fiber) noexcept;
  Fiber* end_run(Departure departure) noexcept;
  Execution& pass_to(Fiber* next) noexcept;
  void finish_switch() noexcept;
  void pass_to_other_kind(Fiber& fiber) noexcept;

  bool must_stop() noexcept;
  void regain_processor() noexcept;
  void come_back(Dispatcher::Parked how) noexcept;
  void yield_processor() noexcept;
  void join_background() noexcept;
  void leave_background() noexcept;

  Scheduler& scheduler_;
  // Shared with this thread's signal handler.
  std::atomic<unsigned> depth_{1};
  std::atomic<bool> interrupted_{false};
  WorkerRecord record_{scheduler_.books()};
  Search search_{scheduler_, record_};

  Execution execution_;
  Fiber* departed_ = nullptr;  // It has ended its run, and awaits finish_switch().
  Departure departure_ = Departure::kYield;
  Workload* expected_to_block_ = nullptr;  // From hand_off_in_advance(), at the time below.
  TimePoint handed_off_at_{};
  Turn* turn_ = nullptr;  // For Departure::kQueue.
  int* errno_ = nullptr;
  ExceptionState* exceptions_ = nullptr;
  ExceptionState own_exceptions_;  // The thread's, which for a simulation is the caller's.
  Fiber* dead_ = nullptr;          // Runtime code may not free it, so the next fiber to exit does.
  BlockCache blocks_;
};

}  // namespace weft::detail

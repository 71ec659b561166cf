#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include <weft/detail/list.h>

#include "runtime/base/futex.h"
#include "runtime/sched/block_cache.h"
#include "runtime/sched/cpu_meter.h"
#include "runtime/sched/processor.h"
#include "runtime/sched/request_id.h"
#include "runtime/sched/request_timing.h"
#include "runtime/sched/request_usage.h"
#include "runtime/sched/scheduler.h"
#include "runtime/sched/thread_probe.h"
#include "runtime/stack/execution.h"

namespace weft::detail {

/// What the program's code has left on a thread. Only that thread writes it.
struct ThreadMarks {
  /// The pthread locks that its fiber holds.
  unsigned locks_held = 0;
  /// Whether any fiber has changed one of the program's thread_locals here.
  bool has_used_locals = false;
};

/// A thread that runs fibers while it holds a processor. The object outlives its thread, and is reused.
///
/// A worker is either *in the runtime* or *in user code*. It can lose its processor only in user code, and
/// then it keeps its fiber. Unless a method says otherwise, only the worker's own thread calls it, from
/// inside the runtime.
class Worker : public ListNode<Worker> {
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
  Processor* processor() const noexcept { return processor_; }
  Fiber* fiber() const noexcept { return fiber_; }
  BlockCache& blocks() noexcept { return blocks_; }
  /// For any thread.
  ThreadProbe& thread() noexcept { return thread_; }
  CpuMeter& meter() noexcept { return meter_; }
  ThreadMarks& marks() noexcept { return marks_; }
  bool is_in_user_code() const noexcept { return depth_.load(std::memory_order_relaxed) == 0; }

  // --- The thread's own side (worker.cc, search.cc) ---

  /// The thread's whole life. Returns when it is retired or the runtime stops.
  void run() noexcept;

  /// The pieces of run(), for a simulation, which chooses the fibers itself.
  void attach() noexcept;
  void detach() noexcept;
  void execute(Fiber& fiber) noexcept;

  void enqueue(Fiber& fiber, Placement placement) noexcept;

  /// Whether starting a timer interrupts a sleeping poller. A lazy timer does not. It fires when any worker
  /// next polls, when its own processor runs maintenance, or when the monitor finds it overdue.
  enum class Urgency { kPunctual, kLazy };
  void start_timer(Timer& timer, TimePoint due, Urgency urgency = Urgency::kPunctual) noexcept;

  // --- Called by the fiber, which may be on another worker afterwards ---

  /// Suspends the fiber until it is notified.
  void park() noexcept { suspend(Departure::kPark); }
  void yield(bool keeps_thread) noexcept;
  /// Lets a spare worker whose ThreadMarks::has_used_locals differs go on with the fiber and the processor.
  /// If there is none, it only yields.
  void move_to_other_kind() noexcept;

  // --- CPU accounting (accounting.cc) ---

  /// Charges the fiber's time to this account from now on.
  void work_for(CpuAccount& account) noexcept {
    if (const CpuAccount* last = meter_.account(); (last && last != &account) || meter_.is_long())
        [[unlikely]] {
      split_run();
    }
    meter_.set_account(&account);
  }

  /// The fiber now serves this request. Unless `is_costly`, only a sample of requests have their short runs
  /// timed.
  void begin_request(RequestUsage& usage, bool is_costly) noexcept {
    usage_ = &usage;
    if (is_costly || ++requests_ % kRequestsPerSample == 0) time_request();
  }
  /// That of the fiber's request, or null. Also for user code.
  RequestUsage* usage() const noexcept { return usage_; }
  /// Times the request's short runs from now on.
  void time_request() noexcept;
  /// Charges the fiber's request, if it has one, for this run so far.
  void charge_request() noexcept {
    if (usage_ && (usage_->flags.is_timed.load(std::memory_order_relaxed) || meter_.is_long()))
      charge_request_now();
  }
  /// The fiber no longer works for its request. What it does next, such as sending the response, is fresh
  /// work.
  void end_request() noexcept {
    if (background_) [[unlikely]] {
      preempt_lease_.store(0, std::memory_order_relaxed);
      charge_request();
      leave_background();
    }
    charge_request();
    if (scheduler_.tracer().is_on() && usage_) [[unlikely]] {
      ended_request_ = *usage_->id;
    }
    usage_ = nullptr;
  }
  /// The fiber has been woken for a turn, and goes on as a background fiber.
  void begin_turn(bool is_guaranteed) noexcept;
  /// The fiber gives up its processor, and waits for a turn as a background fiber.
  void wait_for_turn() noexcept;
  /// For a signal handler on this thread, with its ucontext_t: notes where the fiber is.
  void note_position(const void* context) noexcept;
  /// The same for a crash. The first call's position stays, and the thread is never preempted again.
  void halt_at(const void* context) noexcept;

  // --- The phases of the fiber's request (phases.cc) ---

  struct WaitStart {
    Phase phase = Phase::kOther;
    /// How long the request had spent in that phase.
    Duration total{};
  };
  WaitStart begin_timed_wait(RequestTiming& timing, WaitKind kind) noexcept;
  /// Call it on the worker that the fiber has after the wait.
  void end_timed_wait(RequestTiming& timing, WaitStart start, std::source_location where) noexcept;

  // --- Losing the processor (preemption.cc) ---

  void enter_runtime() noexcept {
    const unsigned depth = depth_.load(std::memory_order_relaxed);
    depth_.store(depth + 1, std::memory_order_relaxed);
    if (depth > 0) return;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    std::uint64_t expected = lease_ | Processor::kInUserCode;
    if (!processor_->lease.compare_exchange_strong(expected, lease_, std::memory_order_acquire))
        [[unlikely]] {
      regain_processor();
    }
  }

  void leave_runtime() noexcept {
    const unsigned depth = depth_.load(std::memory_order_relaxed) - 1;
    // Releases the processor's state to whoever takes it.
    if (depth == 0) processor_->lease.store(lease_ | Processor::kInUserCode, std::memory_order_release);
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
    return preempt_lease_.load(std::memory_order_relaxed) == (lease_ | Processor::kInUserCode);
  }

  /// About when this run began. It is cheaper than reading the clock. Also for user code.
  TimePoint recent_time() const noexcept { return processor_->clock.load(std::memory_order_relaxed); }

  bool is_background() const noexcept { return background_; }

  /// Ends a background turn when the runtime is next left, since the fiber has woken fresh work.
  void end_turn_early() noexcept;

  /// Like park(), but the fiber keeps this thread, and stays in the background if asked to. Unless it
  /// `must`, it returns false without parking if no other thread is left to run fibers.
  bool park_with_thread(TimePoint deadline, bool stay_background, bool must) noexcept;

 private:
  friend class Dispatcher;
  friend class IdleWorkers;

  static constexpr std::uint32_t kRequestsPerSample = 8;

  enum class Departure : std::uint8_t { kYield, kMove, kPark, kHibernate, kExit };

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
  void end_run_slow_path() noexcept;
  Execution& pass_to(Fiber* next) noexcept;
  void finish_switch() noexcept;

  bool await_processor() noexcept;
  bool sleep_in_poller() noexcept;
  Fiber* find_work() noexcept;
  bool run_maintenance() noexcept;
  TimePoint read_clock() noexcept;
  bool resume_returning_thread() noexcept;
  Fiber* next_local() noexcept;
  Fiber* take_global_for_fairness() noexcept;
  Fiber* take_local() noexcept;
  Fiber* take_awaited_child() noexcept;
  Fiber* take_global_batch() noexcept;
  Fiber* poll_network() noexcept;
  Fiber* steal() noexcept;
  Fiber* steal_run_next(Processor& victim) noexcept;
  Fiber* start_turn_or_go_idle() noexcept;
  bool sees_work() const noexcept;
  void poll_events(TimePoint now) noexcept;
  template <class Source>
  void gather(TimePoint now, Source source) noexcept;
  void prioritise_new_fiber() noexcept;
  void push_local(Fiber& fiber) noexcept {
    if (!processor_->queue.push(fiber)) [[unlikely]] {
      overflow(fiber);
    }
  }
  void overflow(Fiber& fiber) noexcept;
  void share_surplus() noexcept;
  void share_lasting_backlog(TimePoint now) noexcept;

  void split_run() noexcept;
  void charge_request_now() noexcept;
  void begin_long_run(Processor& processor, bool has_blocked) noexcept;
  /// Fills in `entry_`, before the worker parks with its fiber.
  void prepare_entry() noexcept;
  /// Called by the thread that takes the processor from the fiber. `kind` is the reason, if the loss counts
  /// as a preemption or a hand-off.
  void note_loss(Processor& processor, std::optional<TraceEvent::Kind> kind) noexcept;
  /// If a trace is being recorded, adds an event of this worker's fiber that ends now.
  void trace(const Processor& processor, TraceEvent event) noexcept {
    if (scheduler_.tracer().is_on()) [[unlikely]] {
      add_to_trace(processor, event);
    }
  }
  void add_to_trace(const Processor& processor, TraceEvent event) noexcept;

  void enter_phase(RequestTiming& timing, Phase phase) noexcept;
  /// The worker starts, and stops, waiting for a processor with its fiber.
  void note_parked(bool is_in_background) noexcept;
  void note_resumed() noexcept;
  /// Called by the thread that takes the processor from the blocked fiber.
  void note_blocked(bool is_on_mutex) noexcept;

  /// For whoever starts the worker's turn. Has the thread interrupted at the tick at which the pacer wants it
  /// to end.
  void watch_quota(TimePoint now) noexcept;
  bool must_stop() noexcept;
  void regain_processor() noexcept;
  void yield_processor() noexcept;
  void join_background() noexcept;
  void leave_background() noexcept;

  Scheduler& scheduler_;
  Processor* processor_ = nullptr;  // In user code it may have been taken; `lease_` tells.
  std::uint64_t lease_ = 0;
  Fiber* fiber_ = nullptr;
  Execution execution_;
  Fiber* departed_ = nullptr;  // It has ended its run, and awaits finish_switch().
  Departure departure_ = Departure::kYield;
  bool searching_ = false;   // It is one of the dispatcher's searchers.
  bool work_seen_ = false;   // It saw runnable fibers after it gave up its processor.
  bool background_ = false;  // Its fiber has used up a slice since it last waited.
  int* errno_ = nullptr;
  ExceptionState* exceptions_ = nullptr;
  ExceptionState own_exceptions_;  // The thread's, which for a simulation is the caller's.
  Fiber* dead_ = nullptr;          // Runtime code may not free it, so the next fiber to exit does.
  BlockCache blocks_;
  ThreadMarks marks_;

  FiberQueue gathered_;             // What a poll or the timers have woken so far.
  TimePoint gathering_ = kLongAgo;  // When that poll began. kLongAgo outside one.

  // Whoever may use the worker's processor may use these.
  RequestUsage* usage_ = nullptr;
  std::uint32_t requests_ = 0;
  TimePoint timed_until_{};    // A short run has been charged to its request up to this time.
  Duration uncharged_time_{};  // The part of a long run that came before it was long.
  Duration charged_cpu_{};     // How much of a long run has been charged.
  Duration paced_when_parked_{};
  std::optional<RequestId> ended_request_;  // For the trace of a run that has outlasted its request.

  // Shared with this thread's signal handler.
  std::atomic<unsigned> depth_{1};
  std::atomic<bool> interrupted_{false};

  std::atomic<std::uint64_t> preempt_lease_{0};
  ThreadProbe thread_;
  CpuMeter meter_{thread_};
  Event unparked_;

  // Under the dispatcher's lock.
  WorkerState state_ = WorkerState::kActive;
  bool parked_in_signal_ = false;
  bool blocked_on_lock_ = false;
  QueueEntry entry_;
  SchedulingGroup* blocked_group_ = nullptr;
  RouteLoad* blocked_route_ = nullptr;
  TimePoint queued_at_{};
  TimePoint preempt_pending_since_{};
  std::optional<Duration> cpu_when_overdue_;
  Duration cpu_at_loss_{};
};

}  // namespace weft::detail

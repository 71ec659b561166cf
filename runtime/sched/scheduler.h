// The scheduler, in Go's terms:
//
//   Fiber      (G)  a task
//   Worker     (M)  a thread
//   Processor  (P)  the right to run fibers, with its run queue, timers and stack cache
//
// A worker that holds a processor finds fibers and runs them (search.h, worker.h). The Dispatcher pairs
// workers with processors. The Monitor takes a processor from a fiber that blocks or computes, and the fiber
// stays on its thread (preemption.cc): switching fibers in a signal handler would break malloc, std::mutex
// and thread_local. docs/scheduler.md has the guarantees.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <ranges>
#include <source_location>
#include <span>
#include <string>

#include <weft/runtime.h>

#include "runtime/account/call_clocks.h"
#include "runtime/account/call_stack.h"
#include "runtime/account/tenant_table.h"
#include "runtime/account/tracer.h"
#include "runtime/policy/pacer.h"
#include "runtime/poll/poller.h"
#include "runtime/sched/blocking_executor.h"
#include "runtime/sched/dispatcher.h"
#include "runtime/sched/global_queue.h"
#include "runtime/sched/memory_gate.h"
#include "runtime/sched/processor.h"
#include "runtime/sched/thread_locals.h"
#include "runtime/stack/stack_pool.h"

namespace weft::detail {

/// The jobs that wait to start, which are in no run queue. Any thread may read and write it.
struct AdmissionCounts {
  std::atomic<int> waiting{0};
  /// Each wait that has ended, whether or not the job then started.
  Histogram<kLatencyBounds> waits;
};

enum class Placement {
  kNext,  ///< In the run-next slot, so that it finds its waker's data in the cache.
  kLast,
};

/// What the workers of one runtime share. It has no threads of its own.
class Scheduler {
 public:
  enum class Mode { kThreads, kSimulated };

  /// It has no processor until resize().
  explicit Scheduler(const RuntimeOptions& options, Mode mode = Mode::kThreads);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler();

  /// Sets the number of processors. It allocates, and takes one caller at a time.
  void resize(int procs);
  int procs() const noexcept { return dispatcher_.procs(); }

  /// Every processor ever created. A retired one runs nothing, but other workers still fire its timers.
  auto processors() const noexcept {
    return std::span{processors_.data(), made_.load(std::memory_order_acquire)} |
           std::views::transform([](const auto& processor) -> Processor& { return *processor; });
  }

  // These are runtime code, for any thread.
  void ready(Fiber& fiber, Placement placement) noexcept;
  void inject(FiberQueue& fibers) noexcept;
  /// Counts a new fiber and returns its id.
  std::uint64_t admit_fiber() noexcept;
  void count(Count what, std::uint64_t amount = 1) noexcept;
  void fire_timers(TimePoint now) noexcept;
  TimePoint next_timer() const noexcept;
  /// Whether a worker without a processor would find a fiber to run.
  bool has_stealable_work() const noexcept;

  std::uint64_t total(Count what) noexcept;
  /// May overestimate, but never underestimates.
  std::uint64_t live_fibers() noexcept;

  const RuntimeOptions& options() const noexcept { return options_; }
  bool is_simulated() const noexcept { return mode_ == Mode::kSimulated; }
  GlobalQueue& global_queue() noexcept { return global_queue_; }
  Dispatcher& dispatcher() noexcept { return dispatcher_; }
  Poller& poller() noexcept { return poller_; }
  TenantTable& tenants() noexcept { return tenants_; }
  Pacer& pacer() noexcept { return pacer_; }
  AdmissionCounts& admission_counts() noexcept { return admission_counts_; }
  CallClocks& call_clocks() noexcept { return call_clocks_; }
  Tracer& tracer() noexcept { return tracer_; }
  Ledger::Books books() noexcept { return {pacer_, tracer_, tenants_.outside_jobs()}; }
  MemoryPressure& memory() noexcept { return memory_; }
  MemoryGate& memory_gate() noexcept { return memory_gate_; }
  StackPool& stacks() noexcept { return stacks_; }
  const ThreadLocals& thread_locals() const noexcept { return thread_locals_; }

  /// Set by RuntimeState before any fiber starts, and valid while any fiber lives. Null in a simulation.
  BlockingExecutor* blocking_executor = nullptr;
  /// The same, for getaddrinfo.
  BlockingExecutor* resolver_executor = nullptr;

  /// Names the program's own line that led to a wait. It is set like the executors, and may allocate.
  std::string (*place_of_wait)(std::source_location site, const CallStack& stack) = nullptr;

  /// In a simulation, the first exception that nobody was there to catch.
  std::exception_ptr unhandled;

 private:
  /// The caller's processor, if it holds one of ours.
  Processor* local_processor() const noexcept;
  void trace_wake(const Fiber& fiber) noexcept;

  const RuntimeOptions options_;
  const Mode mode_;
  const ThreadLocals thread_locals_;
  std::atomic<std::size_t> made_{0};
  std::array<std::unique_ptr<Processor>, kMaxProcessors> processors_;

  alignas(kCacheLine) GlobalQueue global_queue_;
  alignas(kCacheLine) StackPool stacks_;
  alignas(kCacheLine) Poller poller_;
  alignas(kCacheLine) Pacer pacer_;
  alignas(kCacheLine) Tracer tracer_;
  alignas(kCacheLine) TenantTable tenants_;
  alignas(kCacheLine) Dispatcher dispatcher_;
  alignas(kCacheLine) AdmissionCounts admission_counts_;
  CallClocks call_clocks_;
  MemoryPressure memory_;
  alignas(kCacheLine) MemoryGate memory_gate_{memory_};
  alignas(kCacheLine) Counts outside_counts_;  // For threads without a processor.
  std::atomic<std::uint64_t> last_id_{0};
  std::atomic<int> foreign_wakers_{0};  // Threads without a processor that are in ready().
};

}  // namespace weft::detail

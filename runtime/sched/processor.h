#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include <weft/context.h>
#include <weft/detail/list.h>
#include <weft/runtime.h>

#include "runtime/base/counter.h"
#include "runtime/poll/timer_queue.h"
#include "runtime/sched/fiber.h"
#include "runtime/sched/run_queue.h"
#include "runtime/stack/stack_pool.h"

namespace weft::detail {

inline constexpr std::size_t kCacheLine = 64;

inline constexpr auto kLatencyBounds =
    std::to_array<Duration>({1us, 2500ns, 5us,  10us, 25us,  50us,  100us, 250us, 500us,  1ms, 2500us,
                             5ms, 10ms,   25ms, 50ms, 100ms, 250ms, 500ms, 1s,    2500ms, 10s, 60s});

/// Counters on the hot path. Each processor has its own set.
enum class Count : std::uint8_t {
  kSwitches,
  kSteals,
  kSpawned,
  kStarted,
  kExited,
  kHibernated,
  kAwoken,
  kPollEvents,
  kFailedJobs,
  kCancellations,  // Starts a range with one counter for each Cause.
};

inline constexpr std::size_t kCauses = static_cast<std::size_t>(Cause::kOverloaded);

constexpr Count cancellations(Cause cause) noexcept {
  return static_cast<Count>(static_cast<int>(Count::kCancellations) + static_cast<int>(cause) - 1);
}

class Counts {
 public:
  Counter& operator[](Count count) noexcept { return counters_[static_cast<std::size_t>(count)]; }

 private:
  std::array<Counter, static_cast<std::size_t>(Count::kCancellations) + kCauses> counters_;
};

/// On what terms a worker holds a processor.
enum class ProcessorGrant : std::uint8_t {
  kFresh,
  kBackground,  ///< An ordinary background turn, which ends when fresh work arrives.
  kGuaranteed,  ///< A guaranteed background turn, which lasts a slice although fresh work waits.
};

/// The right to run fibers, with the queues and caches that go with it.
struct alignas(kCacheLine) Processor : ProcessorClock, ListNode<Processor> {
  /// In `lease`, set while the holder is in user code.
  static constexpr std::uint64_t kInUserCode = 1;

  explicit Processor(int number) noexcept : ProcessorClock{number} {}

  std::uint32_t runnable() const noexcept {
    return queue.size() + (run_next.load(std::memory_order_relaxed) ? 1 : 0);
  }

  /// Who may use the processor. Each run of a fiber has an even number of its own, N.
  ///
  ///   N   -> N+1   the worker goes into user code
  ///   N+1 -> N     it comes back, by compare-and-swap
  ///   N+1 -> N+2   another thread takes the processor instead, by compare-and-swap
  ///
  /// Numbers only grow, so a worker that has lost it always finds out. spec/lease.pml checks this.
  std::atomic<std::uint64_t> lease{0};

  /// The holder is running a fiber, not searching for one. It writes this, and the monitor reads it.
  std::atomic<bool> running{false};

  // Written under the dispatcher's lock.
  std::atomic<WorkerRecord*> holder{nullptr};
  std::atomic<ProcessorGrant> grant{ProcessorGrant::kFresh};
  TimePoint granted_at{};
  std::atomic<TimePoint> held_since{kNever};
  Counter held;  // The nanoseconds for which its earlier holders had it.

  // Only the holder touches these.
  std::uint32_t ticks = 0;
  std::uint32_t ticks_at_clock = 0;
  std::uint32_t next_maintenance = 0;  // The tick at which run_maintenance() is due.
  std::uint32_t readied = 0;           // Fibers queued since the last latency sample.
  std::uint32_t inherited = 0;         // Fibers in a row that came from `run_next`.
  bool resumed_last = false;           // The last choice was a returning thread, so a fiber is next.
  bool follows_handoff = false;        // Its last fiber blocked.
  bool follows_join = false;           // Its last fiber waits for children, or was such a child.
  bool took_global = false;            // The last fiber came from the global queue.
  TimePoint backlog_since = kNever;    // About when the queues were last empty.
  TimePoint backlog_shared_at{};
  Duration mean_run = kSlice;  // A moving average of the length of a run.
  std::uint64_t next_id = 0;
  std::uint64_t last_id = 0;
  StackCache stacks;
  Counts counts;
  Histogram<kLatencyBounds> latency;

  // Shared with thieves.
  alignas(kCacheLine) std::atomic<Fiber*> run_next{nullptr};
  RunQueue<Fiber, 256> queue;
  TimerQueue timers;
};

}  // namespace weft::detail

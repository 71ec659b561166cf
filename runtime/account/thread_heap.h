#pragma once

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <ctime>
#include <optional>
#include <utility>

#include <weft/detail/list.h>

#include "runtime/account/holding.h"
#include "runtime/account/memory_pressure.h"
#include "runtime/base/allocator.h"

namespace weft::detail {

/// Turns the allocator's counters of one thread into charges to the jobs that it runs, and reports to the
/// MemoryPressure. Only that thread calls it, unless a method says otherwise.
class ThreadHeap : public ListNode<ThreadHeap> {
 public:
  /// It is then weft_thread.heap, until detach().
  void attach(MemoryPressure& pressure) noexcept;
  void detach() noexcept;
  MemoryPressure& pressure() const noexcept { return *pressure_; }

  /// Charges what the thread has allocated since the last charge to `holding`, which may be null.
  void end_run(Holding* holding) noexcept {
    if (counters_.allocated() + counters_.freed() != total_at_run_start_) [[unlikely]] {
      charge_run(holding);
    }
  }
  /// The same, but the run goes on. It may be called in a signal handler.
  void charge_so_far(Holding* holding) noexcept;

  /// The thread has made a fiber, whose stack does not exist yet.
  void note_spawn() noexcept {
    if (++spawned_ % kSpawnsPerReport == 0) pressure_->note_spawned(kSpawnsPerReport * kStackBytes);
  }
  /// Until the next call or the end of the run, the thread may be writing to a new block of this size.
  void set_unfilled(Bytes size) noexcept {
    if (size != unfilled_) pressure_->unfilled.fetch_add(size - std::exchange(unfilled_, size), kRelaxed);
  }

  /// Sets a timer that sends this thread the preemption signal with this value. This function and the next
  /// are for its signal handler.
  void signal_after(Duration delay, int value) noexcept;
  /// Whether the thread has blocked since signal_after().
  bool has_blocked() const noexcept;

  // --- For any thread, while this one is attached ---

  /// What the present run has allocated and not freed.
  Bytes growth_of_run() const noexcept { return counters_.net() - net_at_run_start_.load(kRelaxed); }
  /// Whether that is much of what is left.
  bool has_taken_much() const noexcept {
    return growth_of_run() >= std::max(pressure_->headroom() / 4, pressure_->margin() / 16);
  }
  /// What the MemoryPressure has not been told of yet. It then counts as told.
  Bytes take_unreported() noexcept {
    const Bytes net = counters_.net();
    return net - net_reported_.exchange(net, kRelaxed);
  }
  /// Whether a signal is on its way.
  std::atomic<bool> is_watched{false};
  pthread_t thread() const noexcept { return thread_; }
  /// Whether the thread has used the CPU since the last call. For the watcher, as is the next.
  bool has_computed() noexcept;
  bool is_in_long_run = false;

 private:
  static constexpr unsigned kSpawnsPerReport = 16;

  void charge_run(Holding* holding) noexcept;
  void charge(Holding* holding, Bytes net, Bytes highest) noexcept;

  allocator::Counters counters_;
  Bytes total_at_run_start_ = 0;
  Bytes allocated_at_run_start_ = 0;
  std::atomic<Bytes> net_at_run_start_{0};
  Bytes net_charged_ = 0;
  std::atomic<Bytes> net_reported_{0};
  Bytes net_at_peak_reset_ = 0;
  Bytes highest_since_peak_reset_ = 0;
  std::atomic<bool> is_charging_{false};  // Against this thread's signal handlers.
  unsigned spawned_ = 0;
  Bytes unfilled_ = 0;
  MemoryPressure* pressure_ = nullptr;
  pthread_t thread_{};
  Duration cpu_seen_{};
  std::optional<timer_t> timer_;
  long slept_before_ = 0;
};

}  // namespace weft::detail

#pragma once

#include <atomic>

#include <weft/detail/lock.h>

#include "runtime/account/memory_pressure.h"
#include "runtime/sched/waiter.h"

namespace weft::detail {

/// The MemoryQueue of one scheduler, with the fibers that wait in it. All of it is runtime code.
class MemoryGate {
 public:
  /// A pause may come inside another wait, whose hand-over must stay as it is. So the fiber is only notified.
  struct Place : Pause {
    bool is_decided() const noexcept { return verdict.load(std::memory_order_acquire) != Verdict::kWait; }

    Waiter* waiter = nullptr;
    std::atomic<Verdict> verdict{Verdict::kWait};
  };

  explicit MemoryGate(const MemoryPressure& pressure) noexcept : pressure_(pressure) {}

  int paused() const noexcept { return paused_.load(kRelaxed); }
  bool has_paused() const noexcept { return paused() > 0; }

  /// The verdict may come at once. The caller must leave() afterwards, whether it has come or not.
  void join(Place& place) noexcept;
  void leave(Place& place) noexcept;
  // As MemoryQueue's. They also resume others, if those now fit.
  void note_growth(Promise& promise, Bytes growth) noexcept;
  void end_promise(Promise& promise) noexcept;
  void note_outcome(SchedulingGroup& group, bool was_cut_short) noexcept;
  /// Applies the rules that depend on time, or on how much is free.
  void review() noexcept;

 private:
  void decide(TimePoint now) noexcept;

  const MemoryPressure& pressure_;
  std::atomic<int> paused_{0};
  Lock lock_;
  MemoryQueue queue_;
};

}  // namespace weft::detail

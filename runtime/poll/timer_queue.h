#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include <weft/detail/list.h>
#include <weft/detail/lock.h>

#include "runtime/base/clock.h"

namespace weft::detail {

class TimerQueue;

/// A callback that runs at a set time. Its owner must disarm it before destroying it.
class Timer : public ListNode<Timer> {
 public:
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;

  /// Afterwards fire() is not running and will not run.
  void disarm() noexcept;

 protected:
  Timer() noexcept = default;
  virtual ~Timer() = default;

  /// When it will fire, or kNever. For its owner.
  TimePoint armed_for() const noexcept {
    return queue_.load(std::memory_order_relaxed) ? due_.load(std::memory_order_relaxed) : kNever;
  }
  /// For a fire() that returns kNever: makes armed_for() say so already.
  void mark_expired() noexcept { due_.store(kNever, std::memory_order_relaxed); }

 private:
  friend TimerQueue;

  /// Runs as runtime code, on any thread, with the queue locked. Returns when to fire again, or kNever.
  virtual TimePoint fire(TimePoint now) noexcept = 0;

  std::atomic<TimePoint> due_{};
  std::atomic<TimerQueue*> queue_{nullptr};
};

/// One processor's timers: a radix heap, which is a timing wheel whose slots know their earliest time.
///
/// A timer sits at the level of the highest base-64 digit in which its time differs from `base_`, in the slot
/// of that digit. Emptying the first slot moves `base_` up to that slot's time and its timers to lower
/// levels. So adding and cancelling are O(1), times are exact, and nothing allocates. Any thread may call
/// anything, from inside a RuntimeSection.
class TimerQueue {
 public:
  /// The timer must be in no queue. True if it is now the earliest.
  bool add(Timer& timer, TimePoint due) noexcept;

  /// Fires the timers that are due, up to a bound that keeps the lock's holder from stalling.
  void fire_due(TimePoint now) noexcept;

  /// No timer is due before this. A cancelled one may leave it too early.
  TimePoint next_due() const noexcept { return next_due_.load(); }
  std::size_t size() const noexcept { return size_.load(std::memory_order_relaxed); }

 private:
  friend Timer;

  static constexpr unsigned kDigitBits = 6;
  static constexpr unsigned kSlots = 1U << kDigitBits;
  static constexpr unsigned kLevels = 11;

  struct Slot {
    List<Timer> timers;
    TimePoint earliest{};
  };
  struct Position {
    unsigned level;
    unsigned digit;
  };

  Position position_of(TimePoint due) const noexcept;
  Slot& slot_at(Position at) noexcept { return slots_[at.level][at.digit]; }
  Position first_occupied() const noexcept;
  void place(Timer& timer, TimePoint due) noexcept;
  void unplace(Timer& timer) noexcept;
  void forget(Timer& timer) noexcept;
  void spread(Position at) noexcept;

  Lock lock_;
  std::atomic<TimePoint> next_due_{kNever};
  std::atomic<std::size_t> size_{0};
  TimePoint base_{};  // No timer is earlier.
  std::array<std::uint64_t, kLevels> occupied_{};
  std::array<std::array<Slot, kSlots>, kLevels> slots_{};
};

}  // namespace weft::detail

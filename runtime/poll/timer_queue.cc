#include "runtime/poll/timer_queue.h"

#include <algorithm>
#include <bit>
#include <mutex>
#include <utility>

#include "runtime/base/section.h"

namespace weft::detail {
namespace {

constexpr int kMaxFiredAtOnce = 1024;

std::uint64_t bits_of(TimePoint time) noexcept { return time.time_since_epoch().count(); }

}  // namespace

void Timer::disarm() noexcept {
  // The load pairs with forget(), which follows fire(). While this waits for one queue's lock, the timer may
  // fire and be added to another.
  while (TimerQueue* queue = queue_.load(std::memory_order_acquire)) {
    const Critical critical{queue->lock_};
    if (queue_.load(std::memory_order_relaxed) != queue) continue;
    queue->unplace(*this);
    return queue->forget(*this);
  }
}

bool TimerQueue::add(Timer& timer, TimePoint due) noexcept {
  const std::scoped_lock guard{lock_};
  place(timer, due);
  timer.queue_.store(this, std::memory_order_relaxed);
  size_.store(size() + 1, std::memory_order_relaxed);
  if (due >= next_due_.load(std::memory_order_relaxed)) return false;
  next_due_.store(due);  // Sequentially consistent, against a poller that is about to sleep.
  return true;
}

void TimerQueue::fire_due(TimePoint now) noexcept {
  if (next_due() > now) return;
  const std::scoped_lock guard{lock_};
  TimePoint next = kNever;
  for (int fired = 0; size() > 0;) {
    const Position first = first_occupied();
    Slot& slot = slot_at(first);
    if (slot.earliest > now || fired == kMaxFiredAtOnce) {
      next = slot.earliest;
      break;
    }
    if (first.level > 0) {
      spread(first);
      continue;
    }
    Timer& timer = *slot.timers.front();
    unplace(timer);
    ++fired;
    if (const TimePoint again = timer.fire(now); again != kNever) {
      place(timer, again);
    } else {
      forget(timer);
    }
  }
  next_due_.store(next);
}

TimerQueue::Position TimerQueue::position_of(TimePoint due) const noexcept {
  const auto level =
      static_cast<unsigned>(std::bit_width((bits_of(due) ^ bits_of(base_)) | 1) - 1) / kDigitBits;
  return {level, static_cast<unsigned>(bits_of(due) >> (level * kDigitBits)) % kSlots};
}

TimerQueue::Position TimerQueue::first_occupied() const noexcept {
  unsigned level = 0;
  while (occupied_[level] == 0) ++level;
  return {level, static_cast<unsigned>(std::countr_zero(occupied_[level]))};
}

void TimerQueue::place(Timer& timer, TimePoint due) noexcept {
  due = std::max(due, base_);
  timer.due_.store(due, std::memory_order_relaxed);
  const Position at = position_of(due);
  Slot& slot = slot_at(at);
  slot.earliest = slot.timers.empty() ? due : std::min(slot.earliest, due);
  slot.timers.push_back(timer);
  occupied_[at.level] |= std::uint64_t{1} << at.digit;
}

void TimerQueue::unplace(Timer& timer) noexcept {
  const Position at = position_of(timer.due_);
  Slot& slot = slot_at(at);
  slot.timers.remove(timer);
  if (slot.timers.empty()) occupied_[at.level] &= ~(std::uint64_t{1} << at.digit);
}

// This is the queue's last access to the timer: the owner may destroy it as soon as it sees the store.
void TimerQueue::forget(Timer& timer) noexcept {
  size_.store(size() - 1, std::memory_order_relaxed);
  timer.queue_.store(nullptr, std::memory_order_release);
}

void TimerQueue::spread(Position at) noexcept {
  Slot slot = std::exchange(slot_at(at), {});
  occupied_[at.level] &= ~(std::uint64_t{1} << at.digit);
  base_ = slot.earliest;
  while (Timer* timer = slot.timers.pop_front()) place(*timer, timer->due_);
}

}  // namespace weft::detail

#include "runtime/sched/memory_gate.h"

#include <mutex>

namespace weft::detail {

void MemoryGate::join(Place& place) noexcept {
  const std::scoped_lock guard{lock_};
  const TimePoint time = now();
  queue_.add(place, time);
  ++paused_;
  decide(time);
}

// The lock also keeps the waiter from going while it is being notified.
void MemoryGate::leave(Place& place) noexcept {
  const std::scoped_lock guard{lock_};
  if (place.is_decided()) return;
  queue_.remove(place);
  --paused_;
}

void MemoryGate::note_growth(Promise& promise, Bytes growth) noexcept {
  const std::scoped_lock guard{lock_};
  const TimePoint time = now();
  queue_.note_growth(promise, growth, time);
  decide(time);
}

void MemoryGate::end_promise(Promise& promise) noexcept {
  const std::scoped_lock guard{lock_};
  queue_.end_promise(promise);
  decide(now());
}

void MemoryGate::note_outcome(SchedulingGroup& group, bool was_cut_short) noexcept {
  const std::scoped_lock guard{lock_};
  const TimePoint time = now();
  MemoryQueue::note_outcome(group, was_cut_short, time);
  decide(time);
}

void MemoryGate::review() noexcept {
  const std::scoped_lock guard{lock_};
  const TimePoint time = now();
  queue_.expire_promises(time);
  decide(time);
}

void MemoryGate::decide(TimePoint now) noexcept {
  for (MemoryQueue::Decision next; (next = queue_.decide(pressure_.room_for_jobs(), now)).pause;) {
    auto& place = static_cast<Place&>(*next.pause);
    place.verdict.store(next.verdict, std::memory_order_release);
    place.waiter->notify();
    --paused_;
  }
}

}  // namespace weft::detail

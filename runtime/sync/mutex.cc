// A running fiber may take a free Mutex ahead of one that was woken for it, which avoids a convoy. A waiter
// that has lost that race once is handed the lock the next time, which avoids starvation.
#include <weft/sync.h>

#include "runtime/base/fatal.h"
#include "runtime/context/queued_wait.h"
#include "runtime/sched/worker.h"
#include "runtime/sync/lock_graph.h"

namespace weft {

using detail::is_background;
using detail::QueuedWait;
using detail::Waiter;

namespace {

constexpr std::uintptr_t kHasWaiters = detail::LockGraphEdge::kFlagBit;
constexpr int kSpins = 20;

// A QueuedWait's note.
enum WaiterKind : std::ptrdiff_t { kFirstTry, kPassedOver, kBackground };

std::uintptr_t token_of(const Waiter& waiter) noexcept { return reinterpret_cast<std::uintptr_t>(&waiter); }

}  // namespace

void Mutex::lock(std::source_location where) {
  Waiter& self = Waiter::current();
  detail::checkpoint(self);
  std::uintptr_t free = 0;
  if (!state_.compare_exchange_strong(free, token_of(self), std::memory_order_acq_rel))
    lock_contended(self, where);
  ++self.mutexes_held;
}

bool Mutex::try_lock() noexcept {
  Waiter& self = Waiter::current();
  if (!try_take(self)) return false;
  ++self.mutexes_held;
  return true;
}

bool Mutex::try_take(const Waiter& self) noexcept {
  std::uintptr_t state = state_.load(std::memory_order_relaxed);
  while ((state & ~kHasWaiters) == 0) {
    if (state_.compare_exchange_weak(state, state | token_of(self), std::memory_order_acq_rel)) return true;
  }
  return false;
}

[[gnu::noinline]] void Mutex::lock_contended(Waiter& self, std::source_location where) {
  for (int spin = 0; spin < kSpins; ++spin) {
    if (try_take(self)) return;
    detail::cpu_relax();
  }
  const detail::LockGraphEdge edge{self, state_, where};
  for (WaiterKind standing = kFirstTry;; standing = kPassedOver) {
    QueuedWait place{.note = standing};
    if (take_or_queue(place, self)) return;
    detail::Wait wait{self, detail::WaitKind::kMutex, where, detail::Interruptible::kNo};
    place.await(queue_, wait);
    if ((state_.load(std::memory_order_acquire) & ~kHasWaiters) == token_of(self)) return;
  }
}

bool Mutex::take_or_queue(QueuedWait& place, Waiter& self) noexcept {
  const detail::Critical critical{queue_.lock};
  std::uintptr_t state = 0;
  do {
    if (try_take(self)) return true;
    state = state_.load(std::memory_order_relaxed);
  } while ((state & ~kHasWaiters) == 0 ||
           !state_.compare_exchange_weak(state, state | kHasWaiters, std::memory_order_acq_rel));

  if (is_background()) place.note = kBackground;
  place.open(self);
  place.note == kPassedOver ? queue_.waits.push_front(place) : queue_.waits.push_back(place);

  // The owner cannot unlock without the queue's lock, so it is still alive.
  detail::Fiber* owner = reinterpret_cast<Waiter*>(state & ~kHasWaiters)->fiber();
  if (owner && place.note != kBackground) owner->scheduler().dispatcher().boost(*owner);
  return false;
}

void Mutex::unlock() noexcept {
  Waiter& self = Waiter::current();
  --self.mutexes_held;
  std::uintptr_t mine = token_of(self);
  if (!state_.compare_exchange_strong(mine, 0, std::memory_order_release)) unlock_contended(self);
}

[[gnu::noinline]] void Mutex::unlock_contended(Waiter& self) noexcept {
  if ((state_.load(std::memory_order_relaxed) & ~kHasWaiters) != token_of(self)) {
    detail::fatal(
        "a weft::Mutex was unlocked by a fiber that does not hold it. To pass a turn on, use a Semaphore.");
  }
  const detail::Critical critical{queue_.lock};
  if (detail::Fiber* fiber = self.fiber()) fiber->boosted.store(false, std::memory_order_relaxed);

  // A background waiter may not run for a while, so it must not keep a fresh one waiting behind it.
  const QueuedWait* next = claim_first(queue_);
  for (; next && next->note == kBackground; next = claim_first(queue_)) next->waiter->wake();

  const std::uintptr_t owner = next && next->note == kPassedOver ? token_of(*next->waiter) : 0;
  state_.store(owner | (queue_.waits.empty() ? 0 : kHasWaiters), std::memory_order_release);
  if (!next) return;
  next->waiter->wake();
  if (is_background()) detail::Worker::current()->end_turn_early();
}

}  // namespace weft

// The primitives whose whole state lies under their queue's lock.
#include <limits>
#include <thread>

#include <weft/sync.h>

#include "runtime/base/fatal.h"
#include "runtime/context/queued_wait.h"

namespace weft {

using detail::Critical;
using detail::Interruptible;
using detail::Wait;
using detail::WaitEnd;
using detail::Waiter;
using detail::WaitKind;

namespace {

// A SharedMutex is a weighted semaphore: a reader takes 1, and a writer takes the whole capacity.
constexpr std::ptrdiff_t kWriter = std::numeric_limits<std::ptrdiff_t>::max();

}  // namespace

detail::WaitQueue::~WaitQueue() {
  // A sleep rather than a spin, so that a waiter which has lost its processor is given this one.
  while (leaving > 0) std::this_thread::sleep_for(20us);
  if (lock.is_held()) const Critical critical{lock};
}

void SharedMutex::lock(std::source_location where) { take(kWriter, where); }
bool SharedMutex::try_lock() noexcept { return try_take(kWriter); }
void SharedMutex::unlock() noexcept { give(kWriter); }

void SharedMutex::lock_shared(std::source_location where) { take(1, where); }
bool SharedMutex::try_lock_shared() noexcept { return try_take(1); }
void SharedMutex::unlock_shared() noexcept { give(1); }

bool SharedMutex::try_take(std::ptrdiff_t weight) noexcept {
  const Critical critical{queue_.lock};
  return take_if_free(weight);
}

bool SharedMutex::take_if_free(std::ptrdiff_t weight) noexcept {
  if (!queue_.waits.empty() || weight > kWriter - taken_) return false;
  taken_ += weight;
  return true;
}

void SharedMutex::take(std::ptrdiff_t weight, std::source_location where) {
  Waiter& self = Waiter::current();
  detail::checkpoint(self);
  Wait wait{self, WaitKind::kSharedMutex, where, Interruptible::kNo};
  wait_in(queue_, wait, [&] { return take_if_free(weight); }, weight);
}

void SharedMutex::give(std::ptrdiff_t weight) noexcept {
  const Critical critical{queue_.lock};
  if (taken_ == 0 || (taken_ == kWriter) != (weight == kWriter)) {
    detail::fatal("a weft::SharedMutex was unlocked in a way in which it was not locked.");
  }
  taken_ -= weight;
  while (!queue_.waits.empty() && queue_.waits.front()->note <= kWriter - taken_) {
    taken_ += queue_.waits.front()->note;
    wake_first(queue_);
  }
}

std::cv_status ConditionVariable::wait_until(std::unique_lock<Mutex>& lock, TimePoint deadline,
                                             std::source_location where) {
  if (!lock.owns_lock()) throw std::logic_error("ConditionVariable::wait needs its Mutex locked");
  Waiter& self = detail::begin_interruptible();
  detail::QueuedWait place;
  {
    const Critical critical{queue_.lock};
    place.open(self);
    queue_.waits.push_back(place);
  }
  lock.unlock();
  Wait wait{self, WaitKind::kCondition, where, Interruptible::kYes, deadline};
  const WaitEnd end = place.await(queue_, wait);
  lock.lock();
  if (end == WaitEnd::kInterrupted) detail::throw_interruption(self);
  return end == WaitEnd::kTimeout ? std::cv_status::timeout : std::cv_status::no_timeout;
}

void ConditionVariable::notify_one() noexcept {
  const Critical critical{queue_.lock};
  wake_first(queue_);
}

void ConditionVariable::notify_all() noexcept {
  const Critical critical{queue_.lock};
  wake_all(queue_);
}

void Semaphore::acquire(std::source_location where) {
  Waiter& self = detail::begin_interruptible();
  Wait wait{self, WaitKind::kSemaphore, where, Interruptible::kYes};
  if (wait_in(queue_, wait, [this] { return take_if_free(); }) != WaitEnd::kReady)
    detail::throw_interruption(self);
}

bool Semaphore::try_acquire() noexcept {
  const Critical critical{queue_.lock};
  return take_if_free();
}

bool Semaphore::take_if_free() noexcept {
  if (permits_ == 0) return false;
  --permits_;
  return true;
}

void Semaphore::release(std::size_t permits) noexcept {
  const Critical critical{queue_.lock};
  while (permits > 0 && wake_first(queue_)) --permits;
  permits_ += permits;
}

void WaitGroup::add(std::size_t count) noexcept {
  const Critical critical{queue_.lock};
  count_ += count;
}

void WaitGroup::done() noexcept {
  const Critical critical{queue_.lock};
  if (count_ == 0)
    detail::fatal("WaitGroup::done was called more often than add. Call add before starting the work.");
  if (--count_ == 0) wake_all(queue_);
}

void WaitGroup::wait(std::source_location where) {
  Waiter& self = detail::begin_interruptible();
  Wait wait{self, WaitKind::kWaitGroup, where, Interruptible::kYes};
  if (wait_in(queue_, wait, [this] { return count_ == 0; }) != WaitEnd::kReady)
    detail::throw_interruption(self);
}

void Once::call_slow(detail::FunctionRef fn, std::source_location where) {
  permit_.acquire(where);
  const std::scoped_lock guard{std::adopt_lock, permit_};
  if (done_.load(std::memory_order_relaxed)) return;
  fn();
  done_.store(true, std::memory_order_release);
}

}  // namespace weft

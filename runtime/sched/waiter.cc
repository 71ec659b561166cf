#include "runtime/sched/waiter.h"

#include <cxxabi.h>

#include <new>

#include "runtime/base/thread_local.h"
#include "runtime/sched/scheduler.h"
#include "runtime/sched/worker.h"

// It has another name here, since the compiler declares the ABI's own for any static object of a unity batch.
extern "C" [[gnu::visibility("hidden")]] void* weft_dso_handle asm("__dso_handle");

namespace weft::detail {
namespace {

struct ThreadWaiter final : Waiter {
  ThreadWaiter() noexcept : Waiter(false) {}
};

void end_thread_waiter(void* waiter) noexcept { end_task(*static_cast<ThreadWaiter*>(waiter)); }

WEFT_THREAD_LOCAL_ACCESSOR Waiter& thread_waiter() noexcept {
  ThreadState& thread = *on_this_thread(&weft_thread);
  static_assert(sizeof(ThreadWaiter) <= sizeof(thread.room_for_waiter));
  if (!thread.waiter) [[unlikely]] {
    auto* const made = new (thread.room_for_waiter.data()) ThreadWaiter;
    thread.waiter = made;
    abi::__cxa_thread_atexit(end_thread_waiter, made, &weft_dso_handle);
  }
  return *thread.waiter;
}

}  // namespace

Waiter& Waiter::current() noexcept {
  if (Worker* worker = Worker::current()) [[likely]] {
    return *worker->fiber();
  }
  return thread_waiter();
}

Fiber* Waiter::fiber() noexcept { return is_fiber_ ? static_cast<Fiber*>(this) : nullptr; }

// Every change of the word is a read-modify-write. So if this drops a notification, it still acquires what
// the notifier stored, and the waiter checks its condition before it parks.
Waiter::Ticket Waiter::open() noexcept {
  const Ticket ticket = (word_.load(std::memory_order_relaxed) / kTicketStep + 1) * kTicketStep;
  word_.exchange(ticket | kOpen, std::memory_order_acq_rel);
  return ticket;
}

bool Waiter::claim(Ticket ticket) noexcept {
  std::uint32_t word = word_.load(std::memory_order_relaxed);
  while ((word & ~(kParked | kSleeping | kNotified)) == (ticket | kOpen)) {
    if (word_.compare_exchange_weak(word, word & ~kOpen, std::memory_order_acq_rel)) return true;
  }
  return false;
}

bool Waiter::try_suspend(std::uint32_t how) noexcept {
  std::uint32_t word = word_.load(std::memory_order_relaxed);
  while (!word_.compare_exchange_weak(word, (word & kNotified) != 0 ? word & ~kNotified : word | how,
                                      std::memory_order_acq_rel)) {
  }
  return (word & kNotified) == 0;
}

void Waiter::unpark(std::uint32_t news) noexcept {
  constexpr std::uint32_t kSuspended = kParked | kSleeping;
  std::uint32_t word = word_.load(std::memory_order_relaxed);
  while (!word_.compare_exchange_weak(
      word, ((word & kSuspended) != 0 ? word & ~kSuspended : word | kNotified) | news,
      std::memory_order_acq_rel)) {
  }
  if ((word & kParked) != 0) {
    auto& parked = static_cast<Fiber&>(*this);
    parked.scheduler().ready(parked, news != 0 ? Placement::kNext : Placement::kLast);
  } else if ((word & kSleeping) != 0) {
    futex_wake(word_);
  }
}

void Waiter::block_thread(TimePoint deadline) noexcept {
  if (!try_suspend(kSleeping)) return;
  std::uint32_t word = word_.load(std::memory_order_relaxed);
  while ((word & kSleeping) != 0 && futex_wait(word_, word, deadline)) {
    word = word_.load(std::memory_order_relaxed);
  }
  word_.fetch_and(~kSleeping, std::memory_order_acq_rel);
}

}  // namespace weft::detail

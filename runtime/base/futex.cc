#include "runtime/base/futex.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include <weft/detail/lock.h>

namespace weft::detail {

bool futex_wait(std::atomic<std::uint32_t>& word, std::uint32_t expected, TimePoint deadline) noexcept {
  const KeepErrno keep;
  const timespec until = to_timespec(std::max(deadline.time_since_epoch(), Duration::zero()));
  return syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, expected, deadline == kNever ? nullptr : &until,
                 nullptr, FUTEX_BITSET_MATCH_ANY) == 0 ||
         errno != ETIMEDOUT;
}

void futex_wake(std::atomic<std::uint32_t>& word) noexcept {
  const KeepErrno keep;
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1);
}

bool Event::wait(TimePoint deadline) noexcept {
  std::uint32_t seen = kClear;
  if (word_.compare_exchange_strong(seen, kSleeping, std::memory_order_relaxed)) {
    while (word_.load(std::memory_order_relaxed) == kSleeping && futex_wait(word_, kSleeping, deadline)) {
    }
  }
  return word_.exchange(kClear, std::memory_order_acquire) == kSet;
}

[[gnu::noinline]] void Lock::lock_contended() noexcept {
  constexpr int kSpins = 50;
  for (int spin = 0; spin < kSpins; ++spin) {
    cpu_relax();
    std::uint32_t seen = word_.load(std::memory_order_relaxed);
    if (seen == kFree && word_.compare_exchange_weak(seen, kHeld, std::memory_order_acquire)) return;
  }
  while (word_.exchange(kContended, std::memory_order_acquire) != kFree) futex_wait(word_, kContended);
}

[[gnu::noinline]] void Lock::wake_one() noexcept { futex_wake(word_); }

}  // namespace weft::detail

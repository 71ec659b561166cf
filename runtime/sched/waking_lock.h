#pragma once

#include <array>
#include <cstddef>
#include <utility>

#include <weft/detail/lock.h>

#include "runtime/base/futex.h"
#include "runtime/poll/poller.h"

namespace weft::detail {

/// A Lock whose holder wakes threads only once it has unlocked. A wake-up is a system call, for which every
/// other thread would wait, and the woken thread usually wants the lock at once.
class WakingLock {
 public:
  void lock() noexcept { lock_.lock(); }

  void unlock() noexcept {
    const Pending pending = std::exchange(pending_, {});
    lock_.unlock();
    for (std::size_t i = 0; i < pending.count; ++i) Event::wake(pending.sleepers[i]);
    if (pending.poller) pending.poller->interrupt();
  }

  // These two need the lock.

  /// The event is set now. Only the system call is put off.
  void set(Event& event) noexcept {
    if (pending_.count == pending_.sleepers.size()) return event.set();
    if (const Event::Sleeper sleeper = event.set_without_waking())
      pending_.sleepers[pending_.count++] = sleeper;
  }
  void interrupt(Poller& poller) noexcept { pending_.poller = &poller; }

 private:
  struct Pending {
    // Only a stop or a stall wakes more at once.
    std::array<Event::Sleeper, 4> sleepers{};
    std::size_t count = 0;
    Poller* poller = nullptr;
  };

  Lock lock_;
  Pending pending_;
};

}  // namespace weft::detail

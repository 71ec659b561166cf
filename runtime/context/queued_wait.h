// A first-in, first-out wait for a hand-over. waiter.h defines the protocol.
#pragma once

#include <cstddef>

#include <weft/detail/wait_queue.h>

#include "runtime/base/section.h"
#include "runtime/context/wait.h"

namespace weft::detail {

/// One place in a WaitQueue, on the waiter's stack.
struct QueuedWait : ListNode<QueuedWait> {
  /// With the queue locked.
  void open(Waiter& self) noexcept {
    waiter = &self;
    ticket = self.open();
  }

  /// With the queue unlocked. It is out of the queue afterwards.
  WaitEnd await(WaitQueue& queue, Wait& wait) noexcept {
    const WaitEnd end = wait.until_woken(ticket);
    if (end != WaitEnd::kReady) {
      const Critical critical{queue.lock};
      if (queue.waits.contains(*this)) {
        queue.waits.remove(*this);
      } else {
        --queue.leaving;
      }
    }
    return end;
  }

  /// Per-waiter data whose meaning the primitive defines.
  std::ptrdiff_t note = 0;
  Waiter* waiter = nullptr;
  Waiter::Ticket ticket = 0;
};

/// Waits to be woken from the queue, unless `succeeds()`, which runs with the queue locked.
template <class Succeeds>
WaitEnd wait_in(WaitQueue& queue, Wait& wait, Succeeds succeeds, std::ptrdiff_t note = 0) noexcept {
  QueuedWait place{.note = note};
  {
    const Critical critical{queue.lock};
    if (succeeds()) return WaitEnd::kReady;
    place.open(wait.waiter());
    queue.waits.push_back(place);
  }
  return place.await(queue, wait);
}

// These need the queue locked.

/// Removes and claims the first waiter that has not given up. The caller must wake it.
inline QueuedWait* claim_first(WaitQueue& queue) noexcept {
  while (QueuedWait* first = queue.waits.pop_front()) {
    if (first->waiter->claim(first->ticket)) return first;
    ++queue.leaving;
  }
  return nullptr;
}

inline bool wake_first(WaitQueue& queue) noexcept {
  const QueuedWait* first = claim_first(queue);
  if (first) first->waiter->wake();
  return first != nullptr;
}

inline void wake_all(WaitQueue& queue) noexcept {
  while (wake_first(queue)) {
  }
}

}  // namespace weft::detail

#pragma once

#include <atomic>
#include <source_location>

#include <weft/detail/lock.h>

#include "runtime/context/wait.h"

namespace weft::detail {

/// Lets one fiber or thread wait for a condition that others make true, like Tokio's Notify. Unlike a
/// ConditionVariable it needs no mutex, and the waiter chooses what may interrupt it.
class Wakeup {
 public:
  /// Call it after making the condition true. Thread-safe. The Wakeup must outlive the call.
  void notify() noexcept;
  /// Sets `flag` and notifies, as one step. A waiter whose condition is that flag may then destroy both as
  /// soon as its wait returns.
  void set_and_notify(std::atomic<bool>& flag) noexcept;

  /// Waits until `condition()`, which must not itself wait, not even for a Mutex. One caller at a time.
  template <class Condition>
  WaitEnd wait_until(Condition condition, WaitKind kind, Interruptible interruptible,
                     TimePoint deadline = kNever,
                     std::source_location where = std::source_location::current()) noexcept {
    Waiter& self = Waiter::current();
    set_waiter(&self);
    const WaitEnd end = Wait{self, kind, where, interruptible, deadline}.until(condition);
    set_waiter(nullptr);
    return end;
  }

 private:
  void set_waiter(Waiter* waiter) noexcept;

  Lock lock_;
  Waiter* waiter_ = nullptr;
};

}  // namespace weft::detail

#pragma once

#include <atomic>
#include <cstdint>
#include <source_location>

#include <weft/detail/list.h>

#include "runtime/base/clock.h"
#include "runtime/base/wait_kind.h"

namespace weft::detail {

class Fiber;
class Group;
class Scope;
struct Local;

/// Whatever can wait: a fiber, or a plain thread. All waiting goes through its one atomic word.
///
/// There are two ways to wake a waiter.
///
/// A *notification* says "check your condition again". Timers, the poller and cancellation notify after they
/// have stored their change. A notification that finds the waiter awake is kept, and ends its next park at
/// once. Spurious ones do no harm.
///
/// A *hand-over* gives it something that must not be lost: a value, a permit, a lock.
///
///   open()    sets kOpen and a new ticket      by the waiter, before it joins any queue
///   claim()   clears kOpen                     by the one waker that wins, or by the waiter to give up
///   wake()    sets kWoken, and notifies          by that waker, after it has stored the result
///
/// The waiter may be gone as soon as it is woken, so a waker must not touch it after wake(). Whoever notifies
/// holds a lock that the waiter takes before it goes. spec/park.pml checks this protocol.
class Waiter : public ListNode<Waiter> {
 public:
  using Ticket = std::uint32_t;

  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;

  static Waiter& current() noexcept;

  /// Null for a plain thread.
  Fiber* fiber() noexcept;

  Ticket open() noexcept;
  bool claim(Ticket ticket) noexcept;
  bool is_woken() const noexcept { return (word_.load(std::memory_order_acquire) & kWoken) != 0; }

  /// Whether it is in block_thread(), and has not been notified or woken.
  bool is_asleep() const noexcept { return (word_.load(std::memory_order_acquire) & kSleeping) != 0; }

  // These two are runtime code. A woken fiber runs next; a notified fiber goes to the back of the run queue.
  void wake() noexcept { unpark(kWoken); }
  void notify() noexcept { unpark(0); }

  // A notification may be consumed by any wait. An *event* is a bit that stays until an Actor takes it.
  static constexpr std::uint8_t kInputEvent = 1;
  static constexpr std::uint8_t kContextEvent = 2;
  /// Sets the bit, and notifies. It is runtime code.
  void post_event(std::uint8_t event) noexcept {
    events_.fetch_or(event, std::memory_order_release);
    notify();
  }
  std::uint8_t take_events() noexcept { return events_.exchange(0, std::memory_order_acquire); }
  bool has_events() const noexcept { return events_.load(std::memory_order_relaxed) != 0; }

  /// For the worker, once it has left the fiber's stack. If a notification came first, consumes it and
  /// returns false.
  bool try_park() noexcept { return try_suspend(kParked); }

  /// Takes ownership of a parked fiber, as a waker would, in order to inspect it. The caller must then park
  /// it again or make it runnable.
  bool try_take_parked() noexcept {
    return (word_.fetch_and(~kParked, std::memory_order_acq_rel) & kParked) != 0;
  }

  /// Blocks the calling thread until a notification or the deadline.
  void block_thread(TimePoint deadline) noexcept;

  // The small members are together, with Fiber's after them, because every idle connection is a Waiter.

  // Only the waiter itself touches these.
  Scope* scope = nullptr;          // Its context now.
  Group* groups = nullptr;         // Those whose failure interrupts it.
  Local* locals = nullptr;         // Its FiberLocal values.
  TimePoint grace_end = kLongAgo;  // Set while it unwinds in a context that has ended.

  // For reports, from any thread.
  std::atomic<std::source_location> wait_site{};
  std::atomic<WaitKind> wait_kind{WaitKind::kNone};

  // Only the waiter itself touches these.
  bool simulated = false;
  std::uint16_t mutexes_held = 0;

 protected:
  explicit Waiter(bool is_fiber) noexcept : is_fiber_(is_fiber) {}
  ~Waiter() = default;

 private:
  friend struct DebuggerMap;

  static constexpr std::uint32_t kParked = 1;    // A fiber, off its stack and in no run queue.
  static constexpr std::uint32_t kSleeping = 2;  // A thread, on the word as a futex.
  static constexpr std::uint32_t kNotified = 4;
  static constexpr std::uint32_t kOpen = 8;
  static constexpr std::uint32_t kWoken = 16;
  static constexpr std::uint32_t kTicketStep = 32;

  bool try_suspend(std::uint32_t how) noexcept;
  void unpark(std::uint32_t news) noexcept;

  std::atomic<std::uint32_t> word_{0};
  std::atomic<std::uint8_t> events_{0};
  const bool is_fiber_;
};

/// Ends one task or request of a waiter: destroys its FiberLocals, and gives up ownership of its TaskGroups.
/// It is defined with those, in context/locals.cc.
void end_task(Waiter& self) noexcept;

}  // namespace weft::detail

// Every blocking primitive waits through Wait, which adds deadlines and cancellation to Waiter.
#pragma once

#include <cstdint>
#include <optional>
#include <source_location>

#include "runtime/context/scope.h"
#include "runtime/poll/timer_queue.h"
#include "runtime/sched/waiter.h"

namespace weft::detail {

/// Whether the end of the waiter's context, or the failure of a group that it made, ends a wait.
enum class Interruptible : std::uint8_t {
  kNo,
  kYes,
  /// Like kYes, but after Cause::kClientGone the wait lasts until the context's deadline or the end of the
  /// request's parent.
  kExceptByHangUp,
};

enum class WaitEnd : std::uint8_t { kReady, kTimeout, kInterrupted };

/// The time at which the waiter's waits are interrupted: kLongAgo if they already are, kNever if no such time
/// is known.
TimePoint interruption_time(Waiter& self, Interruptible interruptible = Interruptible::kYes) noexcept;

inline bool is_interrupted(Waiter& self) noexcept {
  const bool may_be = self.groups || (self.scope && self.scope->has_ended());
  return may_be && interruption_time(self) == kLongAgo;
}

/// Whether its request was cancelled to make room. It must then not go on from a wait, even a finished one.
inline bool is_cancelled_for_room(Waiter& self, Interruptible interruptible = Interruptible::kYes) noexcept {
  return self.scope && self.scope->cause() == Cause::kOverloaded &&
         interruption_time(self, interruptible) == kLongAgo;
}

/// Why the waiter's context has ended. Nothing if it has not, or if the waiter is a plain thread without one.
inline std::optional<Cause> end_of_context(Waiter& self) noexcept {
  return self.scope && self.scope->has_ended() ? std::optional{self.scope->cause()} : std::nullopt;
}

/// Throws Cancelled, or the failure of a group. The waiter must be interrupted.
[[noreturn]] void throw_interruption(Waiter& self);

/// The options for a scope that the waiter is about to make. A scope made by a destructor during unwinding is
/// shielded until the unwinding's grace period ends.
Scope::Options scope_options(Waiter& self, TimePoint deadline) noexcept;

/// Whether the caller has used up a slice since it last waited. It is runtime code.
bool is_background() noexcept;

/// Yields, whatever the context.
void yield_now(std::source_location where = std::source_location::current()) noexcept;

/// Yields if the monitor has asked for the processor, which spares a loop of I/O from being preempted.
void yield_if_slice_is_over() noexcept;

/// Where a simulation may switch fibers: before each use of something shared.
inline void checkpoint(const Waiter& self) noexcept {
  if (self.simulated) [[unlikely]] {
    yield_now();
  }
}

/// Begins an interruptible operation, and returns the caller.
inline Waiter& begin_interruptible() {
  Waiter& self = Waiter::current();
  checkpoint(self);
  if (is_interrupted(self)) throw_interruption(self);
  return self;
}

/// One wait by the caller, as user code.
class Wait final : private Timer {
 public:
  Wait(Waiter& self, WaitKind kind, std::source_location where, Interruptible interruptible,
       TimePoint deadline = kNever) noexcept
      : self_(self), deadline_(deadline), where_(where), kind_(kind), interruptible_(interruptible) {}

  ~Wait() override {
    if (timer_due_ != kNever) disarm();
  }

  Waiter& waiter() const noexcept { return self_; }
  bool has_parked() const noexcept { return has_parked_; }

  /// Whoever makes `ready` true must notify the waiter afterwards.
  template <class Ready>
  WaitEnd until(Ready ready) noexcept {
    while (!ready()) {
      if (const auto end = park()) return *end;
    }
    return WaitEnd::kReady;
  }

  /// Waits for the hand-over that `ticket` opened. Unless it gives kReady, none has happened or will.
  WaitEnd until_woken(Waiter::Ticket ticket) noexcept;

 private:
  /// Parks once, unless the wait is over.
  std::optional<WaitEnd> park() noexcept;
  void park_until(TimePoint time) noexcept;
  TimePoint fire(TimePoint now) noexcept override;

  Waiter& self_;
  TimePoint deadline_;
  TimePoint timer_due_ = kNever;
  std::source_location where_;
  WaitKind kind_;
  Interruptible interruptible_;
  bool has_parked_ = false;
};

}  // namespace weft::detail

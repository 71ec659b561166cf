#include <stdexcept>

#include <weft/fiber.h>
#include <weft/time.h>

#include "runtime/context/wait.h"

namespace weft {
namespace {

void yield_interruptibly(detail::Waiter& self, std::source_location where = std::source_location::current()) {
  detail::yield_now(where);
  if (detail::is_cancelled_for_room(self)) detail::throw_interruption(self);
}

}  // namespace

void yield() { yield_interruptibly(detail::begin_interruptible()); }

void sleep_until(TimePoint time, std::source_location where) {
  detail::Waiter& self = detail::begin_interruptible();
  detail::Wait wait{self, detail::WaitKind::kSleep, where, detail::Interruptible::kYes, time};
  if (wait.until([] { return false; }) == detail::WaitEnd::kInterrupted) detail::throw_interruption(self);
  // The time had come already. A loop that has fallen behind must still be paused when memory is short.
  if (!wait.has_parked()) yield_interruptibly(self, where);
}

void sleep_for(Duration duration, std::source_location where) {
  sleep_until(detail::deadline_after(duration), where);
}

Ticker::Ticker(Duration period) : period_(period), next_(detail::deadline_after(period)) {
  if (period <= Duration::zero()) throw std::invalid_argument("a Ticker's period must be positive");
}

TimePoint Ticker::wait(std::source_location where) {
  sleep_until(next_, where);
  const TimePoint tick = next_ + (now() - next_) / period_ * period_;
  next_ = detail::later(tick, period_);
  return tick;
}

}  // namespace weft

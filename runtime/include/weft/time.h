#pragma once

#include <chrono>
#include <source_location>

#include <weft/detail/errno.h>

namespace weft {

using Duration = std::chrono::nanoseconds;
using TimePoint = std::chrono::steady_clock::time_point;

namespace detail {
TimePoint deadline_after(Duration duration) noexcept;
}  // namespace detail

/// The steady clock, or virtual time under testing::run.
TimePoint now() noexcept;

/// Waits for at least this long. Duration::max() waits until the context ends.
void sleep_for(Duration duration, std::source_location where = std::source_location::current());

/// Waits until this time. If that has passed, it yields.
void sleep_until(TimePoint time, std::source_location where = std::source_location::current());

/// Runs a loop at a fixed period without drift, like Go's time.Ticker. Only one fiber may use it at a time.
class Ticker {
 public:
  /// The first tick is one period from now. Throws std::invalid_argument unless the period is positive.
  explicit Ticker(Duration period);

  /// Waits for the next tick, and returns the time at which it was due. If several ticks were missed, only
  /// the last is delivered.
  TimePoint wait(std::source_location where = std::source_location::current());

 private:
  Duration period_;
  TimePoint next_;
};

}  // namespace weft

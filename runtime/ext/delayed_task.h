#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "runtime/ext/context.h"
#include "runtime/ext/wakeup.h"
#include "runtime/poll/timer_queue.h"

namespace weft::detail {

/// Runs a function on a new fiber at a set time, unless it is cancelled first, like Go's time.AfterFunc. One
/// that is cancelled in time costs no fiber and no allocation. One owner at a time may call it.
///
/// It is meant for work that is usually cancelled, so it may start up to a few milliseconds late.
class DelayedTask final : private Timer {
 public:
  /// `work` must not throw.
  explicit DelayedTask(std::function<void()> work) noexcept;
  ~DelayedTask() override;

  /// Cancels any earlier run, and schedules one in `home`, which must live until cancel(). Throws
  /// std::bad_alloc.
  void schedule(const ContextHandle& home, TimePoint time);
  /// If the function has started, waits for it to return, whatever the caller's context.
  void cancel() noexcept {
    if (home_) cancel_scheduled();
  }

 private:
  class Runner;

  TimePoint fire(TimePoint now) noexcept override;
  void cancel_scheduled() noexcept;

  const std::function<void()> work_;
  Scope* home_ = nullptr;
  std::unique_ptr<Runner> runner_;  // Made in advance, because a timer may not allocate. Null once started.
  std::atomic<bool> is_done_{false};
  Wakeup done_;
};

}  // namespace weft::detail

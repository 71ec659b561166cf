#include <atomic>
#include <thread>

#include "runtime/account/thread_probe.h"
#include "runtime/poll/timer_queue.h"
#include "tests/runtime/support.h"

namespace weft::detail {
namespace {

template <class Fn>
struct TimerThatCalls final : Timer {
  explicit TimerThatCalls(Fn call) : fn(call) {}
  TimePoint fire(TimePoint /*now*/) noexcept override {
    fn();
    return kNever;
  }
  Fn fn;
};

TEST(TimerQueue, CancelFollowsATimerThatMovesWhileItWaitsForTheLock) {
  TimerQueue first;
  TimerQueue second;
  ThreadProbe canceller;
  std::atomic<bool> may_cancel{false};
  std::atomic<bool> is_cancelling{false};
  const auto waits_for_lock = [&] {
    const auto activity = canceller.activity();
    return !activity || activity->blocked;
  };
  // Both fire with the first queue locked.
  TimerThatCalls moved{[&] {
    may_cancel = true;
    await([&] { return is_cancelling && waits_for_lock(); });
  }};
  TimerThatCalls mover{[&] { second.add(moved, TimePoint{1h}); }};
  first.add(moved, TimePoint{1s});
  first.add(mover, TimePoint{2s});

  std::thread thread{[&] {
    canceller.attach(false);
    spin_until(may_cancel);
    is_cancelling = true;
    moved.disarm();
  }};
  first.fire_due(TimePoint{2s});
  thread.join();
  EXPECT_EQ(first.size(), 0U);
  EXPECT_EQ(second.size(), 0U);
}

}  // namespace
}  // namespace weft::detail

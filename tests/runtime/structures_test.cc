// The scheduler's data structures, each on its own.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <random>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include "runtime/poll/timer_queue.h"
#include "runtime/sched/run_queue.h"
#include "runtime/stack/stack_pool.h"

namespace weft::detail {
namespace {

TEST(RunQueue, KeepsOrderAndRefusesOverflow) {
  RunQueue<int, 4> queue;
  std::array<int, 5> items{};
  for (int lap = 0; lap < 3; ++lap) {
    for (int i = 0; i < 4; ++i) ASSERT_TRUE(queue.push(items[i]));
    EXPECT_FALSE(queue.push(items[4]));
    EXPECT_EQ(queue.room(), 0U);
    for (int i = 0; i < 4; ++i) EXPECT_EQ(queue.pop(), &items[i]);
    EXPECT_EQ(queue.pop(), nullptr);
  }
}

TEST(RunQueue, ThiefTakesTheOlderHalfRoundedUp) {
  RunQueue<int, 4> queue;
  std::array items{1, 2, 3};
  for (int& item : items) queue.push(item);
  std::vector<int> stolen;
  EXPECT_EQ(queue.take_half([&](int item) { stolen.push_back(item); }), 2U);
  EXPECT_EQ(stolen, (std::vector{1, 2}));
  EXPECT_EQ(queue.pop(), &items[2]);
}

TEST(RunQueue, EachItemIsTakenOnceDespiteThieves) {
  RunQueue<int, 4> queue;
  std::vector<int> takings(100'000);
  const auto take = [](int& count) { ++count; };
  {
    const auto steal = [&](const std::stop_token& stop) {
      while (!stop.stop_requested()) queue.take_half(take);
    };
    const std::array thieves{std::jthread{steal}, std::jthread{steal}};
    for (int& item : takings) {
      while (!queue.push(item)) {
        if (int* oldest = queue.pop()) take(*oldest);
      }
      const bool takes_back = (&item - takings.data()) % 3 == 0;
      if (int* newest = takes_back ? queue.pop_back() : nullptr) take(*newest);
    }
  }
  while (int* item = queue.pop()) take(*item);
  EXPECT_EQ(std::ranges::count(takings, 1), std::ssize(takings));
}

struct CountingTimer final : Timer {
  TimePoint fire(TimePoint now) noexcept override {
    ++fired;
    return period > Duration::zero() ? now + period : kNever;
  }

  Duration period{};
  int fired = 0;
};

TEST(TimerQueue, AgreesWithAListOfDeadlines) {
  struct Entry {
    CountingTimer timer;
    TimePoint due = kNever;
    int fired = 0;
  };
  for (unsigned seed = 1; seed <= 20; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random{seed};
    const auto any_span = [&] { return Duration{random() % (std::uint64_t{2} << random() % 44)}; };
    TimerQueue queue;
    std::array<Entry, 32> entries;
    TimePoint time{1h};
    for (int step = 0; step < 500; ++step) {
      Entry& chosen = entries[random() % entries.size()];
      chosen.timer.disarm();
      chosen.due = random() % 4 == 0 ? kNever : time + any_span() - 20ns;
      if (chosen.due != kNever) queue.add(chosen.timer, chosen.due);
      if (random() % 3 != 0) continue;

      time += any_span();
      queue.fire_due(time);
      std::size_t pending = 0;
      for (Entry& entry : entries) {
        if (entry.due <= time) {
          entry.due = kNever;
          ++entry.fired;
        }
        pending += entry.due != kNever ? 1 : 0;
        ASSERT_EQ(entry.timer.fired, entry.fired);
        ASSERT_TRUE(time < queue.next_due() && queue.next_due() <= entry.due);
      }
      ASSERT_EQ(queue.size(), pending);
    }
    for (Entry& entry : entries) entry.timer.disarm();
  }
}

TEST(TimerQueue, TimerFiresAgainWhenItAsksTo) {
  TimerQueue queue;
  CountingTimer timer;
  timer.period = 1s;
  EXPECT_TRUE(queue.add(timer, TimePoint{1s}));
  for (const Duration time : {999ms, 1000ms, 1999ms, 2000ms}) queue.fire_due(TimePoint{time});
  EXPECT_EQ(timer.fired, 2);
  timer.disarm();
  EXPECT_EQ(queue.size(), 0U);
}

constexpr std::size_t kStackSize = std::size_t{64} * 1024;

std::size_t stacks_in_memory(const StackPool& pool) { return pool.count(true) + pool.count(false); }

TEST(StackPool, ReusesAWarmStack) {
  StackPool pool{kStackSize};
  Stack* first = pool.take();
  pool.give(*first);
  Stack* second = pool.take();
  EXPECT_EQ(second, first);
  pool.give(*second);
}

TEST(StackPool, GivesBackOnlyStacksThatWereIdleForAWholePeriod) {
  StackPool pool{kStackSize};
  const std::size_t reserve = stacks_in_memory(pool);
  std::vector<Stack*> burst(200);
  for (Stack*& stack : burst) {
    stack = pool.take();
    stack->memory.front() = std::byte{1};
  }
  Stack& in_use = *burst[1];
  for (Stack* stack : burst) {
    if (stack != &in_use) pool.give(*stack);
  }

  pool.age();
  EXPECT_FALSE(pool.trim_one());
  pool.age();
  while (pool.trim_one()) {
  }
  EXPECT_EQ(stacks_in_memory(pool), reserve + 1);
  EXPECT_EQ(burst[0]->memory.front(), std::byte{0});
  EXPECT_EQ(in_use.memory.front(), std::byte{1});
  pool.give(in_use);
}

TEST(StackPool, GuardsTheMemoryBelowAStack) {
  StackPool pool{kStackSize};
  Stack& stack = *pool.take();
  pool.guards().enter(stack);
  // The kernel reports a fault that this process would die of.
  EXPECT_EQ(access(reinterpret_cast<const char*>(stack.memory.data() - 1), F_OK), -1);
  EXPECT_EQ(errno, EFAULT);
  pool.give(stack);
}

TEST(StackPool, ReserveRunsOutAndRefills) {
  StackPool pool{kStackSize};
  std::vector<Stack*> taken;
  while (Stack* stack = pool.take_reserve()) taken.push_back(stack);
  ASSERT_FALSE(taken.empty());
  StackCache cache;
  for (Stack* stack : taken) cache.give(pool, *stack);
  Stack* again = pool.take_reserve();
  ASSERT_EQ(again, taken.back());
  pool.give(*again);
}

}  // namespace
}  // namespace weft::detail

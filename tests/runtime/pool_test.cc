// The queue rules of weft::Pool, in virtual time.
#include <chrono>
#include <memory>
#include <random>
#include <vector>

#include <gtest/gtest.h>

#include <weft/testing.h>
#include <weft/weft.h>

namespace weft::pool_test {
namespace {

using namespace std::chrono_literals;

Pool<int> counting_pool(int& made, const PoolOptions& options) {
  return Pool<int>{[&made] { return std::make_unique<int>(++made); }, options};
}

TEST(Pool, ServesInOrderAndReusesWhatIsNotDiscarded) {
  testing::run({.seeds = 20}, [] {
    int made = 0;
    const Pool<int> pool = counting_pool(made, {.size = 1});
    std::vector<int> order;
    TaskGroup group;
    for (int i = 0; i < 5; ++i) {
      group.spawn([&, i] {
        sleep_for(i * 1ms);
        Pool<int>::Lease lease = pool.acquire();
        order.push_back(i);
        sleep_for(500ms);
        if (i == 2) lease.discard();
      });
    }
    group.wait();
    EXPECT_EQ(order, (std::vector{0, 1, 2, 3, 4}));
    EXPECT_EQ(made, 2);
  });
}

TEST(Pool, RefusesOnlyAfterARealWait) {
  testing::run({.seeds = 20}, [] {
    int made = 0;
    const Pool<int> pool = counting_pool(made, {.size = 1, .max_wait = 2s});
    const Pool<int>::Lease held = pool.acquire();
    const TimePoint began = now();
    EXPECT_THROW(static_cast<void>(pool.acquire()), Overloaded);
    EXPECT_EQ(now() - began, 2s);
  });
}

TEST(Pool, AFailureToMakeAnObjectLosesNoPlace) {
  testing::run({.seeds = 1}, [] {
    int tries = 0;
    const Pool<int> pool{
        [&] { return ++tries < 3 ? throw std::range_error("no") : std::make_unique<int>(7); }, {.size = 1}};
    for (int i = 0; i < 2; ++i) EXPECT_THROW(static_cast<void>(pool.acquire()), std::range_error);
    EXPECT_EQ(*pool.acquire(), 7);
  });
}

// In strict order, each caller would get its turn with too little of its time left, and nearly all would
// fail.
TEST(Pool, KeepsItsGoodputWhenCallersGiveUp) {
  for (int seed = 0; seed < 10; ++seed) {
    testing::run({.seeds = 1}, [seed] {
      std::mt19937 random(seed);
      const auto size = static_cast<int>(1 + random() % 4);
      const Duration cost = 1ms * (20 + random() % 60);
      const auto callers = static_cast<int>(size * (2 + random() % 3) * (1s / cost));
      int made = 0;
      const Pool<int> pool = counting_pool(made, {.size = static_cast<std::size_t>(size)});
      const TimePoint end = now() + 10s;
      int served = 0;
      TaskGroup group;
      for (int i = 0; i < callers; ++i) {
        group.spawn([&] {
          sleep_for(1ms * (random() % 1000));
          while (now() < end) {
            try {
              with_timeout(1s, [&] {
                const Pool<int>::Lease lease = pool.acquire();
                sleep_for(cost);
              });
              served += now() < end ? 1 : 0;
            } catch (const TimedOut&) {
              continue;
            }
          }
        });
      }
      group.wait();
      EXPECT_GE(served, 0.85 * size * static_cast<double>(10s / cost)) << "seed " << seed;
      EXPECT_EQ(made, size);
    });
  }
}

}  // namespace
}  // namespace weft::pool_test

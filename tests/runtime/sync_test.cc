// Channels, select and locks.
#include <array>
#include <memory>
#include <shared_mutex>
#include <vector>

#include "tests/runtime/support.h"

namespace weft {
namespace {

TEST(Channel, DeliversInOrderAndDrainsAfterClose) {
  for (const std::size_t capacity : {0, 1, 3, 8}) {
    simulate([capacity] {
      const Channel<std::unique_ptr<int>> channel{capacity};
      go([channel] {
        for (int i = 0; i < 5; ++i) channel.send(std::make_unique<int>(i));
        channel.close();
      });
      std::vector<int> received;
      for (const auto& value : channel) received.push_back(*value);
      EXPECT_EQ(received, (std::vector{0, 1, 2, 3, 4}));
      EXPECT_FALSE(channel.receive());
    });
  }
}

TEST(Channel, TryFormsNeverWait) {
  const Channel<int> channel{1};
  EXPECT_EQ(channel.try_receive(), std::nullopt);
  EXPECT_TRUE(channel.try_send(1));
  EXPECT_FALSE(channel.try_send(2));
  EXPECT_EQ(channel.size(), 1U);
  channel.close();
  EXPECT_THROW(channel.try_send(3), ChannelClosed);
  EXPECT_EQ(channel.try_receive(), 1);
}

TEST(Channel, CloseLeavesAWaitingSenderItsValue) {
  simulate([] {
    const Channel<std::unique_ptr<int>> channel;
    go([channel] { channel.close(); });
    auto value = std::make_unique<int>(7);
    EXPECT_THROW(channel.send(std::move(value)), ChannelClosed);
    EXPECT_NE(value, nullptr);
  });
}

TEST(Channel, ValueIsDeliveredOrKeptWhenCancellationRaces) {
  std::array<int, 2> outcomes{};
  testing::run({.seeds = 100}, [&] {
    const Channel<std::unique_ptr<int>> channel;
    auto value = std::make_unique<int>(7);
    Task<bool> sender = async([&] { return !thrown<Cancelled>([&] { channel.send(std::move(value)); }); });
    Task<bool> receiver = async([&] { return channel.try_receive().has_value(); });
    yield();
    yield();
    sender.cancel();
    const bool sent = sender.get();
    EXPECT_EQ(receiver.get(), sent);
    EXPECT_EQ(value == nullptr, sent);
    ++outcomes[sent];
  });
  EXPECT_GT(outcomes[0] * outcomes[1], 0);
}

TEST(Channel, DestroysWhatIsLeftInIt) {
  const auto value = std::make_shared<int>();
  Channel<std::shared_ptr<int>>{2}.send(value);
  EXPECT_EQ(value.use_count(), 1);
}

TEST(Select, IsFairAmongReadyCases) {
  testing::run({.seeds = 1}, [] {
    const std::array<Channel<int>, 3> channels;
    channels[0].close();
    channels[2].close();
    std::array<int, 3> chosen{};
    const auto from = [&](int i) { return on_receive(channels[i], [](auto) {}); };
    for (int i = 0; i < 1000; ++i) ++chosen[select(from(0), from(1), from(2))];
    EXPECT_NEAR(chosen[0], 500, 60);
    EXPECT_EQ(chosen[1], 0);
  });
}

TEST(Select, FallsBackOnlyWhenNothingIsReady) {
  simulate([] {
    const Channel<int> channel{1};
    const auto nothing = [](auto...) {};
    const TimePoint start = now();
    EXPECT_EQ(select(on_default(nothing), on_receive(channel, nothing)), 0U);
    EXPECT_EQ(select(on_receive(channel, nothing), on_timeout(1s, nothing)), 1U);
    EXPECT_EQ(select(on_default(nothing), on_send(channel, 1, nothing)), 1U);
    EXPECT_EQ(now(), start + 1s);
  });
}

TEST(Select, MovesOnlyTheChosenValueAndNeverToItself) {
  simulate([] {
    const Channel<std::unique_ptr<int>> channel;
    go([channel] { channel.send(std::make_unique<int>(2)); });
    auto mine = std::make_unique<int>(1);
    int received = 0;
    select(on_send(channel, std::move(mine), [] {}),
           on_receive(channel, [&](auto got) { received = **got; }));
    EXPECT_EQ(received, 2);
    EXPECT_NE(mine, nullptr);
  });
}

TEST(Select, CancelledOneLeavesEveryChannel) {
  simulate([] {
    const Channel<int> in;
    const Channel<int> out;
    const Timeout limit{1s};
    EXPECT_EQ(cancellation_of([&] { select(on_receive(in, [](auto) {}), on_send(out, 1, [] {})); }),
              "deadline");
    EXPECT_FALSE(in.try_send(1));
    EXPECT_FALSE(out.try_receive());
  });
}

/// Has a few fibers add to a counter, with a wait between the read and the write.
template <class Lock>
void expect_exclusion(Lock& lock) {
  int counter = 0;
  const auto add = [&] {
    for (int i = 0; i < 5; ++i) {
      const std::scoped_lock guard{lock};
      const int before = counter;
      yield();
      counter = before + 1;
    }
  };
  TaskGroup group;
  for (int i = 0; i < 3; ++i) group.spawn(add);
  add();
  group.wait();
  EXPECT_EQ(counter, 20);
}

TEST(Locks, ExcludeFibersAndPlainThreads) {
  const auto check_each = [] {
    Mutex mutex;
    SharedMutex shared;
    Semaphore semaphore{1};
    expect_exclusion(mutex);
    expect_exclusion(shared);
    expect_exclusion(semaphore);
  };
  simulate(check_each);
  const Runtime runtime{{.procs = 2}};
  check_each();
}

TEST(Mutex, LockingIsNoCancellationPoint) {
  simulate([] {
    Mutex mutex;
    std::unique_lock held{mutex};
    Task<bool> waiter = async([&] {
      EXPECT_FALSE(mutex.try_lock());
      return std::unique_lock{mutex}.owns_lock();
    });
    waiter.cancel();
    sleep_for(1s);
    held.unlock();
    EXPECT_TRUE(waiter.get());
  });
}

TEST(Mutex, WaiterIsPassedOverAtMostOnce) {
  simulate([] {
    Mutex mutex;
    std::unique_lock held{mutex};
    const Task<void> waiter = async([&] { const std::scoped_lock guard{mutex}; });
    for (int round = 0; round < 3; ++round) {
      sleep_for(1s);
      held.unlock();
      held.lock();
    }
    EXPECT_TRUE(waiter.done());
  });
}

TEST(SharedMutex, ReadersShareButDoNotOvertakeAWriter) {
  simulate([] {
    SharedMutex mutex;
    std::shared_lock first{mutex};
    EXPECT_TRUE(std::shared_lock(mutex, std::try_to_lock).owns_lock());
    std::string order;
    TaskGroup group;
    group.spawn([&] {
      const std::scoped_lock guard{mutex};
      order += "write ";
    });
    sleep_for(1s);
    group.spawn([&] {
      const std::shared_lock guard{mutex};
      order += "read";
    });
    sleep_for(1s);
    first.unlock();
    group.wait();
    EXPECT_EQ(order, "write read");
  });
}

TEST(ConditionVariable, HoldsTheLockAgainHoweverTheWaitEnds) {
  simulate([] {
    Mutex mutex;
    ConditionVariable changed;
    std::unique_lock lock{mutex};
    EXPECT_EQ(changed.wait_for(lock, 1s), std::cv_status::timeout);
    EXPECT_TRUE(lock.owns_lock());
    const Timeout limit{1s};
    EXPECT_EQ(cancellation_of([&] { changed.wait(lock); }), "deadline");
    EXPECT_TRUE(lock.owns_lock());
  });
}

TEST(Semaphore, CancelledWaiterTakesNoPermit) {
  simulate([] {
    Semaphore semaphore{0};
    Task<bool> waiter = async([&] { return !thrown<Cancelled>([&] { semaphore.acquire(); }); });
    go([&] { semaphore.release(); });
    yield();
    waiter.cancel();
    sleep_for(1s);
    EXPECT_NE(waiter.get(), semaphore.try_acquire());
  });
}

TEST(Once, OthersWaitAndTheNextTriesAfterAFailure) {
  simulate([] {
    Once once;
    int calls = 0;
    const auto initialise = [&] {
      sleep_for(1s);
      if (++calls == 1) throw std::runtime_error("failed");
    };
    TaskGroup group;
    for (int i = 0; i < 4; ++i) {
      group.spawn([&] {
        const bool failed = thrown<std::runtime_error>([&] { once.call(initialise); }).has_value();
        EXPECT_EQ(calls, failed ? 1 : 2);
      });
    }
    group.wait();
  });
}

TEST(PlainThread, UsesEveryPrimitiveWithoutARuntime) {
  const Channel<int> channel;
  Mutex mutex;
  ConditionVariable changed;
  WaitGroup finished{1};
  Once once;
  int value = 0;
  const std::jthread other{[&] {
    Ticker{100us}.wait();
    select(on_receive(channel, [&](std::optional<int> received) {
      const std::scoped_lock guard{mutex};
      once.call([&] { value = *received; });
      changed.notify_one();
    }));
    finished.done();
  }};
  std::unique_lock lock{mutex};
  channel.send(blocking([] { return 7; }));
  changed.wait(lock, [&] { return value != 0; });
  finished.wait();
  EXPECT_EQ(value, 7);
}

TEST(Deadlock, LockCycleThrowsInTheFiberThatWouldCloseIt) {
  simulate([] {
    std::array<Mutex, 3> mutexes;
    TaskGroup group;
    for (int i = 0; i < 3; ++i) {
      group.spawn([&, i] {
        const std::scoped_lock first{mutexes[i]};
        sleep_for(1s);
        mutexes[(i + 1) % 3].lock();
        mutexes[(i + 1) % 3].unlock();
      });
    }
    const std::string message = message_of<Deadlock>([&] { group.wait(); });
    for (const char* part :
         {"fiber 2 (", "fiber 3 (", "fiber 4 (", "waits for a Mutex at ", "sync_test.cc:"}) {
      EXPECT_TRUE(contains(message, part));
    }
  });
}

TEST(Deadlock, LockingTwiceThrows) {
  Mutex mutex;
  const std::scoped_lock guard{mutex};
  EXPECT_TRUE(contains(message_of<Deadlock>([&] { mutex.lock(); }), "held by a plain thread"));
}

TEST(Deadlock, RunReportsFibersThatNothingCanWake) {
  const auto stuck = [] {
    go([] { Channel<int>{}.send(1); });
    Channel<int>{}.receive();
  };
  const std::string message = message_of<Deadlock>([&] { run(stuck); });
  EXPECT_TRUE(contains(message, "waits to send on a channel at "));
  EXPECT_TRUE(contains(message, "waits to receive from a channel at "));
}

TEST(Deadlock, RunReportsAFiberThatKeepsItsThread) {
  const auto stuck = [] {
    const ThreadLock pinned;
    async([] { Channel<int>{}.send(1); }).get();
  };
  EXPECT_TRUE(contains(message_of<Deadlock>([&] { run(stuck); }), "waits for its children at "));
}

TEST(Deadlock, RunWaitsWhileFibersThatKeepTheirThreadsGoOn) {
  const auto busy = [] {
    const ThreadLock pinned;
    const Channel<int> channel;
    const Task<void> receiver = async([&] {
      const ThreadLock also_pinned;
      for (;;) channel.receive();
    });
    // Each is long enough for two looks of the watch.
    for (const TimePoint end = now() + 100ms; now() < end;) channel.send(1);
    sleep_for(300ms);
  };
  EXPECT_NO_THROW(run(busy));
}

TEST(Deadlock, RunWaitsWhileAnotherThreadCouldWakeAFiber) {
  const Channel<int> channel;
  const std::jthread late{[&] {
    sleep_for(200ms);  // For several looks of the watch.
    channel.send(7);
  }};
  EXPECT_EQ(run([&] { return channel.receive(); }), 7);
}

}  // namespace
}  // namespace weft

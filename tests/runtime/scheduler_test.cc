// Scheduling on real threads. A promise of progress is kept if its test ends.
#include <unistd.h>

#include <array>
#include <latch>
#include <mutex>

#include "runtime/base/section.h"
#include "runtime/sched/worker.h"
#include "tests/runtime/support.h"

namespace weft {
namespace {

bool is_background() { return detail::Worker::current()->is_background(); }

void compute_until_preempted() {
  // Only a call into the runtime finds the processor gone, if the signal is late.
  for (WaitGroup any; !is_background();) any.add();
}

TEST(Scheduler, IdleProcessorStealsFromABusyOne) {
  Runtime runtime{{.procs = 2, .preemption = false}};
  runtime.run([] {
    std::atomic<bool> ran{false};
    const Task<void> child = async([&] { ran = true; });
    spin_until(ran);
  });
  // A slow page fault looks like a blocking call, and the rare hand-off for one runs the child with no steal.
  const detail::SchedulerStats stats = stats_of(runtime);
  EXPECT_GT(stats.steals + stats.workers.handoffs, 0U);
}

TEST(Scheduler, ServesTimersAndSocketsWhileQueuesStayFull) {
  run({.procs = 1}, [] {
    TaskGroup busy;
    for (int i = 0; i < 300; ++i) {
      busy.spawn([] {
        for (;;) yield();
      });
    }
    net::Listener listener{"127.0.0.1:0"};
    busy.spawn([address = listener.address()] {
      sleep_for(1ms);
      net::dial(address).write("x");
    });
    std::array<char, 1> byte{};
    EXPECT_EQ(listener.accept().read(byte), 1U);
  });
}

struct Branches {
  std::atomic<int> open{0};
  std::atomic<int> most_open{0};
};

// A processor ends a slice by the runs that it has counted and their mean length. With that length held at
// zero, its choices do not depend on how busy the machine is.
void make_runs_seem_short() {
  const detail::RuntimeSection section;
  detail::Processor& processor = *detail::Worker::current()->processor();
  processor.mean_run = {};
  processor.next_maintenance = processor.ticks + 1000;
}

void branch_out(int depth, Branches& branches) {
  make_runs_seem_short();
  if (depth == 0) return;
  branches.most_open = std::max(branches.most_open.load(), ++branches.open);
  TaskGroup group;
  for (int i = 0; i < 4; ++i) group.spawn([&, depth] { branch_out(depth - 1, branches); });
  group.wait();
  --branches.open;
}

// Breadth first, most of its 85 branches would be open at once. Each end of a slice starts another branch.
TEST(Scheduler, GoesThroughATreeOfTasksDepthFirst) {
  Branches branches;
  run({.procs = 1, .pacing = false, .preemption = false, .max_threads = 1}, [&] { branch_out(4, branches); });
  EXPECT_LE(branches.most_open, 30);
}

TEST(Scheduler, ABacklogThatFollowsBriskWorkIsShared) {
  run({.procs = 2, .preemption = false}, [] {
    for (int i = 0; i < 10'000; ++i) yield();
    std::array<std::atomic<bool>, 2> has_run{};
    TaskGroup group;
    for (int i = 0; i < 8; ++i) {
      group.spawn([&] {
        for (const WaitDeadline deadline; !has_run[0] || !has_run[1]; deadline.check()) {
          {
            const detail::RuntimeSection section;
            has_run[detail::Worker::current()->processor()->id] = true;
          }
          yield();
        }
      });
    }
    group.wait();
  });
}

TEST(Scheduler, PingPongStarvesNobody) {
  run({.procs = 1, .preemption = false}, [] {
    const Channel<int> ball;
    std::atomic<int> rallies{0};
    TaskGroup players;
    players.spawn([&] {
      for (;;) ball.send(0);
    });
    players.spawn([&] {
      for (;; ++rallies) ball.receive();
    });
    poll_until([&] { return rallies >= 10'000; }, [] { yield(); });
    players.cancel();
    EXPECT_NO_THROW(players.wait());
  });
}

TEST(Scheduler, IdleWorkersSleep) {
  Runtime runtime{{.procs = 4}};
  runtime.run([] {
    TaskGroup group;
    for (int i = 0; i < 50; ++i) group.spawn([] { sleep_for(1ms); });
    group.wait();
  });
  detail::WorkerCounts counts;
  await([&] {
    counts = stats_of(runtime).workers;
    return counts.spare == counts.threads && !counts.wake_pending;
  });
  EXPECT_EQ(counts.idle_procs, 4);
}

TEST(Scheduler, ResizingUnderLoadLosesNoFiberOrTimer) {
  Runtime runtime{{.procs = 4}};
  std::atomic<int> steps{0};
  Task<void> load = runtime.async([&] {
    TaskGroup group;
    for (int i = 0; i < 50; ++i) {
      group.spawn([&] {
        for (int step = 0; step < 50; ++step, ++steps) step % 2 == 0 ? sleep_for(100us) : yield();
      });
    }
    group.wait();
  });
  for (int round = 0; !load.done(); ++round) {
    scheduler_of(runtime).resize(1 + round * 5 % 8);
    sleep_for(200us);
  }
  load.get();
  EXPECT_EQ(steps, 50 * 50);
}

TEST(Runtime, SeveralShareAChannel) {
  Runtime first{{.procs = 1}};
  Runtime second{{.procs = 1}};
  const Channel<int> numbers;
  const Task<void> sender = first.async([&] {
    for (int i = 0; i < 100; ++i) numbers.send(i);
  });
  second.run([&] {
    for (int i = 0; i < 100; ++i) EXPECT_EQ(numbers.receive(), i);
  });
}

TEST(Runtime, MayEndWhileTheThreadThatWokeItsLastFiberGoesOn) {
  for (int round = 0; round < 30; ++round) {
    const Channel<int> channel;
    const std::jthread waker{
        [&] { poll_until([&] { return channel.try_send(round); }, [] { std::this_thread::yield(); }); }};
    EXPECT_EQ(run({.procs = 1}, [&] { return channel.receive(); }), round);
  }
}

TEST(Runtime, EndCancelsAndJoinsEveryFiber) {
  std::string cause;
  run([&] { detach([&] { cause = cancellation_of(sleep_for_ever); }); });
  EXPECT_EQ(cause, "shutdown");
}

TEST(Runtime, RunRethrowsTheFibersOwnCancellation) {
  for (int round = 0; round < 30; ++round) {
    const auto times_out = [] {
      const Timeout limit{0ms};
      sleep_for_ever();
    };
    EXPECT_EQ(cancellation_of([&] { run({.procs = 1}, times_out); }), "deadline");
  }
}

TEST(Runtime, RefusesBadOptionsByName) {
  EXPECT_TRUE(contains(message_of([] { const Runtime runtime{{.procs = -1}}; }), "procs"));
  EXPECT_TRUE(contains(message_of([] { const Runtime runtime{{.max_threads = 0}}; }), "max_threads"));
  EXPECT_TRUE(contains(message_of([] { const Runtime runtime{{.stack_size = 1}}; }), "stack_size"));
}

TEST(Runtime, SpawningWithoutOneSaysWhatToDo) {
  EXPECT_TRUE(contains(message_of([] { go([] {}); }), "inside weft::run"));
}

TEST(Preemption, EndlessLoopsLetOthersRun) {
  Runtime runtime{{.procs = 1}};
  runtime.run([] {
    std::atomic<bool> stop{false};
    WaitGroup started{3};
    TaskGroup hogs;
    for (int i = 0; i < 3; ++i) {
      hogs.spawn([&] {
        started.done();
        spin_until(stop);
      });
    }
    started.wait();
    sleep_for(1ms);
    stop = true;
  });
  const detail::WorkerCounts counts = stats_of(runtime).workers;
  EXPECT_GE(counts.preemptions + counts.handoffs, 3U);
}

TEST(Preemption, IsSafeInMallocExceptionsThreadLocalsAndStdMutex) {
  static thread_local int mine = 0;
  Runtime runtime{{.procs = 1}};
  std::atomic<bool> stop{false};
  std::mutex mutex;
  long locked_rounds = 0;
  std::atomic<long> rounds{0};
  TaskGroup hogs;
  for (int id = 1; id <= 4; ++id) {
    hogs.spawn([&, id] {
      const std::string name(100, static_cast<char>('a' + id));
      for (mine = id; !stop; ++rounds) {
        ASSERT_EQ(message_of([&] { throw std::runtime_error(name); }), name);
        ASSERT_EQ(mine, id);
        const std::scoped_lock guard{mutex};
        ++locked_rounds;
      }
    });
  }
  await([&] { return stats_of(runtime).workers.preemptions >= 12; });
  stop = true;
  hogs.wait();
  EXPECT_EQ(locked_rounds, rounds);
}

TEST(Preemption, InterruptsNoSystemCall) {
  Runtime runtime{{.procs = 1}};
  std::atomic<bool> stop{false};
  TaskGroup hogs;
  for (int i = 0; i < 3; ++i) {
    hogs.spawn([&] {
      for (int round = 0; !stop; ++round) {
        for (const TimePoint end = now() + 1ms * (round % 8); now() < end;) {
        }
        const timespec nap = detail::to_timespec(200us);
        ASSERT_EQ(nanosleep(&nap, nullptr), 0);
      }
    });
  }
  await([&] { return stats_of(runtime).workers.preemptions >= 12; });
  stop = true;
  hogs.wait();
}

TEST(Preemption, BackgroundKeepsAShareBesideEndlessFreshWork) {
  run({.procs = 1}, [] {
    TaskGroup fresh;
    for (int i = 0; i < 4; ++i) {
      fresh.spawn([] {
        for (;;) yield();
      });
    }
    compute_until_preempted();
    for (const Duration end = detail::read_clock(CLOCK_THREAD_CPUTIME_ID) + 12ms;
         detail::read_clock(CLOCK_THREAD_CPUTIME_ID) < end;) {
    }
    EXPECT_TRUE(is_background());
  });
}

TEST(Preemption, FreshWaiterBoostsTheOwnerOfAMutexUntilItUnlocks) {
  simulate([] {
    const std::atomic<bool>& boosted = detail::Waiter::current().fiber()->boosted;
    Mutex mutex;
    std::unique_lock held{mutex};
    const Task<void> waiter = async([&] { const std::scoped_lock guard{mutex}; });
    sleep_for(1s);
    EXPECT_TRUE(boosted);
    held.unlock();
    EXPECT_FALSE(boosted);
  });
}

TEST(Preemption, HogsThatWaitForAMutexLeaveAThreadForItsOwner) {
  Runtime runtime{{.procs = 1, .max_threads = 2}};
  Mutex mutex;
  Semaphore let_go{0};
  WaitGroup locked{1};
  std::atomic<int> waiting{0};
  int served = 0;
  TaskGroup group;
  group.spawn([&] {
    const std::scoped_lock guard{mutex};
    locked.done();
    let_go.acquire();
  });
  locked.wait();
  for (int i = 0; i < 2; ++i) {
    group.spawn([&] {
      compute_until_preempted();
      ++waiting;
      const std::scoped_lock guard{mutex};
      ++served;
    });
  }
  await([&] { return waiting == 2 && stats_of(runtime).workers.idle_procs == 1; });
  let_go.release();
  group.wait();
  EXPECT_EQ(served, 2);
}

TEST(Preemption, ParkedHolderOfAStdMutexGetsToUnlockItAtTheThreadLimit) {
  run({.procs = 1, .max_threads = 2}, [] {
    std::mutex mutex;
    std::atomic<bool> contended{false};
    bool released = false;
    std::unique_lock held{mutex};
    Task<bool> waiter = async([&] {
      contended = true;
      const std::scoped_lock guard{mutex};
      return released;
    });
    spin_until(contended);
    released = true;
    held.unlock();
    EXPECT_TRUE(waiter.get());
  });
}

TEST(HandOff, BlockedFibersLoseTheirProcessor) {
  constexpr int kFibers = 8;
  Runtime runtime{{.procs = 1}};
  std::latch everyone{kFibers};
  TaskGroup group;
  for (int i = 0; i < kFibers; ++i) group.spawn([&] { everyone.arrive_and_wait(); });
  group.wait();
  const detail::WorkerCounts counts = stats_of(runtime).workers;
  EXPECT_GE(counts.handoffs + counts.preemptions, kFibers - 1U);
}

TEST(HandOff, AtTheThreadLimitWorkWaitsAndThatIsCounted) {
  Runtime runtime{{.procs = 1, .max_threads = 3}};
  std::latch gate{1};
  std::atomic<int> started{0};
  TaskGroup group;
  for (int i = 0; i < 6; ++i) {
    group.spawn([&] {
      ++started;
      gate.wait();
    });
  }
  await([&] { return started == 3 && stats_of(runtime).workers.thread_waits > 0; });
  EXPECT_EQ(stats_of(runtime).workers.threads, 3);
  gate.count_down();
  group.wait();
  EXPECT_EQ(started, 6);
}

TEST(Blocking, RunsOnAnotherThreadInTheCallersContext) {
  run([] {
    const ContextValue<int> value{7};
    EXPECT_EQ(blocking([] { return detail::Worker::current(); }), nullptr);
    EXPECT_EQ(blocking([] { return *Context::current().value<int>(); }), 7);
    EXPECT_EQ(message_of([] { blocking([] { throw std::runtime_error("failed"); }); }), "failed");
    const Timeout limit{1ms};
    EXPECT_EQ(cancellation_of([] { blocking(sleep_for_ever); }), "deadline");
  });
}

TEST(Blocking, QueuedCallCanBeCancelled) {
  Runtime runtime{{.procs = 1, .blocking_threads = 1}};
  std::latch gate{1};
  Task<void> running = runtime.async([&] { blocking([&] { gate.wait(); }); });
  await([&] { return stats_of(runtime).blocking_busy == 1; });
  Task<void> queued = runtime.async([] { blocking([] { ADD_FAILURE() << "a cancelled call ran"; }); });
  await([&] { return stats_of(runtime).blocking_queued == 1; });
  queued.cancel();
  EXPECT_EQ(cancellation_of([&] { queued.get(); }), "explicit");
  gate.count_down();
  running.get();
}

TEST(ThreadProbe, FindsWhoHoldsTheMutexThatAThreadWaitsFor) {
  std::mutex mutex;
  std::unique_lock held{mutex};
  detail::ThreadProbe probe;
  std::latch attached{1};
  std::thread waiter{[&] {
    probe.attach(false);
    attached.count_down();
    const std::scoped_lock wanted{mutex};
  }};
  attached.wait();
  const auto futex = reinterpret_cast<std::uintptr_t>(mutex.native_handle());
  std::optional<detail::ThreadProbe::Activity> activity;
  await([&] {
    activity = probe.activity();
    return !activity || activity->first_argument == futex;
  });
  const pid_t owner = detail::ThreadProbe::mutex_owner(futex);
  held.unlock();
  waiter.join();

  if (!activity) GTEST_SKIP() << "/proc does not show system calls here";
  EXPECT_TRUE(activity->blocked);
  EXPECT_EQ(owner, gettid());
  EXPECT_EQ(detail::ThreadProbe::mutex_owner(futex), 0);
  EXPECT_EQ(detail::ThreadProbe::mutex_owner(8), 0);
}

TEST(ThreadLock, KeepsTheFiberOnItsThreadAndOthersOffIt) {
  run({.procs = 2}, [] {
    const ThreadLock lock;
    const pid_t thread = gettid();
    for (int i = 0; i < 20; ++i) {
      {
        const ThreadLock nested;
      }
      EXPECT_NE(async(gettid).get(), thread);
      yield();
      sleep_for(100us);
      EXPECT_EQ(gettid(), thread);
    }
  });
}

}  // namespace
}  // namespace weft

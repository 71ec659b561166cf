// What would break when a fiber changes threads, runs out of stack, or is misused.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <fstream>
#include <latch>
#include <memory>
#include <thread>

#include "runtime/base/allocator.h"
#include "runtime/base/sanitizer.h"
#include "runtime/context/poll_record.h"
#include "runtime/sched/worker.h"
#include "tests/runtime/support.h"

#if WEFT_ASAN
#include <sanitizer/asan_interface.h>
#endif

namespace weft {
namespace {

/// Returns on another thread: a helper takes over this one and keeps it. It needs a single processor.
[[gnu::noinline]] void change_thread() {
  for (const pid_t before = gettid(); gettid() == before;) {
    const auto moved = std::make_shared<std::latch>(1);
    go([moved] { moved->wait(); });
    yield();
    moved->count_down();
  }
}

TEST(Hazard, ErrnoIsThatOfTheNewThread) {
  run({.procs = 1}, [] {
    errno = EBADF;
    change_thread();
    const int result = access("", F_OK);
    const int error = errno;
    EXPECT_EQ(result, -1);
    EXPECT_EQ(error, ENOENT);
  });
}

TEST(Hazard, ErrnoKeepsItsValueAcrossAWait) {
  simulate([] {
    TaskGroup group;
    for (const int mine : {EBADF, ENOENT}) {
      group.spawn([mine] {
        errno = mine;
        sleep_for(1s);
        EXPECT_EQ(errno, mine);
      });
    }
    group.wait();
  });
}

TEST(Hazard, OurThreadLocalsAreThoseOfTheNewThread) {
  run({.procs = 1}, [] {
    const detail::Worker* worker = detail::Worker::current();
    const detail::Waiter* self = &detail::Waiter::current();
    change_thread();
    EXPECT_NE(detail::Worker::current(), worker);
    EXPECT_EQ(&detail::Waiter::current(), self);
  });
}

TEST(Hazard, FibersThatWaitInCatchRethrowTheirOwnException) {
  simulate([] {
    TaskGroup group;
    for (const char* name : {"first", "second"}) {
      group.spawn([name] {
        try {
          throw std::runtime_error(name);
        } catch (...) {
          sleep_for(1s);
          EXPECT_EQ(message_of([] { throw; }), name);
        }
      });
    }
    group.wait();
  });
}

TEST(Hazard, UnwindingGoesWithTheFiberToItsNewThread) {
  run({.procs = 1}, [] {
    const auto unwinds = [] {
      const AtExit moves{[] {
        EXPECT_EQ(async(std::uncaught_exceptions).get(), 0);
        change_thread();
        EXPECT_EQ(std::uncaught_exceptions(), 1);
      }};
      throw std::runtime_error("carried");
    };
    EXPECT_EQ(message_of(unwinds), "carried");
    EXPECT_EQ(std::uncaught_exceptions(), 0);
  });
}

TEST(Hazard, SimulationLeavesItsCallersExceptionAlone) {
  try {
    throw std::runtime_error("the caller's");
  } catch (...) {
    simulate([] {
      EXPECT_FALSE(std::current_exception());
      go(sleep_for_ever);
    });
    EXPECT_EQ(message_of([] { throw; }), "the caller's");
  }
}

TEST(Hazard, LateEventDoesNotReachTheNextUserOfADescriptor) {
  using detail::Interest;
  using detail::PollRecord;
  PollRecord& closed = PollRecord::acquire(100);
  const std::uint64_t stale = closed.tag();
  closed.release();
  PollRecord& reused = PollRecord::acquire(100);
  ASSERT_EQ(&reused, &closed);
  reused.take_readiness(Interest::kRead);

  PollRecord::deliver(stale, EPOLLIN | EPOLLRDHUP, now());
  EXPECT_FALSE(reused.is_ready(Interest::kRead));
  PollRecord::deliver(reused.tag(), EPOLLIN, now());
  EXPECT_TRUE(reused.is_ready(Interest::kRead));
  reused.release();
}

#if WEFT_ASAN
TEST(Hazard, AddressSanitizerKnowsAFibersStack) {
  run([] {
    void* frame = __builtin_frame_address(0);
    EXPECT_STREQ(__asan_locate_address(frame, nullptr, 0, nullptr, nullptr), "stack");
  });
}
#elif WEFT_TSAN
TEST(Hazard, ThreadSanitizerFollowsAFiberToItsNewThread) {
  run({.procs = 1}, [] {
    void* self = __tsan_get_current_fiber();
    change_thread();
    EXPECT_EQ(__tsan_get_current_fiber(), self);
  });
}
#endif

/// The child starts afresh, since a fork would lack the threads that earlier tests started.
class RuntimeDeathTest : public ::testing::Test {
 protected:
  RuntimeDeathTest() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  static void on_a_fiber(void (*fn)()) { run({.procs = 1}, fn); }
};

[[gnu::noinline]] int recurse(int depth) {
  std::array<volatile char, 512> frame{};
  return depth == 0 ? 0 : recurse(depth - 1) + frame[depth % frame.size()];
}

TEST_F(RuntimeDeathTest, OverflowNamesTheFiberAndTheSetting) {
  EXPECT_DEATH(on_a_fiber([] { std::exit(recurse(1'000'000)); }),
               "stack overflow in fiber [0-9]+, spawned at .*hazards_test.cc:[0-9]+.* raise --stack-size");
}

#if !WEFT_ASAN && !WEFT_TSAN
/// Makes the kernel refuse MADV_GUARD_INSTALL, as it did before Linux 6.13.
void refuse_guard_markers() {
  auto rules = std::to_array<sock_filter>({
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 102, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  });
  const sock_fprog program{rules.size(), rules.data()};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
    _exit(1);
}

/// More fibers wait than there can be guards, and then one of them overflows.
void overflow_among(int count, int chosen) {
  refuse_guard_markers();
  run({.procs = 2}, [=] {
    WaitGroup waiting{static_cast<std::size_t>(count)};
    WaitGroup go_on{1};
    TaskGroup group;
    for (int i = 0; i < count; ++i) {
      group.spawn([&, i] {
        waiting.done();
        go_on.wait();
        if (i == chosen) std::exit(recurse(1'000'000));
      });
    }
    waiting.wait();
    go_on.done();
    group.wait();
  });
}

TEST_F(RuntimeDeathTest, OnAnOlderKernelEveryRunningStackStillHasAGuard) {
  int max_map_count = 0;
  std::ifstream{"/proc/sys/vm/max_map_count"} >> max_map_count;
  const int count = std::min(max_map_count / 2, 40'000);
  for (const int chosen : {0, count - 1})
    EXPECT_DEATH(overflow_among(count, chosen), "stack overflow in fiber");
}
#endif

TEST_F(RuntimeDeathTest, MisuseSaysWhatToDoInstead) {
  static Mutex mutex;
  EXPECT_DEATH(on_a_fiber([] { mutex.lock(); }), "ended while it held a weft::Mutex");
  EXPECT_DEATH(mutex.unlock(), "does not hold it.*use a Semaphore");
  EXPECT_DEATH(SharedMutex{}.unlock_shared(), "in which it was not locked");
  EXPECT_DEATH(WaitGroup{}.done(), "Call add before");

  const auto end_out_of_order = [] {
    auto outer = std::make_unique<Shield>();
    const Shield inner;
    outer.reset();
  };
  EXPECT_DEATH(end_out_of_order(), "ended out of order");

  const auto destroy_from_inside = [] {
    auto* runtime = new Runtime;
    runtime->run([runtime] { delete runtime; });
  };
  EXPECT_DEATH(destroy_from_inside(), "destroyed by one of its own fibers");
}

/// Exits with 0 if a spawn fails for want of a stack, and a later one succeeds.
[[noreturn]] void run_out_of_stacks() {
  constexpr rlim_t kMebibyte = rlim_t{1} << 20;
  // A slab of these stacks is far more than the room that is left for everything else.
  Runtime runtime{{.procs = 1, .max_threads = 1, .stack_size = 64 * kMebibyte}};
  rlim_t pages = 0;
  std::ifstream{"/proc/self/statm"} >> pages;
  const rlim_t most = pages * getpagesize() + 1024 * kMebibyte;
  const rlimit limit{most, most};
  setrlimit(RLIMIT_AS, &limit);

  const std::string failure = message_of([] {
    TaskGroup group;
    for (int i = 0; i < 100; ++i) group.spawn(sleep_for_ever);
    group.wait();
  });
  _exit(contains(failure, "no stack for a new fiber") ? runtime.run([] { return 0; }) : 1);
}

TEST_F(RuntimeDeathTest, WithoutAStackOneSpawnFailsAndTheProcessLives) {
  EXPECT_EXIT(run_out_of_stacks(), ::testing::ExitedWithCode(0), "");
}

[[noreturn]] void purge_on_two_threads() {
  std::atomic<int> missing{2};
  const auto purge = [&] {
    for (--missing; missing > 0;) {
    }
    detail::allocator::purge();
  };
  std::thread other{purge};
  purge();
  other.join();
  _exit(0);
}

TEST_F(RuntimeDeathTest, TwoThreadsMayBeTheFirstToPurge) {
  for (int i = 0; i < 20; ++i) EXPECT_EXIT(purge_on_two_threads(), ::testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace weft

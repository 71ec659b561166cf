// Looking at a runtime from outside.
#include <set>

#include "runtime/account/tracer.h"
#include "runtime/base/section.h"
#include "runtime/diag/dump.h"
#include "runtime/diag/fiber_walk.h"
#include "runtime/diag/thread_report.h"
#include "runtime/diag/trace_recording.h"
#include "runtime/sched/worker.h"
#include "tests/runtime/support.h"

namespace weft::detail {
namespace {

TEST(FiberWalk, FindsEachLastingFiberOnceWhileOthersComeAndGo) {
  constexpr std::size_t kLasting = 200;
  Runtime runtime{{.procs = 2}};
  std::source_location lasting_site;
  runtime.run([&] {
    for (std::size_t i = 0; i < kLasting; ++i)
      detach(sleep_for_ever, lasting_site = std::source_location::current());
  });
  const Task<void> churn = runtime.async([] {
    for (;;) {
      TaskGroup group;
      for (int i = 0; i < 100; ++i) group.spawn([] { yield(); });
      group.wait();
    }
  });
  for (int round = 0; round < 100; ++round) {
    std::multiset<std::uint64_t> found;
    FiberWalk::run(RuntimeState::of(runtime).root(), FiberWalk::Depth::kStacks,
                   [&](const FiberSnapshot& snapshot) {
                     if (snapshot.fiber.spawn_site.line() == lasting_site.line())
                       found.insert(snapshot.fiber.id);
                   });
    ASSERT_EQ(found.size(), kLasting);
    ASSERT_EQ(std::set(found.begin(), found.end()).size(), kLasting);
  }
}

TEST(FiberWalk, LosesNoWakeUpOfTheFibersThatItBorrows) {
  Runtime runtime{{.procs = 2}};
  std::atomic<bool> is_done{false};
  Task<void> rally = runtime.async([&] {
    const Channel<int> ball;
    go([ball] {
      while (const auto number = ball.receive()) ball.send(*number + 1);
    });
    for (int number = 0; !is_done; ++number) {
      ball.send(number);
      ASSERT_EQ(ball.receive(), number + 1);
    }
  });
  for (int borrowed = 0; borrowed < 5000;) {
    FiberWalk::run(RuntimeState::of(runtime).root(), FiberWalk::Depth::kStacks,
                   [&](const FiberSnapshot& snapshot) { borrowed += snapshot.is_parked ? 1 : 0; });
  }
  is_done = true;
  rally.get();
}

TEST(FiberWalk, KeepsNoValueOfTheScopeThatItLooksAt) {
  Runtime runtime{{.procs = 1}};
  auto shared = std::make_shared<int>();
  const std::weak_ptr<int> watch = shared;
  std::atomic<bool> has_child{false};
  std::source_location child_site;
  std::optional<Task<void>> block = runtime.async([&] {
    const ContextValue value{std::move(shared)};
    Task<void> child = async(sleep_for_ever, child_site = std::source_location::current());
    has_child = true;
    child.get();
  });
  await([&] { return has_child.load(); });
  FiberWalk::run(RuntimeState::of(runtime).root(), FiberWalk::Depth::kFibers,
                 [&](const FiberSnapshot& snapshot) {
                   if (snapshot.fiber.spawn_site.line() != child_site.line()) return;
                   block.reset();
                   EXPECT_TRUE(watch.expired());
                 });
  EXPECT_FALSE(block.has_value());
}

TEST(CallStack, StaysInsideItsMemoryWhateverThatHolds) {
  std::array<std::uintptr_t, 8> words{};
  const auto address = [&](std::size_t index) { return reinterpret_cast<std::uintptr_t>(&words[index]); };
  const auto walk = [&] { return CallStack::walk(words.data(), std::as_bytes(std::span{words})).size; };
  words = {address(4), 101, 0, 0, address(0), 201};
  EXPECT_EQ(walk(), 2);  // A loop.
  for (const std::uintptr_t outer : {address(7), address(2) + 1, std::uintptr_t{8}, UINTPTR_MAX}) {
    words[0] = outer;
    EXPECT_EQ(walk(), 1);
  }
}

TEST(Dump, AsTextIsBoundedAndKeepsNamesOnOneLine) {
  const Dump::Group group{.state = "waiting", .route = "/a\n\x1b[2J", .count = 10};
  const std::string text = to_text({1000, std::vector(100, group)}, 200);
  EXPECT_LT(text.size(), 300);
  EXPECT_TRUE(contains(text, "route /a??[2J\n"));
  EXPECT_TRUE(contains(text, "970 fibers left out"));
}

TEST(ThreadReport, DoesNotBlameAFiberForTheRuntimesOwnSystemCalls) {
  Runtime runtime{{.procs = 1}};
  RuntimeState& state = RuntimeState::of(runtime);
  std::atomic<Worker*> worker{nullptr};
  const Task<void> parked = runtime.async([&] {
    const ThreadLock lock;
    worker = Worker::current();
    sleep_for_ever();
  });
  await([&] {
    if (!worker || state.scheduler().dispatcher().state_of(worker.load()->record()) != WorkerState::kBlocked)
      return false;
    const auto activity = worker.load()->record().thread.activity();
    return activity && activity->blocked;
  });
  EXPECT_EQ(report_thread(state, *worker).value_or(ThreadReport{.system_call = "no report"}).system_call, "");
}

TEST(Tracer, KeepsWhatFitsAndCountsTheRest) {
  Runtime runtime{{.procs = 2}};
  const Task<void> busy = runtime.async([] {
    for (;;) yield();
  });
  std::optional<Trace> trace;
  await([&] { return (trace = record_events(scheduler_of(runtime), 1ms, 10))->dropped > 0; });
  ASSERT_EQ(trace->events.size(), 10);
  EXPECT_EQ(trace->events.back().end, trace->end);
}

TEST(Tracer, LeavesTheSchedulerItsChores) {
  Runtime runtime{{.procs = 2}};
  const Task<void> brisk = runtime.async([] {
    for (;;) yield();
  });
  const Task<void> tracing = runtime.async([&] { record_events(scheduler_of(runtime), 1h, 10); });
  await([&] { return scheduler_of(runtime).tracer().is_on(); });
  const auto is_between_chores = [] {
    const RuntimeSection section;
    return Worker::current()->processor()->ticks_per_clock > 1;
  };
  runtime.run([&] {
    for (int i = 0; i < 10'000; ++i) yield();
    EXPECT_FALSE(is_between_chores());
  });
}

}  // namespace
}  // namespace weft::detail

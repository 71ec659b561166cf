// Contexts, and the fibers that live in them.
#include <algorithm>
#include <memory>
#include <stop_token>
#include <vector>

#include "runtime/context/request_scope.h"
#include "runtime/diag/fiber_report.h"
#include "tests/runtime/support.h"

namespace weft {
namespace {

void fail() { throw std::runtime_error("failed"); }

void fail_soon() {
  sleep_for(1s);
  fail();
}

TEST(Timeout, EndsWaitsAtItsDeadlineAndIsSticky) {
  simulate([] {
    const TimePoint start = now();
    {
      const Timeout limit{1s};
      const Timeout looser{1h};
      EXPECT_EQ(Context::current().deadline(), start + 1s);
      EXPECT_EQ(cancellation_of(sleep_for_ever), "deadline");
      EXPECT_EQ(now(), start + 1s);
      EXPECT_EQ(cancellation_of([] { yield(); }), "deadline");
      EXPECT_EQ(cancellation_of([] { throw_if_cancelled(); }), "deadline");
    }
    EXPECT_FALSE(Context::current().cancelled());
  });
}

TEST(Timeout, BoundsChildren) {
  simulate([] {
    const Timeout limit{1s};
    Task<std::string> child = async([] { return cancellation_of(sleep_for_ever); });
    const Shield shield;
    EXPECT_EQ(child.get(), "deadline");
  });
}

TEST(Timeout, WorksOnAPlainThread) {
  const Timeout limit{1ms};
  EXPECT_EQ(cancellation_of(sleep_for_ever), "deadline");
}

TEST(Shield, HidesTheEndButNotATimeoutInsideIt) {
  simulate([] {
    const Timeout expired{0s};
    const Shield shield;
    EXPECT_EQ(Context::current().deadline(), std::nullopt);
    sleep_for(1h);
    const Timeout limit{1s};
    EXPECT_EQ(cancellation_of(sleep_for_ever), "deadline");
  });
}

TEST(Context, ValuesNestAndOutliveTheirBlockInDetachedFibers) {
  simulate([] {
    const Channel<int> seen;
    {
      const ContextValue<int> outer{1};
      const ContextValue<std::string> other{"other"};
      detach([seen] {
        sleep_for(1s);
        seen.send(*Context::current().value<int>());
      });
      const ContextValue<int> inner{2};
      EXPECT_EQ(*Context::current().value<int>(), 2);
    }
    EXPECT_EQ(Context::current().value<int>(), nullptr);
    EXPECT_EQ(seen.receive(), 1);
  });
}

TEST(Context, AValuesDestructorMayWaitOnTheFiberThatHeldItLast) {
  simulate([] {
    const Channel<int> destroyed;
    {
      const ContextValue value{std::shared_ptr<void>{nullptr, [=](void*) { destroyed.send(1); }}};
      detach([] { sleep_for(1s); });
    }
    sleep_for(2s);
    EXPECT_EQ(destroyed.receive(), 1);
  });
}

TEST(Context, AValueThatEndsWithTheRuntimeMayStillUseIt) {
  std::string seen;
  const auto clean_up = [&](void*) {
    seen = cancellation_of(sleep_for_ever);
    const Shield shield;
    seen += async([] { return blocking([] { return ", and closed"; }); }).get();
  };
  run([&] {
    const ContextValue value{std::shared_ptr<void>{nullptr, clean_up}};
    detach([] { sleep_for_ever(); });
  });
  EXPECT_EQ(seen, "shutdown, and closed");
}

TEST(Context, AValueEndsWithItsBlockOnceItsFibersAreJoined) {
  run({.procs = 2}, [] {
    for (int round = 0; round < 20'000; ++round) {
      std::weak_ptr<int> watch;
      {
        auto shared = std::make_shared<int>();
        watch = shared;
        const ContextValue value{std::move(shared)};
        const Task<void> task = async([] {});
        for (int spins = 0; spins < 100'000 && !task.done(); ++spins) continue;
      }
      ASSERT_TRUE(watch.expired());
    }
  });
}

TEST(Context, StopTokenLeavesNoFiberToKeepAValue) {
  simulate([] {
    auto shared = std::make_shared<int>();
    const std::weak_ptr<int> watch = shared;
    const Timeout limit{1h};
    std::stop_token token;
    {
      const ContextValue value{std::move(shared)};
      token = Context::current().stop_token();
      detach([] { EXPECT_TRUE(Context::current().stop_token().stop_possible()); });
    }
    sleep_for(1s);
    EXPECT_TRUE(watch.expired());
    EXPECT_FALSE(token.stop_requested());
    const Shield shield;
    sleep_for(1h);
    EXPECT_TRUE(token.stop_requested());
  });
}

TEST(Context, StopTokenFollowsTheDeadline) {
  simulate([] {
    const Timeout limit{1s};
    const std::stop_token token = Context::current().stop_token();
    EXPECT_EQ(token, Context::current().stop_token());
    EXPECT_FALSE(token.stop_requested());
    const Shield shield;
    sleep_for(2s);
    EXPECT_TRUE(token.stop_requested());
  });
}

TEST(Context, MayOutliveItsRuntime) {
  const Context kept = run(Context::current);
  EXPECT_TRUE(kept.cancelled());
  EXPECT_TRUE(kept.stop_token().stop_requested());
}

TEST(Context, DestructorsMayWaitForABoundedGraceWhileUnwinding) {
  simulate([] {
    const TimePoint start = now();
    const Timeout limit{1s};
    const auto rolls_back = [] {
      const AtExit rollback{[] {
        EXPECT_EQ(async([] { return cancellation_of([] { sleep_for(1s); }); }).get(), "nothing was thrown");
        EXPECT_EQ(cancellation_of(sleep_for_ever), "deadline");
      }};
      sleep_for_ever();
    };
    EXPECT_EQ(cancellation_of(rolls_back), "deadline");
    EXPECT_EQ(now(), start + 1s + 5s);
  });
}

TEST(Context, EachUnwindingHasAGraceOfItsOwn) {
  simulate([] {
    const auto rolls_back = [] {
      const Timeout limit{1s};
      const AtExit rollback{[] { EXPECT_EQ(cancellation_of([] { sleep_for(1s); }), "nothing was thrown"); }};
      TaskGroup group;
      group.spawn(sleep_for_ever);
      group.wait();
    };
    for (int round = 0; round < 2; ++round) {
      EXPECT_EQ(cancellation_of(rolls_back), "deadline");
      sleep_for(1min);
    }
  });
}

TEST(Go, EndsWithTheBlockWhileDetachGoesOn) {
  simulate([] {
    std::string tied;
    std::string detached;
    {
      const Timeout block{1h};
      go([&] { tied = cancellation_of([] { sleep_for(1s); }); });
      detach([&] { detached = cancellation_of([] { sleep_for(1s); }); });
    }
    sleep_for(2s);
    EXPECT_EQ(tied, "explicit");
    EXPECT_EQ(detached, "nothing was thrown");
  });
}

TEST(Go, OwnsMoveOnlyAndOverAlignedCaptures) {
  struct alignas(256) Aligned {
    std::unique_ptr<int> value = std::make_unique<int>(7);
  };
  const Runtime runtime{{.procs = 1}};
  const Channel<int> answer;
  go([answer, aligned = Aligned{}] {
    const volatile auto address = reinterpret_cast<std::uintptr_t>(&aligned);
    answer.send(address % alignof(Aligned) == 0 ? *aligned.value : 0);
  });
  EXPECT_EQ(answer.receive(), 7);
}

TEST(TaskGroup, FirstFailureCancelsSiblings) {
  simulate([] {
    std::string sibling;
    TaskGroup group;
    group.spawn([&] {
      sibling = cancellation_of(sleep_for_ever);
      throw std::runtime_error("second");
    });
    group.spawn(fail);
    EXPECT_EQ(message_of([&] { group.wait(); }), "failed");
    EXPECT_EQ(sibling, "sibling_failed");
    EXPECT_NO_THROW(yield());
  });
}

TEST(TaskGroup, FailureInterruptsTheOwnerUnlessItIsShielded) {
  simulate([] {
    TaskGroup group;
    group.spawn(fail);
    {
      const Shield shield;
      sleep_for(1s);
    }
    EXPECT_EQ(message_of(sleep_for_ever), "failed");
  });
}

TEST(TaskGroup, OuterFailureComesOutOfAnInnerWait) {
  simulate([] {
    TaskGroup outer;
    outer.spawn(fail_soon);
    TaskGroup inner;
    inner.spawn(sleep_for_ever);
    EXPECT_EQ(message_of([&] { inner.wait(); }), "failed");
  });
}

TEST(TaskGroup, OwnerIsToldWhyEvenIfAnotherFiberCollectsTheFailure) {
  testing::run({.seeds = 100}, [] {
    TaskGroup group;
    group.spawn(fail_soon);
    const Task<void> collector = async([&] { thrown<std::runtime_error>([&] { group.wait(); }); });
    try {
      select(on_receive(Channel<int>{}, [](auto) {}), on_timeout(1h, [] {}));
    } catch (const Cancelled& cancelled) {
      EXPECT_EQ(cancelled.cause(), Cause::kSiblingFailed);
    } catch (const std::runtime_error& error) {
      EXPECT_STREQ(error.what(), "failed");
    }
  });
}

TEST(TaskGroup, LimitBoundsHowManyRunAtOnce) {
  simulate([] {
    const TimePoint start = now();
    TaskGroup group{3};
    for (int i = 0; i < 7; ++i) group.spawn([] { sleep_for(1s); });
    group.wait();
    EXPECT_EQ(now(), start + 3s);
    EXPECT_THROW(TaskGroup{0}, std::invalid_argument);
  });
}

TEST(TaskGroup, CancelIsNoFailure) {
  simulate([] {
    TaskGroup group;
    group.spawn(sleep_for_ever);
    group.cancel();
    group.spawn(sleep_for_ever);
    EXPECT_NO_THROW(group.wait());
  });
}

TEST(TaskGroup, NoChildOutlivesAnInterruptedWaitOrTheGroup) {
  simulate([] {
    int ended = 0;
    const auto child = [&] {
      const AtExit slowly{[&] {
        sleep_for(1s);
        ++ended;
      }};
      sleep_for_ever();
    };
    TaskGroup{}.spawn(child);
    EXPECT_EQ(ended, 1);

    TaskGroup group;
    group.spawn(child);
    const Timeout limit{1s};
    EXPECT_EQ(cancellation_of([&] { group.wait(); }), "deadline");
    EXPECT_EQ(ended, 2);
  });
}

TEST(TaskGroup, ChildsOwnTimeoutIsAFailure) {
  simulate([] {
    TaskGroup group;
    group.spawn(sleep_for_ever);
    group.spawn([] {
      const Timeout limit{1s};
      sleep_for_ever();
    });
    EXPECT_EQ(cancellation_of([&] { group.wait(); }), "deadline");
  });
}

TEST(TaskGroup, FailureInterruptsAPlainThread) {
  const Runtime runtime{{.procs = 1}};
  TaskGroup group;
  group.spawn(fail);
  EXPECT_EQ(message_of(sleep_for_ever), "failed");
}

TEST(Task, GivesItsResultOrItsExceptionOnce) {
  simulate([] {
    Task<std::unique_ptr<int>> task = async([] { return std::make_unique<int>(7); });
    EXPECT_EQ(*task.get(), 7);
    EXPECT_THROW(task.get(), std::logic_error);
    EXPECT_EQ(message_of([] { async(fail).get(); }), "failed");
  });
}

TEST(Task, DroppingOrReplacingItCancelsAndJoins) {
  simulate([] {
    std::vector<std::string> causes;
    const auto body = [&] { causes.push_back(cancellation_of(sleep_for_ever)); };
    {
      Task<void> task = async(body);
      task = async(body);
      EXPECT_EQ(causes.size(), 1U);
    }
    EXPECT_EQ(std::ranges::count(causes, "explicit"), 2);
  });
}

TEST(Task, GetMayBeRepeatedAfterOnlyTheWaitWasCancelled) {
  simulate([] {
    Task<int> task = async([] {
      sleep_for(2s);
      return 7;
    });
    {
      const Timeout limit{1s};
      EXPECT_EQ(cancellation_of([&] { task.get(); }), "deadline");
    }
    EXPECT_EQ(task.get(), 7);
  });
}

TEST(FiberLocal, EachFiberAndThreadHasItsOwnUntilItEnds) {
  static const FiberLocal<std::shared_ptr<int>> local;
  const auto value = std::make_shared<int>();
  const auto keep = [&] {
    EXPECT_EQ(*local, nullptr);
    *local = value;
    yield();
    EXPECT_EQ(*local, value);
  };
  simulate([&] {
    keep();
    async(keep).get();
    EXPECT_EQ(value.use_count(), 2);
  });
  std::thread{keep}.join();
  EXPECT_EQ(value.use_count(), 1);
}

TEST(Ticker, DoesNotDriftAndSkipsMissedTicks) {
  simulate([] {
    const TimePoint start = now();
    Ticker ticker{1s};
    sleep_for(300ms);
    EXPECT_EQ(ticker.wait(), start + 1s);
    sleep_for(2500ms);
    EXPECT_EQ(ticker.wait(), start + 3s);
    EXPECT_EQ(ticker.wait(), start + 4s);
    EXPECT_THROW(Ticker{0s}, std::invalid_argument);
  });
}

/// Serves requests on the calling fiber, as a connection does.
class Connection {
 public:
  void serve(detail::FunctionRef handler, TimePoint deadline = detail::kNever) {
    scope_->begin(self_, detail::CpuAccount::named("GET /"), deadline);
    handler();
    scope_->finish(self_);
  }

  detail::RequestScope& scope() const { return *scope_; }
  std::vector<detail::FiberInfo> orphans() const { return list_orphans(root_); }

 private:
  detail::Waiter& self_ = detail::Waiter::current();
  detail::Scope& root_ = detail::RootScope::above(*self_.scope);
  detail::Owned<detail::RequestScope> scope_ = detail::RequestScope::make(*self_.scope);
};

TEST(RequestScope, IsReusedAfterItsDeadlineAndStartsAfresh) {
  static const FiberLocal<int> local;
  simulate([] {
    Connection connection;
    const auto times_out = [] {
      *local = 1;
      EXPECT_EQ(cancellation_of(sleep_for_ever), "deadline");
    };
    connection.serve(times_out, now() + 1s);
    ASSERT_TRUE(connection.scope().is_reusable());
    connection.serve([] {
      EXPECT_EQ(*local, 0);
      EXPECT_FALSE(Context::current().cancelled());
    });
  });
}

TEST(RequestScope, EndCancelsChildrenWhichCanBeJoined) {
  simulate([] {
    std::string cause;
    Connection connection;
    connection.serve([&] { go([&] { cause = cancellation_of(sleep_for_ever); }); });
    EXPECT_TRUE(connection.scope().join_children(detail::kNever));
    EXPECT_EQ(cause, "request_done");
  });
}

TEST(RequestScope, ThatMayFinishIsCancelledThirtySecondsAfterAHangUp) {
  simulate([] {
    Connection connection;
    connection.serve([&] {
      connection.scope().set_on_hang_up(detail::OnHangUp::kLetFinish);
      const TimePoint start = now();
      Task helper = async([] { return cancellation_of(sleep_for_ever); });
      sleep_for(1min);
      connection.scope().hang_up();
      connection.scope().lift_deadline();
      EXPECT_EQ(cancellation_of(sleep_for_ever), "client_gone");
      EXPECT_EQ(now() - start, 90s);
      const Shield shield;
      EXPECT_EQ(helper.get(), "client_gone");
    });
    connection.serve([] { sleep_for(1h); });
  });
}

TEST(RequestScope, ThatMayFinishKeepsAnEarlierDeadline) {
  simulate([] {
    Connection connection;
    const auto abandoned = [&] {
      connection.scope().hang_up();
      connection.scope().set_on_hang_up(detail::OnHangUp::kLetFinish);
      EXPECT_EQ(cancellation_of(sleep_for_ever), "deadline");
    };
    connection.serve(abandoned, now() + 1s);
  });
}

TEST(WithTimeout, ReturnsTheResultOrThrowsTimedOutAndLeavesTheCallerLive) {
  simulate([] {
    int number = 0;
    EXPECT_EQ(&with_timeout(1s, [&]() -> int& { return number; }), &number);
    EXPECT_EQ(*with_timeout(Duration::max(), [] { return std::make_unique<int>(7); }), 7);
    const TimePoint start = now();
    EXPECT_THROW(with_timeout(1s, [] { async(sleep_for_ever).get(); }), TimedOut);
    EXPECT_EQ(now() - start, 1s);
    EXPECT_FALSE(Context::current().cancelled());
  });
}

TEST(WithTimeout, ClaimsOnlyItsOwnDeadline) {
  simulate([] {
    const auto under_timeout = [](Duration limit, auto fn) {
      const Timeout timeout{limit};
      fn();
    };
    for (const Duration outer : {1s, 2s})
      EXPECT_THROW(under_timeout(outer, [] { with_timeout(2s, sleep_for_ever); }), Cancelled);
    EXPECT_THROW(with_timeout(2s, [&] { under_timeout(1s, sleep_for_ever); }), Cancelled);
    bool inner_timed_out = false;
    const auto inner = [&] {
      inner_timed_out = thrown<TimedOut>([] { with_timeout(2s, sleep_for_ever); }).has_value();
    };
    EXPECT_THROW(with_timeout(1s, inner), TimedOut);
    EXPECT_FALSE(inner_timed_out);
  });
}

TEST(Every, GoesOnAfterARunThatThrowsTimesOutOrIsLate) {
  simulate([] {
    const TimePoint start = now();
    const Channel<Duration> runs{8};
    every(1min, [=, count = 0]() mutable {
      runs.try_send(now() - start);
      go(sleep_for_ever);
      if (++count == 1) throw std::runtime_error{"no database"};
      if (count == 3) return sleep_for(150s);
      const Timeout timeout{1s};
      sleep_for_ever();
    });
    for (const Duration expected : {60s, 120s, 180s, 330s, 360s}) EXPECT_EQ(runs.receive(), expected);
    EXPECT_EQ(detail::Waiter::current().scope->scheduler()->total(detail::Count::kFailedJobs), 3U);
  });
}

TEST(Orphans, AreTheFibersThatOutliveTheirRequestByASecond) {
  simulate([] {
    Connection connection;
    connection.serve([] {
      go(sleep_for_ever);
      detach(daemon, sleep_for_ever);
      detach([] { sleep_for(1min); });
      go([] {
        const Shield shield;
        sleep_for(1min);
      });
    });
    sleep_for(999ms);
    EXPECT_TRUE(connection.orphans().empty());
    sleep_for(1ms);
    const std::vector<detail::FiberInfo> orphans = connection.orphans();
    ASSERT_EQ(orphans.size(), 2U);
    EXPECT_TRUE(contains(describe(orphans[0]), "for GET /) sleeps at "));
    sleep_for(1min);
    EXPECT_TRUE(connection.orphans().empty());
  });
}

TEST(Orphans, IncludeAHandlerThatSwallowsItsCancellation) {
  simulate([] {
    Connection connection;
    const auto stubborn = [&] {
      const Shield shield;
      sleep_for(2s);
      EXPECT_EQ(connection.orphans().size(), 1U);
    };
    connection.serve(stubborn, now() + 1s);
  });
}

}  // namespace
}  // namespace weft

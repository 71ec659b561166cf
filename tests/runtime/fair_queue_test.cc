// The fair queue, on a model of one processor in virtual time.
#include "runtime/sched/fair_queue.h"

#include <algorithm>
#include <list>
#include <set>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "runtime/sched/request_usage.h"

namespace weft::detail {
namespace {

class Fairness : public ::testing::Test {
 protected:
  static constexpr Duration kTurn = 4ms;
  static constexpr Duration kEndless = 1h;

  struct Job : QueueEntry {
    RequestUsage usage;
    Duration left{};
    TimePoint finished = kNever;
  };

  SchedulingGroup& group(const std::string& tenant, double weight = 1, std::string_view route = "/") {
    return table.acquire(tenant, {weight, TenantWeight::kAlways}, table.route(route)).group;
  }

  Job& submit(SchedulingGroup& to, Duration cost) {
    Job& job = jobs.emplace_back();
    job.usage.route = &table.route("/");
    job.usage.current_group = job.group = &to;
    job.usage.arrived = job.arrived = time += 1ns;
    job.kind = QueueEntry::Kind::kUnstarted;
    job.left = cost;
    queue.add(job, time);
    return job;
  }

  /// False if nothing is queued.
  bool run_turn() {
    auto* job = static_cast<Job*>(queue.next(time, 1, true));
    if (!job) return false;
    queue.remove(*job);
    const Duration ran = std::min(job->left, kTurn);
    time += ran;
    job->usage.charge(ran, {}, false);
    job->left -= ran;
    if (job->left == Duration{}) {
      job->finished = time;
      job->usage.note_finished();
    } else {
      job->usage.note_preemption(*job);
      queue.add(*job, time);
    }
    return true;
  }

  void run_for(Duration span) {
    for (const TimePoint end = time + span; time < end && run_turn();) {
    }
  }

  void warm(SchedulingGroup& which, Duration cost) {
    for (int i = 0; i < 20; ++i) submit(which, cost);
    run_for(20 * cost);
  }

  static double seconds_of(const Share& share) { return static_cast<double>(share.cpu.value()) / 1e9; }

  TenantTable table;
  FairQueue queue;
  std::list<Job> jobs;
  TimePoint time{1h};
};

TEST_F(Fairness, RequestsFinishInArrivalOrderAndOnlyOneHasStarted) {
  SchedulingGroup& one = group("a");
  for (const Duration cost : {50ms, 30ms, 60ms, 40ms}) submit(one, cost);
  while (run_turn()) ASSERT_LE(one.started(), 1);
  EXPECT_TRUE(std::ranges::is_sorted(jobs, {}, &Job::finished));
}

TEST_F(Fairness, TenantsShareByWeightWhateverTheirRequestsCost) {
  SchedulingGroup& small = group("small", 1);
  SchedulingGroup& medium = group("medium", 2);
  SchedulingGroup& large = group("large", 4);
  for (int i = 0; i < 3000; ++i) submit(small, 500us);
  for (int i = 0; i < 50; ++i) submit(medium, 50ms);
  for (int i = 0; i < 900; ++i) submit(large, 5ms);
  run_for(7s);
  EXPECT_NEAR(seconds_of(small), 1, 0.02);
  EXPECT_NEAR(seconds_of(medium), 2, 0.02);
  EXPECT_NEAR(seconds_of(large), 4, 0.02);
}

TEST_F(Fairness, ATenantsRoutesShareItsPartEqually) {
  const std::vector<SchedulingGroup*> groups{&group("a", 1, "/1"), &group("a", 1, "/2"), &group("b")};
  for (SchedulingGroup* each : groups) submit(*each, kEndless);
  run_for(4s);
  EXPECT_NEAR(seconds_of(*groups[0]), 1, 0.02);
  EXPECT_NEAR(seconds_of(*groups[1]), 1, 0.02);
}

TEST_F(Fairness, ATenantThatWasIdleHasSavedNothingUp) {
  SchedulingGroup& busy = group("busy");
  submit(busy, kEndless);
  run_for(10s);
  submit(group("late"), kEndless);
  run_for(1s);
  EXPECT_NEAR(seconds_of(busy), 10.5, 0.02);
}

TEST_F(Fairness, EndlessLoopsGetAFifthBesideOrdinaryRequestsAndAllProgress) {
  SchedulingGroup& one = group("a");
  warm(one, 20ms);
  std::vector<Job*> loops(32);
  for (Job*& loop : loops) loop = &submit(one, kEndless);
  run_for(3s);
  ASSERT_EQ(one.overruns(), 32);
  const Duration left_before = loops.back()->left;

  const TimePoint start = time;
  for (int i = 0; i < 200; ++i) submit(one, 20ms);
  run_for(6s);
  EXPECT_NEAR(to_seconds(jobs.back().finished - start), 5, 0.05);
  EXPECT_LT(loops.back()->left, left_before);
  EXPECT_LE(one.cost.usual(), 40ms) << "a loop has become usual";
}

TEST_F(Fairness, RequestsThatBecomeDearerAreSoonUsualAgain) {
  SchedulingGroup& one = group("a");
  warm(one, 20ms);
  for (int i = 0; i < 100; ++i) submit(one, 100ms);
  int most_threads = 0;
  while (run_turn()) most_threads = std::max(most_threads, one.started() + one.overruns());
  EXPECT_LT(most_threads, 25);
  EXPECT_GE(one.cost.usual(), 100ms);
}

TEST_F(Fairness, OnARouteOfMostlyShortRequestsThoseDoNotWaitForALongOne) {
  SchedulingGroup& one = group("a");
  warm(one, 300ms);
  for (int i = 0; i < 2; ++i) warm(one, 300us);
  submit(one, 300ms);
  run_turn();
  const Job& brief = submit(one, 300us);
  run_turn();
  EXPECT_NE(brief.finished, kNever);
}

TEST_F(Fairness, ATenantOverItsShareByOtherWorkStillGetsTurns) {
  SchedulingGroup& greedy = group("greedy");
  submit(group("other"), kEndless);
  const Job& job = submit(greedy, 2 * kTurn);
  for (const TimePoint end = time + 3s; time < end; run_turn())
    greedy.tenant.cpu.add(Duration{2 * kTurn}.count());
  EXPECT_NE(job.finished, kNever);
}

TEST_F(Fairness, ManyTenantsDoNotStartAThreadEach) {
  for (int i = 0; i < 200; ++i) submit(group(std::to_string(i)), 20ms);
  const auto has_started = [](const Job& job) { return job.left < 20ms && job.finished == kNever; };
  while (run_turn()) ASSERT_LE(std::ranges::count_if(jobs, has_started), 16);
}

TEST_F(Fairness, ThePredictedWaitIsTheBacklogOverTheGroupsShare) {
  SchedulingGroup& noisy = group("noisy");
  warm(noisy, 20ms);
  for (int i = 0; i < 10; ++i) submit(noisy, 20ms);
  EXPECT_EQ(queue.predicted_wait(noisy, 0.5, time), 400ms);
  SchedulingGroup& quiet = group("quiet");
  EXPECT_EQ(queue.predicted_wait(quiet, 0.5, time), 0ms);
  submit(quiet, 20ms);
  EXPECT_EQ(queue.predicted_wait(noisy, 0.5, time), 800ms);
}

TEST_F(Fairness, AColdRouteIsKnownToBeCostlyBeforeAnyRequestHasFinished) {
  SchedulingGroup& one = group("a");
  submit(one, 200ms);
  run_for(100ms);
  EXPECT_EQ(one.cost.mean(), 100ms);
}

TEST_F(Fairness, AHiccupDoesNotMakeALightRouteCostly) {
  SchedulingGroup& one = group("a");
  warm(one, 10us);
  RequestUsage usage;
  usage.route = &table.route("/");
  usage.current_group = &one;
  usage.charge({}, 1s, false);
  usage.note_finished();
  EXPECT_TRUE(one.cost.is_light());
}

TEST(TenantTable, ManyNamesShareAFixedNumberOfSlotsAndLoseNoUsage) {
  TenantTable table;
  const RouteLoad& route = table.route("/");
  TenantSlot& held = table.acquire("held", {3}, route).tenant;
  std::set<const TenantSlot*> slots;
  for (int i = 0; i < 20'000; ++i) {
    TenantSlot& tenant = table.acquire(std::to_string(i), {}, route).tenant;
    tenant.cpu.add(1);
    slots.insert(&tenant);
    tenant.release();
  }
  EXPECT_LE(slots.size(), 2048U);
  EXPECT_FALSE(slots.contains(&held));
  EXPECT_EQ(table.acquire("held", {}, route).tenant.weight, 3);
  Duration total{};
  for (const TenantUsage& each : table.take_usage()) total += each.cpu;
  EXPECT_EQ(total, 20'000ns);
}

}  // namespace
}  // namespace weft::detail

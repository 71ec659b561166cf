// The real MemoryQueue and Holding in virtual time, on drawn workloads. No request is cancelled for being the
// largest here, so pausing alone must keep the memory within the limit.
#include <algorithm>
#include <list>
#include <map>
#include <memory>
#include <random>

#include <gtest/gtest.h>

#include "runtime/account/holding.h"
#include "runtime/account/tenant_table.h"
#include "runtime/base/sanitizer.h"
#include "runtime/policy/memory_queue.h"

namespace weft::detail {
namespace {

constexpr TimePoint kStart{1h};
constexpr Duration kLength = 10s;
constexpr Duration kBound = 5s;

/// A request takes memory, and then waits.
struct Step {
  Bytes size = 0;
  Duration wait{};
};

struct Request : Pause {
  std::vector<Step> steps;
  bool is_quiet = false;
  Holding memory;
  std::size_t next = 0;
};

class Server {
 public:
  explicit Server(Bytes limit) : limit_(limit) {}

  Request& arrive(TimePoint time, const std::string& tenant, const std::string& route,
                  std::vector<Step> steps) {
    Request& request = requests_.emplace_back();
    Workload& workload = tenants_.workload(route, "GET", kBound);
    request.memory.begin(tenant.empty() ? workload.group : tenants_.acquire(tenant, {}, workload), nullptr);
    request.arrived = time;
    request.max_wait = kBound;
    request.steps = std::move(steps);
    due_.emplace(time, &request);
    return request;
  }

  void run() {
    for (now_ = kStart - kLength; now_ < kStart + 30min && !(due_.empty() && queue_.empty()); now_ += 2ms) {
      while (!due_.empty() && due_.begin()->first <= now_) resume(*due_.extract(due_.begin()).mapped());
      queue_.expire_promises(now_);
      decide();
    }
  }

  bool is_idle() const { return due_.empty() && queue_.empty() && used_ == 0; }

  Bytes most_used = 0;
  int served = 0;
  int cancelled = 0;
  int quiet_refused = 0;

 private:
  Room room() const { return {limit_ - 4 * kMiB - used_, 4 * kMiB}; }

  void resume(Request& request) {
    ask(request);
    decide();
  }

  void ask(Request& request) {
    request.memory.describe(request);
    if (MemoryQueue::may_pass(request, room())) {
      take_step(request);
    } else {
      account(request, [&] { request.memory.publish(); });
      queue_.add(request, now_);
    }
  }

  // All that are resumed together are decided before any of them allocates.
  void decide() {
    for (std::vector<Request*> going;; going.clear()) {
      for (MemoryQueue::Decision next; (next = queue_.decide(room(), now_)).pause;) {
        auto& request = static_cast<Request&>(*next.pause);
        if (next.verdict == Pause::Verdict::kGo) {
          going.push_back(&request);
          continue;
        }
        quiet_refused += request.is_quiet ? 1 : 0;
        cancelled += request.has_started ? 1 : 0;
        finish(request, false);
      }
      if (going.empty()) return;
      for (Request* request : going) {
        if (!MemoryQueue::has_lost_room(*request, room())) {
          take_step(*request);
          continue;
        }
        queue_.end_promise(request->memory.promise);
        ask(*request);
      }
    }
  }

  void take_step(Request& request) {
    request.has_started = true;
    if (request.next == request.steps.size()) {
      served += request.is_quiet ? 0 : 1;
      return finish(request, true);
    }
    const Step& step = request.steps[request.next++];
    request.memory.add(step.size);
    account(request, [&] { queue_.note_growth(request.memory.promise, request.memory.note_wait(), now_); });
    due_.emplace(now_ + step.wait, &request);
  }

  void finish(Request& request, bool is_served) {
    if (MemoryQueue::has_paused(*request.group)) MemoryQueue::note_outcome(*request.group, !is_served, now_);
    account(request, [&] { request.memory.release(is_served); });
    queue_.end_promise(request.memory.promise);
  }

  template <class Change>
  void account(Request& request, Change change) {
    used_ -= request.memory.published();
    change();
    used_ += request.memory.published();
    most_used = std::max(most_used, used_);
  }

  const Bytes limit_;
  TenantTable tenants_;
  MemoryQueue queue_;
  std::list<Request> requests_;
  std::multimap<TimePoint, Request*> due_;
  TimePoint now_{};
  Bytes used_ = 0;
};

// Returns whether requests that had started were cancelled.
bool check_promises(unsigned seed) {
  std::mt19937 dice{seed};
  const auto one_of = [&dice]<class T>(std::initializer_list<T> choices) {
    return choices.begin()[dice() % choices.size()];
  };
  const Bytes limit = one_of({64, 128, 256}) * kMiB;
  const Bytes size = one_of({100, 500, 2000}) * kKiB;
  const Duration wait = one_of({5ms, 50ms, 500ms});
  const int parts = one_of({1, 1, 4});
  const bool waits_first = one_of({true, false});
  const bool varies = one_of({true, false});
  const int tenants = one_of({0, 1, 5, 100});
  const int routes = one_of({1, 1, 20});
  const bool is_burst = one_of({true, false});
  // Its small requests then say nothing of the others' on that route.
  const bool quiet_shares_route = one_of({true, false}) && tenants > 0;
  SCOPED_TRACE(testing::Message() << "seed " << seed << ": limit " << limit << ", size " << size << " in "
                                  << parts << ", waits of " << to_seconds(wait) << " s, " << tenants
                                  << " tenants, " << routes << " routes" << (is_burst ? ", a burst" : ""));

  const auto server = std::make_unique<Server>(limit);
  const int count = is_burst ? 400 : 2000;
  const auto draw_steps = [&] {
    const Bytes its_size = varies ? size / 2 + static_cast<Bytes>(dice() % size) : size;
    std::vector<Step> steps(parts, {its_size / parts, wait});
    if (waits_first) steps.insert(steps.begin(), {0, wait});
    return steps;
  };
  // If many routes get their first requests at once, only cancelling the largest can help.
  for (int route = 0; route < routes && routes > 1; ++route)
    server->arrive(kStart - kLength + 100ms * route, tenants > 0 ? "early" : "", std::to_string(route),
                   draw_steps());
  for (int i = 0; i < count; ++i) {
    const std::string tenant = tenants > 0 ? std::to_string(dice() % tenants) : "";
    const std::string route = std::to_string(dice() % routes);
    server->arrive(kStart + (is_burst ? 1s : kLength * i / count), tenant, route, draw_steps());
  }
  for (TimePoint time = kStart; time < kStart + kLength; time += 50ms)
    server->arrive(time, tenants > 0 ? "quiet" : "", quiet_shares_route ? "0" : "/quiet", {{8 * kKiB, 10ms}})
        .is_quiet = true;
  server->run();

  EXPECT_TRUE(server->is_idle());
  EXPECT_LE(server->most_used, limit);
  EXPECT_EQ(server->quiet_refused, 0);
  EXPECT_GE(server->served, limit / size / 2 < count ? limit / size / 2 : count / 2);
  // With a group for nearly each request, none has a share to pass.
  const bool has_cancelled = server->cancelled > (tenants * routes > count ? count / 20 : 0);
  // Only requests that grow in steps can fill the memory and then all wait for more.
  EXPECT_FALSE(has_cancelled && parts == 1);
  return has_cancelled;
}

TEST(MemoryPromises, HoldOnDrawnWorkloads) {
  constexpr unsigned kSeeds = WEFT_ASAN + WEFT_TSAN == 0 ? 1000 : 20;
  unsigned with_cancellations = 0;
  for (unsigned seed = 1; seed <= kSeeds; ++seed) with_cancellations += check_promises(seed) ? 1 : 0;
  EXPECT_LE(with_cancellations, kSeeds / 100);
}

TEST(MemoryPromises, LongPollsThatFitStartAlthoughNoneHasFinished) {
  const auto server = std::make_unique<Server>(128 * kMiB);
  server->arrive(kStart - 1s, "", "/cache", {{60 * kMiB, 1min}});
  for (int i = 0; i < 50; ++i) server->arrive(kStart, "", "/poll", {{300 * kKiB, 1min}});
  server->run();
  EXPECT_EQ(server->served, 51);
}

TEST(MemoryPromises, JobsThatAreResumedTogetherMayBeFarLargerThanUsual) {
  for (const std::string tenant : {"", "acme"}) {
    const auto server = std::make_unique<Server>(64 * kMiB);
    server->arrive(kStart - 2s, tenant, "/report", {{200 * kKiB, 10ms}});
    server->arrive(kStart - 1s, "", "/cache", {{40 * kMiB, 1min}});
    server->arrive(kStart - 1s, tenant, "/export", {{14 * kMiB, 1500ms}});
    for (int i = 0; i < 30; ++i) server->arrive(kStart, tenant, "/report", {{3 * kMiB, 10ms}});
    server->run();
    EXPECT_LE(server->most_used, 64 * kMiB);
    EXPECT_EQ(server->served, 33);
  }
}

TEST(UsualPeak, IsNotRaisedByOneJobAloneAndFallsAsSmallOnesFinish) {
  UsualPeak peak;
  const int runaway = 0;
  const int other = 0;
  for (Bytes size = 100; size < 10'000; size += 100) peak.note_growth(size, &runaway);
  EXPECT_EQ(peak.value(), 100);
  peak.note_growth(800, &other);
  EXPECT_EQ(peak.value(), 800);
  peak.note_finished(0, &other, false);
  EXPECT_FALSE(peak.is_known());
  peak.note_finished(400, &other, true);
  EXPECT_TRUE(peak.is_known());
  EXPECT_EQ(peak.value(), 750);
}

}  // namespace
}  // namespace weft::detail

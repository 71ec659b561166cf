// The promises of docs/limits.md, on drawn workloads. WEFT_POLICY_SEEDS=FIRST-LAST chooses other seeds.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <memory>
#include <random>
#include <sstream>

#include <gtest/gtest.h>

#include "runtime/base/sanitizer.h"
#include "tests/runtime/policy_model.h"

namespace weft::detail::model {
namespace {

using Ending = Request::End;

constexpr TimePoint kStart{1h};
constexpr Duration kLength = 24s;
// An overload of twice the capacity takes twice the bound to be noticed.
constexpr Duration kNoticed = 13s;
// The pacer leaves the rest as a margin.
constexpr double kUsableShare = 0.97;

/// One drawn workload: a main load, what disturbs it, and a quiet group beside them.
class Traffic {
 public:
  explicit Traffic(unsigned seed) : dice_(seed) {
    capacity = one_of<Capacity>({{1, 0.25}, {1, 0.5}, {1, 1}, {2, 1.5}, {2, 2}, {4, 4}});
    load = one_of({0.3, 0.7, 2.0, 4.0, 8.0});
    // No more than about a thousand requests a second.
    cost_ = std::max(one_of<Duration>({300us, 2ms, 10ms, 50ms}), scaled(1ms, capacity.cpus * load));
    wait_ = one_of<Duration>({2ms, 30ms, 300ms});
    shape_ = one_of({0, 1, 2, 3, 4, 5});
    // Dearer rare requests look like endless loops for longer than the run lasts. docs/limits.md says so.
    if (shape_ == 2) cost_ = std::min(cost_, scaled(32ms, std::min(capacity.cpus, 1.0) / 2));
    tenants_ = one_of({0, 0, 1, 5});
    const bool is_patient = one_of({true, true, false});
    // The dearest request can make it, even behind a full window, on its tenant's share.
    const Duration dearest = shape_ == 1 || shape_ == 2 ? 20 * cost_ : cost_;
    in_time = 1s + scaled(dearest, 4 * std::max(tenants_, 1) / std::min(capacity.cpus, 1.0));
    if (!is_patient) patience_ = in_time;
    is_closed_loop = load < 1 && is_patient && one_of({true, false, false});

    is_closed_loop ? add_closed_loop() : add_arrivals(load, [this] { return main_request(); });
    if (load < 1 && is_patient && !is_closed_loop) add_disturbances();
    // It is another tenant, or else another method of the same route.
    add_arrivals(0.04, [this] {
      return Request{.tenant = tenants_ > 0 ? "quiet" : "", .method = "PUT", .steps = {{2ms}}};
    });
  }

  std::string describe() const {
    std::ostringstream text;
    text << capacity.cpus << " CPUs, load " << load << ", " << to_seconds(cost_) << " s of shape " << shape_
         << ", waits of " << to_seconds(wait_) << " s, " << tenants_ << " tenants"
         << (patience_ ? ", impatient" : "") << (is_closed_loop ? ", closed loop" : "");
    return text.str();
  }

  Capacity capacity;
  double load = 0;
  Duration in_time{};
  bool is_closed_loop = false;
  std::deque<Request> requests;

 private:
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[dice_() % choices.size()];
  }

  // Each shape has a mean of cost_.
  std::vector<Step> draw_steps() {
    switch (shape_) {
      case 0:
        return {{cost_}};
      case 1:
        return {{scaled(cost_, std::min(std::lognormal_distribution{-0.5, 1.0}(dice_), 20.0))}};
      case 2:
        return {{dice_() % 25 == 0 ? 20 * cost_ : cost_ / 5}};
      case 3:
        return {{50us, wait_}, {cost_}};
      case 4:
        return {{cost_ / 3, wait_ / 2}, {cost_ / 3, wait_ / 2}, {cost_ / 3}};
      default:
        return {{50us, wait_}, {.cpu = cost_, .fibers = 8}};
    }
  }

  Request main_request() {
    return {.tenant = tenants_ > 0 ? std::to_string(dice_() % tenants_) : "",
            .steps = draw_steps(),
            .patience = patience_};
  }

  template <class Make>
  void add_arrivals(double share, Make make) {
    const Duration cost = make().method == "GET" ? cost_ : 2ms;
    std::exponential_distribution<double> gap{share * capacity.cpus / to_seconds(cost)};
    for (TimePoint time = kStart; (time += scaled(1s, gap(dice_))) < kStart + kLength;)
      requests.emplace_back(make()).arrived = time;
  }

  void add_at_once(std::int64_t count, Duration after, const std::function<Request()>& make) {
    for (std::int64_t i = 0; i < count; ++i) requests.emplace_back(make()).arrived = kStart + after;
  }

  // Each client keeps its cost, so those are all alike.
  void add_closed_loop() {
    if (shape_ == 1 || shape_ == 2) shape_ = 0;
    add_at_once(std::min<std::int64_t>(scaled(2s, capacity.cpus) / cost_, 256), {}, [this] {
      Request request = main_request();
      request.repeats_until = kStart + kLength;
      return request;
    });
  }

  // A burst, a wave of long polls, and a few clients that hang up.
  void add_disturbances() {
    add_at_once(std::min<std::int64_t>(scaled(1500ms, capacity.cpus) / cost_, 2000), 3s,
                [this] { return main_request(); });
    add_at_once(one_of({0, 1000}), 12s, [this] {
      Request poll = main_request();
      poll.steps = {{50us, 30s}, {50us}};
      return poll;
    });
    add_arrivals(0.02, [this] {
      Request hasty = main_request();
      hasty.patience = 300ms;
      return hasty;
    });
  }

  std::mt19937 dice_;
  Duration cost_{};
  Duration wait_{};
  int shape_ = 0;
  int tenants_ = 0;
  std::optional<Duration> patience_;
};

/// The longest wait in one queue, in arrival order, that never leaves the CPU idle.
Duration longest_plain_wait(std::deque<Request> requests, double cpus) {
  std::ranges::sort(requests, {}, &Request::arrived);
  Duration longest{};
  TimePoint free_at = kStart;
  for (const Request& each : requests) {
    longest = std::max(longest, free_at - each.arrived);
    free_at = std::max(free_at, each.arrived) + scaled(each.cpu(), 1 / (kUsableShare * cpus));
  }
  return longest;
}

/// The share of the usable CPU, after the overload was noticed, that went to requests which were answered.
double useful_share(const std::deque<Request>& requests, const Traffic& traffic) {
  Duration useful{};
  for (const Request& each : requests) {
    // One that is under way at the end can still make it, or else it is late already.
    const bool is_served = each.end == Ending::kServed || each.end == Ending::kNone;
    if (is_served &&
        std::min(each.ended, kStart + kLength) - each.arrived <= Server::kBound + traffic.in_time)
      useful += each.measured;
  }
  const Capacity capacity = traffic.capacity;
  const double usable = capacity.cpus < capacity.procs ? kUsableShare * capacity.cpus : capacity.cpus;
  return to_seconds(useful) / to_seconds(kLength - kNoticed) / usable;
}

void check_promises(unsigned seed) {
  const Traffic traffic{seed};
  SCOPED_TRACE("seed " + std::to_string(seed) + ": " + traffic.describe());
  const auto server = std::make_unique<Server>(traffic.capacity);
  server->measure_between(kStart + kNoticed, kStart + kLength);
  const std::deque<Request> requests = server->run(traffic.requests, kStart, kStart + kLength);

  // A fair queue may serve other groups first, and then a group waits longer than in a plain one.
  if (traffic.is_closed_loop ||
      longest_plain_wait(traffic.requests, traffic.capacity.cpus) < Server::kBound / 2) {
    EXPECT_EQ(std::ranges::count(requests, Ending::kRefused, &Request::end), 0);
  }
  if (traffic.load > 1) {
    EXPECT_GE(useful_share(requests, traffic), 0.85);
  }
  Duration longest_quiet_wait{};
  for (const Request& each : requests) {
    if (each.method == "GET") continue;
    EXPECT_NE(each.end, Ending::kRefused);
    // Until a group's first request has finished, nothing limits how many it starts.
    if (each.arrived < kStart + Server::kBound) continue;
    longest_quiet_wait =
        std::max(longest_quiet_wait, std::min(each.started, kStart + kLength) - each.arrived);
  }
  // Under a CPU limit it may have to wait for the next period, and then for a turn of each other group.
  EXPECT_LE(to_seconds(longest_quiet_wait), 0.5);
  // The window widens once its requests have waited for longer than usual.
  EXPECT_LE(to_seconds(server->longest_idling()), 0.6);
}

TEST(PolicyPromises, HoldOnDrawnWorkloads) {
  unsigned first = 1;
  unsigned last = WEFT_ASAN + WEFT_TSAN == 0 ? 300 : 15;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread runs.
  if (const char* range = std::getenv("WEFT_POLICY_SEEDS")) {
    char dash = 0;
    std::istringstream{range} >> first >> dash >> last;
  }
  for (unsigned seed = first; seed <= last; ++seed) check_promises(seed);
}

}  // namespace
}  // namespace weft::detail::model

// A server in virtual time. The policy is the real one: Job, TenantTable, FairQueue and Pacer. The model
// stands in for the processors, the monitor and the clients.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <queue>
#include <string>
#include <utility>
#include <vector>

#include "runtime/account/job.h"
#include "runtime/policy/fair_queue.h"
#include "runtime/policy/pacer.h"

namespace weft::detail::model {

/// A handler computes, on that many fibers at once, and then waits.
struct Step {
  Duration cpu{};
  Duration wait{};
  int fibers = 1;
};

struct Request {
  enum class End : std::uint8_t { kNone, kServed, kRefused, kAbandoned };

  std::string tenant;
  std::string method = "GET";
  TimePoint arrived{};
  std::vector<Step> steps;
  /// After this long, the client hangs up.
  std::optional<Duration> patience;
  /// A closed loop: the client asks again at once, until this time.
  TimePoint repeats_until{};

  End end = End::kNone;
  TimePoint started = kNever;
  TimePoint ended = kNever;
  /// The CPU time that it has had in the measured period.
  Duration measured{};

  Duration cpu() const noexcept;
};

class Server {
 public:
  static constexpr Duration kBound = 5s;

  explicit Server(Capacity capacity);

  /// Runs until that time, and returns the requests with their ends. A closed loop adds more.
  std::deque<Request> run(std::deque<Request> requests, TimePoint from, TimePoint until);
  void measure_between(TimePoint from, TimePoint until) noexcept { measured_ = {from, until}; }
  /// The longest time for which nothing ran, although a request waited to start and the pacer allowed it.
  Duration longest_idling() const noexcept { return longest_idling_; }

 private:
  struct Live;
  struct Fiber : QueueEntry {
    Live* live = nullptr;
    Duration left{};
    Duration run{};
    bool is_background = false;
  };
  struct Live {
    Request* request = nullptr;
    Job job;
    std::vector<Fiber> fibers;
    std::size_t step = 0;
    int busy = 0;
    bool has_client = true;
  };
  struct Event {
    TimePoint time;
    std::function<void()> action;
    bool operator>(const Event& other) const noexcept { return time > other.time; }
  };

  std::function<TimePoint()> clock() const {
    return [this] { return now_; };
  }
  void arrive(Request& request);
  void hang_up(Live& live);
  void start(Live& live);
  void begin_step(Live& live, bool has_turn);
  void end_run(Fiber& fiber);
  void finish(Live& live, Request::End end);
  bool run_processor(Fiber*& on_turn);
  Fiber* take_turn();
  void compute(Fiber*& fiber, Duration& budget);
  void preempt(Fiber*& fiber);

  const Capacity capacity_;
  TenantTable tenants_;
  FairQueue queue_;
  Pacer pacer_{4ms};
  std::deque<Request> requests_;
  std::deque<Live> lives_;
  std::priority_queue<Event, std::vector<Event>, std::greater<>> events_;
  std::deque<std::function<void()>> due_;  // The run queue. Each of these may put fibers in `fresh_`.
  std::deque<Fiber*> fresh_;
  std::pair<TimePoint, TimePoint> measured_;
  TimePoint now_{};
  TimePoint backlog_since_{};
  Duration cpu_time_{};
  Duration longest_idling_{};
};

}  // namespace weft::detail::model

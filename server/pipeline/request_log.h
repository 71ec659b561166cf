#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include <weft/sync.h>

#include "runtime/ext/request_context.h"
#include "runtime/ext/timing.h"

namespace weft::detail {

/// What /debug/requests shows of a finished request.
struct RequestRecord {
  RequestId id;
  TraceId trace_id;
  const char* route = nullptr;
  ShortText<15> method;
  /// Without the query, which may hold a secret.
  ShortText<127> path;
  ShortText<63> tenant;
  int status = 0;
  TimePoint ended{};
  Duration duration{};
  Phases phases{};
  /// The CPU time of its helpers, which is in no phase.
  Duration tasks_cpu{};
  TimedWait longest_wait;
  Bytes peak_memory = 0;
};

/// The slowest and the latest requests of each route, in fixed memory. Thread-safe.
///
/// Under load only a sample of requests count as the latest. So most requests cost two comparisons here, and
/// write nothing that other processors read.
class RequestLog {
 public:
  explicit RequestLog(std::size_t route_count) : routes_(route_count) {}

  /// Whether add() may keep such a request. `route` is a Route::counters.
  bool wants(std::size_t route, Duration duration, TimePoint ended) const noexcept {
    const RouteLog& log = routes_[route];
    return duration > log.slow_above.load(std::memory_order_relaxed) ||
           ended >= log.all_from.load(std::memory_order_relaxed);
  }
  /// It waits. Only a route's first request allocates, and may throw std::bad_alloc.
  void add(std::size_t route, const RequestRecord& record);

  /// Those that ended in the ten minutes before `time`, in no particular order.
  std::vector<RequestRecord> read(TimePoint time) const;
  /// The longest duration of the route's requests in the whole seconds that cover this period. Only the last
  /// minute is known.
  Duration longest(std::size_t route, TimePoint from, TimePoint to) const;

 private:
  /// A record with no route is an empty place.
  struct Records {
    std::array<RequestRecord, 8> slowest;
    std::array<RequestRecord, 16> latest;
    /// A ring, by the second in which they ended. Slower requests of earlier seconds cannot hide these.
    std::array<RequestRecord, 64> slowest_by_second;
    std::size_t latest_count = 0;
    TimePoint next_latest = kLongAgo;
  };

  struct RouteLog {
    // A request is wanted if it is slower than the first, or ends no sooner than the second.
    std::atomic<Duration> slow_above{};
    std::atomic<TimePoint> all_from{kLongAgo};
    mutable Mutex mutex;
    std::unique_ptr<Records> records;
  };

  std::vector<RouteLog> routes_;
};

}  // namespace weft::detail

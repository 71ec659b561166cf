#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <thread>
#include <vector>

#include <weft/http/server.h>
#include <weft/sync.h>

#include "runtime/ext/base.h"
#include "runtime/ext/diagnostics.h"

namespace weft::detail {

/// A server's gauges and running totals at about one moment.
struct Reading {
  struct Route {
    const char* name = nullptr;
    HistogramTotals duration;
    std::uint64_t server_errors = 0;
    Duration cpu{};
    std::uint64_t preemptions = 0;
    std::uint64_t handoffs = 0;
  };

  static Reading take(Runtime& runtime, const http::Server& server);

  TimePoint time;
  Duration cpu{};
  Sizing sizing;
  cgroup::Throttling throttling;
  SchedulerStats scheduler;
  std::vector<ProcessorStats> processors;
  std::uint64_t connections = 0;
  MemoryStats memory;
  Bytes held_by_requests = 0;
  /// The same ones, in the same order, in each Reading of a server.
  std::vector<Route> routes;
  /// What the busiest and the most refused have used since the History's previous Reading. Not totals, since
  /// clients can name any number of tenants.
  std::vector<TenantUsage> tenants{};
};

/// Keeps the `count` tenants that used most CPU time, and the `count` others that were refused most.
void keep_leading_tenants(std::vector<TenantUsage>& tenants, std::size_t count);

/// Takes a Reading each second and keeps a minute of them, so that the page can show what happened before it
/// was opened. It has a plain thread, since waking a runtime would cost an idle server more than the Reading.
class History {
 public:
  using Readings = std::deque<std::shared_ptr<const Reading>>;

  History(Runtime& runtime, const http::Server& server);
  History(const History&) = delete;
  History& operator=(const History&) = delete;
  ~History();

  /// Oldest first, and never empty. For any thread.
  Readings readings() const;
  TimePoint start() const noexcept { return start_; }

 private:
  void run(Runtime& runtime, const http::Server& server);

  const TimePoint start_ = now();
  mutable Mutex mutex_;
  Readings readings_;
  Event stop_;
  std::thread thread_;
};

}  // namespace weft::detail

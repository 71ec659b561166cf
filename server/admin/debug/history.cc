#include "server/admin/debug/history.h"

#include <pthread.h>

#include <algorithm>
#include <functional>
#include <mutex>
#include <utility>

#include "runtime/ext/base.h"
#include "runtime/ext/diagnostics.h"
#include "server/pipeline/stats.h"
#include "server/server_state.h"

namespace weft::detail {
namespace {

constexpr Duration kReadingInterval = 1s;
/// Sixty intervals need 61 readings.
constexpr std::size_t kReadingsKept = 61;
constexpr std::size_t kTenantsPerReading = 32;

Reading::Route route_reading(ServerStats::Route& route) {
  Reading::Route reading{.name = route.account->name(),
                         .duration = std::move(route.duration),
                         .cpu = route.account->cpu_time(),
                         .preemptions = route.account->preemptions.value(),
                         .handoffs = route.account->handoffs.value()};
  for (const ServerStats::Outcome& outcome : route.outcomes) {
    if (outcome.code >= 500) reading.server_errors += outcome.count;
  }
  return reading;
}

}  // namespace

Reading Reading::take(Runtime& runtime, const http::Server& server) {
  Reading reading{.time = now(),
                  .cpu = read_clock(CLOCK_PROCESS_CPUTIME_ID),
                  .sizing = read_sizing(runtime),
                  .scheduler = read_stats(runtime)};
  if (reading.sizing.cgroup_limit) reading.throttling = cgroup::read_throttling(*reading.sizing.cgroup_limit);
  reading.processors = read_processors(runtime, reading.scheduler.procs);
  settle_accounts(runtime);
  ServerStats stats = read_stats(server);
  reading.connections = stats.idle_connections + stats.active_connections;
  reading.memory = read_memory(runtime);
  for (ServerStats::Route& route : stats.routes) {
    reading.held_by_requests += route.account->memory;
    reading.routes.push_back(route_reading(route));
  }
  return reading;
}

void keep_leading_tenants(std::vector<TenantUsage>& tenants, std::size_t count) {
  const auto after = [&](auto first) {
    return std::ranges::next(first, static_cast<std::ptrdiff_t>(count), tenants.end());
  };
  std::ranges::sort(tenants, std::greater{}, &TenantUsage::cpu);
  const auto others = after(tenants.begin());
  std::ranges::sort(others, tenants.end(), std::greater{}, &TenantUsage::refusals);
  tenants.erase(std::ranges::find(others, after(others), 0U, &TenantUsage::refusals), tenants.end());
  tenants.shrink_to_fit();
}

History::History(Runtime& runtime, const http::Server& server)
    : readings_{std::make_shared<Reading>(Reading::take(runtime, server))},
      thread_([this, &runtime, &server] { run(runtime, server); }) {}

History::~History() {
  stop_.set();
  thread_.join();
}

History::Readings History::readings() const {
  const std::scoped_lock lock{mutex_};
  return readings_;
}

void History::run(Runtime& runtime, const http::Server& server) {
  pthread_setname_np(pthread_self(), "weft-history");
  while (!stop_.wait(now() + kReadingInterval)) {
    try {
      auto reading = std::make_shared<Reading>(Reading::take(runtime, server));
      reading->tenants = take_recent_tenant_usage(runtime);
      keep_leading_tenants(reading->tenants, kTenantsPerReading);
      const std::scoped_lock lock{mutex_};
      readings_.push_back(std::move(reading));
      if (readings_.size() > kReadingsKept) readings_.pop_front();
    } catch (const std::bad_alloc&) {
      // Readings hold totals, so the next one covers the gap, except for the tenants.
    }
  }
}

}  // namespace weft::detail

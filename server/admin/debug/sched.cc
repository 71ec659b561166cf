#include "server/admin/debug/sched.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "runtime/ext/base.h"
#include "runtime/ext/diagnostics.h"
#include "server/admin/debug/wire.h"
#include "server/message/target.h"
#include "server/pipeline/stats.h"
#include "server/server_state.h"

namespace weft::detail {
namespace {

constexpr std::size_t kTopRoutes = 10;
constexpr std::size_t kTopTenants = 4;

/// Rounds to six decimal places, which halves the size of the JSON.
double rounded(double number) { return std::round(number * 1e6) / 1e6; }

/// What a histogram observed between two readings.
class Observed {
 public:
  explicit Observed(std::span<const Duration> bounds) : bounds_(bounds), counts_(bounds.size() + 1) {}

  Observed& add(const HistogramTotals& before, const HistogramTotals& after) {
    for (std::size_t i = 0; i < counts_.size(); ++i) counts_[i] += after.counts[i] - before.counts[i];
    sum_seconds_ += after.sum_seconds - before.sum_seconds;
    return *this;
  }

  std::uint64_t count() const { return std::accumulate(counts_.begin(), counts_.end(), std::uint64_t{0}); }

  /// The value of that rank, in seconds, interpolated within its bucket. A bucket ends at `longest`, or the
  /// estimate could exceed every real value. Null if nothing was observed.
  Json quantile(double share, Duration longest) const {
    if (count() == 0) return {};
    double rank = std::ceil(share * static_cast<double>(count()));
    std::size_t bucket = 0;
    for (; rank > static_cast<double>(counts_[bucket]); ++bucket)
      rank -= static_cast<double>(counts_[bucket]);

    const double low = bucket == 0 ? 0 : to_seconds(bounds_[bucket - 1]);
    if (bucket < bounds_.size()) longest = std::min(longest, bounds_[bucket]);
    const double high = std::max(low, std::min(to_seconds(longest), sum_seconds_));
    return rounded(std::lerp(low, high, rank / static_cast<double>(counts_[bucket])));
  }

 private:
  std::span<const Duration> bounds_;
  std::vector<std::uint64_t> counts_;
  double sum_seconds_ = 0;
};

Json limit_json(const Reading& reading) {
  return reading.sizing.cpu_limit ? Json(*reading.sizing.cpu_limit) : Json();
}

Json fiber_states_json(const SchedulerStats::Fibers& fibers) {
  return {{"running", fibers.running},
          {"runnable", fibers.runnable},
          {"waiting", fibers.waiting},
          {"blocked", fibers.blocked},
          {"hibernating", fibers.hibernating}};
}

Json processors_json(const Reading& reading) {
  Json processors = Json::array();
  for (const ProcessorStats& processor : reading.processors) {
    processors.push_back({{"id", processors.size()},
                          {"running", processor.is_running},
                          {"queue", processor.queue},
                          {"switches", processor.switches},
                          {"steals", processor.steals}});
  }
  return processors;
}

Json second_json(const Reading& before, const Reading& after, const RequestLog& log, TimePoint present) {
  const double length = to_seconds(after.time - before.time);
  const auto rate = [length](auto amount) { return rounded(static_cast<double>(amount) / length); };
  const SchedulerStats& was = before.scheduler;
  const SchedulerStats& is = after.scheduler;

  Observed requests{kRequestDurationBounds};
  Duration longest{};
  std::uint64_t server_errors = 0;
  Json errors_by_route = Json::object();
  for (std::size_t i = 0; i < after.routes.size(); ++i) {
    const Reading::Route& route = after.routes[i];
    if (route.duration.counts == before.routes[i].duration.counts &&
        route.server_errors == before.routes[i].server_errors)
      continue;
    requests.add(before.routes[i].duration, route.duration);
    longest = std::max(longest, log.longest(i, before.time, after.time));
    const std::uint64_t errors = route.server_errors - before.routes[i].server_errors;
    server_errors += errors;
    if (errors > 0) errors_by_route[route.name] = errors;
  }
  const auto p99_of = [&](HistogramTotals SchedulerStats::* waits) {
    return Observed{(is.*waits).bounds}.add(was.*waits, is.*waits).quantile(0.99, longest);
  };
  Json running = Json::array();
  for (const ProcessorStats& processor : after.processors) running.push_back(processor.is_running);
  Json busy = Json::array();
  for (std::size_t i = 0; i < std::min(before.processors.size(), after.processors.size()); ++i)
    busy.push_back(
        std::clamp(rate(to_seconds(after.processors[i].busy - before.processors[i].busy)), 0.0, 1.0));
  // Another cgroup's counts take over when its limit becomes the tightest.
  const bool is_same_cgroup = before.throttling.periods > 0 &&
                              after.throttling.periods >= before.throttling.periods &&
                              after.throttling.throttled_periods >= before.throttling.throttled_periods;
  const std::uint64_t periods = is_same_cgroup ? after.throttling.periods - before.throttling.periods : 0;
  const std::uint64_t throttled =
      is_same_cgroup ? after.throttling.throttled_periods - before.throttling.throttled_periods : 0;

  return {{"seconds_ago", rounded(to_seconds(present - after.time))},
          {"requests_per_second", rate(requests.count())},
          {"errors_per_second", rate(server_errors)},
          {"errors_by_route", std::move(errors_by_route)},
          {"p50_seconds", requests.quantile(0.5, longest)},
          {"p99_seconds", requests.quantile(0.99, longest)},
          {"sched_p99_seconds", p99_of(&SchedulerStats::latency)},
          {"admission_p99_seconds", p99_of(&SchedulerStats::admission_waits)},
          {"admission_queue", is.admission_queue},
          {"cpus_used", rate(to_seconds(after.cpu - before.cpu))},
          {"cpu_limit", limit_json(after)},
          {"paced_share", rate(to_seconds(is.paced - was.paced))},
          {"throttled_periods", throttled},
          {"throttled_share",
           periods > 0 ? rounded(static_cast<double>(throttled) / static_cast<double>(periods)) : 0},
          {"preemptions_per_second", rate(is.workers.preemptions - was.workers.preemptions)},
          {"handoffs_per_second", rate(is.workers.handoffs - was.workers.handoffs)},
          {"threads", is.workers.threads},
          {"memory",
           {{"used_bytes", after.memory.used},
            {"limit_bytes", after.memory.limit},
            {"held_by_requests_bytes", after.held_by_requests},
            {"paused", after.memory.paused}}},
          {"fibers", fiber_states_json(is.fibers)},
          {"running", std::move(running)},
          {"busy", std::move(busy)}};
}

Json top_routes_json(const Reading& before, const Reading& after, const RequestLog& log, Runtime& runtime) {
  const auto cpu = [&](std::size_t i) { return after.routes[i].cpu - before.routes[i].cpu; };
  std::vector<std::size_t> order(after.routes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater{}, cpu);

  Json routes = Json::array();
  for (const std::size_t i : order) {
    const Reading::Route& was = before.routes[i];
    const Reading::Route& is = after.routes[i];
    const Observed requests = Observed{kRequestDurationBounds}.add(was.duration, is.duration);
    const int queued = queued_requests(runtime, is.name);
    if (requests.count() == 0 && cpu(i) <= 0s && queued == 0) continue;
    // A route that fails cheaply must not be hidden by busier ones.
    if (routes.size() >= kTopRoutes && is.server_errors == was.server_errors) continue;
    routes.push_back({{"route", is.name},
                      {"cpu_seconds", rounded(to_seconds(cpu(i)))},
                      {"requests", requests.count()},
                      {"errors", is.server_errors - was.server_errors},
                      {"queued", queued},
                      {"p99_seconds", requests.quantile(0.99, log.longest(i, before.time, after.time))},
                      {"preemptions", is.preemptions - was.preemptions},
                      {"handoffs", is.handoffs - was.handoffs}});
    if (routes.size() == 2 * kTopRoutes) break;
  }
  return routes;
}

Json top_tenants_json(const History::Readings& readings) {
  std::map<std::string, TenantUsage> by_label;
  for (const auto& reading : readings) {
    for (const TenantUsage& usage : reading->tenants) {
      TenantUsage& total = by_label[as_utf8(usage.name)];
      total.cpu += usage.cpu;
      total.refusals += usage.refusals;
    }
  }
  std::vector<TenantUsage> tenants;
  tenants.reserve(by_label.size());
  for (const auto& [label, total] : by_label) tenants.push_back({label, total.cpu, total.refusals});
  keep_leading_tenants(tenants, kTopTenants);

  Json list = Json::array();
  for (const TenantUsage& tenant : tenants) {
    list.push_back({{"name", or_null(tenant.name)},
                    {"cpu_seconds", rounded(to_seconds(tenant.cpu))},
                    {"refused", tenant.refusals}});
  }
  return list;
}

}  // namespace

std::string sched_json(std::string_view program, Runtime& runtime, const http::Server& server,
                       const History& history, const Buttons& buttons, std::string_view objections) {
  const History::Readings past = history.readings();
  const Reading present = Reading::take(runtime, server);
  const SchedulerStats& stats = present.scheduler;
  const RequestLog& log = ServerState::of(server).request_log();

  Json seconds = Json::array();
  for (std::size_t i = 1; i < past.size(); ++i)
    seconds.push_back(second_json(*past[i - 1], *past[i], log, present.time));

  return to_json_text({{"program", program},
                       {"listen", server.address()},
                       {"not_ready", or_null(objections)},
                       {"run_id", std::to_string(history.start().time_since_epoch().count())},
                       {"uptime_seconds", rounded(to_seconds(present.time - history.start()))},
                       {"cpus", present.sizing.cpus},
                       {"cpu_limit", limit_json(present)},
                       {"procs", stats.procs},
                       {"processors", processors_json(present)},
                       {"global_queue", stats.global_queue + stats.workers.returning},
                       {"background_queue", stats.workers.background},
                       {"admission_queue", stats.admission_queue},
                       {"threads", stats.workers.threads},
                       {"connections", present.connections},
                       {"fibers", fiber_states_json(stats.fibers)},
                       {"orphans", list_orphans(runtime).size()},
                       {"preemptions", stats.workers.preemptions},
                       {"handoffs", stats.workers.handoffs},
                       {"routes", top_routes_json(*past.front(), present, log, runtime)},
                       {"tenants", top_tenants_json(past)},
                       {"experiments", buttons.statuses()},
                       {"history", std::move(seconds)}});
}

}  // namespace weft::detail

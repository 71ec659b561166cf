#include "server/pipeline/counters.h"

#include <algorithm>
#include <array>
#include <map>

#include "server/message/syntax.h"

namespace weft::detail {
namespace {

[[gnu::noinline]] void add_phases(std::span<Counter> totals, const RequestTiming& timing,
                                  TimePoint end) noexcept {
  const Phases phases = timing.read(end);
  for (std::size_t i = 0; i < phases.size(); ++i) {
    if (phases[i] > Duration{}) totals[i].add_shared(phases[i].count());
  }
}

}  // namespace

ServerCounters::RouteCounters::~RouteCounters() {
  for (Outcome* each = outcomes; each;) delete std::exchange(each, each->next);
}

// Two fibers may add the same outcome at once. That does no harm, because read() sums them.
ServerCounters::Outcome& ServerCounters::RouteCounters::outcome(std::uint8_t method, int status) {
  for (Outcome* each = outcomes.load(std::memory_order_acquire); each; each = each->next) {
    if (each->status == status && each->method == method) return *each;
  }
  auto* made = new Outcome(method, status);
  while (!outcomes.compare_exchange_weak(made->next, made)) {
  }
  return *made;
}

ServerCounters::ServerCounters(std::span<const char* const> route_names)
    : route_names_(route_names),
      shards_([count = route_names.size()] { return std::make_unique<Shard>(count); }) {}

void ServerCounters::end_request(std::size_t route, std::string_view method, int status,
                                 const RequestTiming& timing, TimePoint arrived, TimePoint answered) noexcept
    try {
  Shard& shard = shards_.local();
  RouteCounters& counters = shard.routes[route];
  counters.outcome(method_index(method), status).count.add_shared();
  const Duration duration = answered - arrived;
  counters.duration.observe_shared(duration);
  if (timing.is_detailed() || duration < timing.first_queueing()) {
    add_phases(counters.phases, timing, answered);
  } else {
    counters.phases[static_cast<std::size_t>(Phase::kQueued)].add_shared(timing.first_queueing().count());
    counters.phases[static_cast<std::size_t>(Phase::kCpu)].add_shared(
        (duration - timing.first_queueing()).count());
  }
  shard.requests_ended.add_shared();
} catch (const std::bad_alloc&) {
  fallback_.requests_ended.add_shared();
}

[[gnu::noinline]] void ServerCounters::end_stream(std::size_t route, Duration duration) noexcept try {
  shards_.local().routes[route].stream_duration.observe_shared(duration);
} catch (const std::bad_alloc&) {
  // The count is dropped.
}

ServerStats ServerCounters::read(std::uint64_t connections) const {
  const auto sum = [this](Counter Shard::* counter) {
    std::uint64_t total = (fallback_.*counter).value();
    shards_.for_each([&](const Shard& each) { total += (each.*counter).value(); });
    return total;
  };
  const auto gauge = [&](Counter Shard::* up, Counter Shard::* down) {
    const std::uint64_t ended = sum(down);  // It is read first, so that the gauge is never negative.
    return sum(up) - ended;
  };
  ServerStats stats;
  stats.requests_in_flight = gauge(&Shard::requests_begun, &Shard::requests_ended);
  stats.active_connections = std::min(gauge(&Shard::activations, &Shard::deactivations), connections);
  stats.idle_connections = connections - stats.active_connections;

  std::vector<const Shard*> processors;
  shards_.for_each([&](const Shard& each) { processors.push_back(&each); });
  for (std::size_t i = 0; i < route_names_.size(); ++i) {
    ServerStats::Route route{route_names_[i],
                             {},
                             Histogram<kRequestDurationBounds>::empty_totals(),
                             &CpuAccount::named(route_names_[i]),
                             Histogram<kStreamDurationBounds>::empty_totals()};
    std::map<std::pair<std::uint8_t, int>, std::uint64_t> counts;
    for (const Shard* processor : processors) {
      const RouteCounters& own = processor->routes[i];
      own.duration.add_to(route.duration);
      own.stream_duration.add_to(route.stream_duration);
      for (std::size_t phase = 0; phase < own.phases.size(); ++phase)
        route.phase_seconds[phase] += static_cast<double>(own.phases[phase].value()) * 1e-9;
      for (const Outcome* each = own.outcomes.load(std::memory_order_acquire); each; each = each->next) {
        counts[{each->method, each->status}] += each->count.value();
      }
    }
    for (const auto& [key, count] : counts)
      route.outcomes.push_back({std::string{method_name(key.first)}, key.second, count});
    stats.routes.push_back(std::move(route));
  }
  return stats;
}

}  // namespace weft::detail

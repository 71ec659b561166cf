#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "server/admin/debug/routes.h"
#include "server/admin/debug/wire.h"
#include "server/message/target.h"
#include "server/server_state.h"

namespace weft::detail {
namespace {

constexpr std::size_t kMostListed = 10'000;
/// The running requests to choose from, unless more are to be listed.
constexpr std::size_t kRunningCandidates = 1000;

struct RequestFilter {
  bool matches(std::string_view its_id, TraceId trace_id, std::string_view its_route) const {
    return (!id || id == its_id || (trace_id && id == trace_id.to_string())) &&
           (!route || route == its_route);
  }

  /// A request id or a trace id.
  std::optional<std::string_view> id;
  std::optional<std::string_view> route;
  /// The longest time since a request ended.
  Duration max_age;
  bool is_latest_first;
  std::size_t per_route;
  std::size_t limit;
};

/// A request that has finished, or one that is now in the phase `running_in`.
struct ListedRequest {
  RequestRecord record;
  std::optional<Phase> running_in;
};

struct RequestListing {
  std::vector<ListedRequest> requests;
  /// Whether a limit has left out some that match.
  bool has_more = false;
  /// Of every known request, whether or not it matches.
  std::set<std::string_view> routes;
};

RequestFilter request_filter_of(const http::Request& request) {
  const std::string_view sort = request.query("sort").value_or("slowest");
  if (sort != "slowest" && sort != "latest") throw http::Error{400, "sort must be slowest or latest."};
  const auto count = [&](std::string_view name, double otherwise) {
    return static_cast<std::size_t>(number_parameter(request, name, otherwise, 1, kMostListed));
  };
  return {.id = request.query("id"),
          .route = request.query("route"),
          .max_age = scaled(1s, number_parameter(request, "seconds", 600, 0, 600)),
          .is_latest_first = sort == "latest",
          .per_route = count("per_route", kMostListed),
          .limit = count("limit", 200)};
}

void sort_and_limit(RequestListing& listing, const RequestFilter& filter) {
  std::ranges::sort(listing.requests, std::greater{}, [&](const ListedRequest& each) {
    return std::pair{filter.is_latest_first ? each.record.ended : TimePoint{}, each.record.duration};
  });
  std::map<std::string_view, std::size_t> by_route;
  std::vector<ListedRequest> kept;
  for (const ListedRequest& each : listing.requests) {
    if (kept.size() < filter.limit && ++by_route[each.record.route] <= filter.per_route) kept.push_back(each);
  }
  listing.has_more = kept.size() < listing.requests.size();
  listing.requests = std::move(kept);
}

RequestListing list_requests(Runtime& runtime, const http::Server& server, const RequestFilter& filter) {
  RequestListing listing;
  const TimePoint time = now();
  const auto is_wanted = [&](const RunningRequest& each) {
    listing.routes.insert(each.route);
    return filter.matches(each.id, each.state.trace_id, each.route);
  };
  for (const auto& [id, route, state] :
       list_running_requests(runtime, std::max(filter.limit, kRunningCandidates), is_wanted)) {
    RequestRecord record{.trace_id = state.trace_id,
                         .route = route,
                         .tenant = ShortText<63>{state.tenant ? state.tenant->name() : ""},
                         .ended = kNever,
                         .duration = state.phases.total(),
                         .phases = state.phases,
                         .peak_memory = state.peak_memory};
    record.id.advance(id);
    listing.requests.push_back({record, state.phase});
  }
  for (const RequestRecord& record : ServerState::of(server).request_log().read(time)) {
    listing.routes.insert(record.route);
    if (time - record.ended <= filter.max_age &&
        filter.matches(record.id.to_string(), record.trace_id, record.route))
      listing.requests.push_back({record, {}});
  }
  sort_and_limit(listing, filter);
  return listing;
}

double rounded_milliseconds(Duration duration) { return std::round(to_milliseconds(duration) * 1e4) / 1e4; }

Json request_json(const ListedRequest& listed) {
  const auto& [record, running_in] = listed;
  Json phases = Json::object();
  for (std::size_t i = 0; i < kPhaseNames.size(); ++i)
    phases[std::string{kPhaseNames[i]}] = rounded_milliseconds(record.phases[i]);
  Json longest_wait;
  if (const TimedWait& wait = record.longest_wait; wait.length > Duration{}) {
    longest_wait = {{"phase", name_of(wait.phase)},
                    {"ms", rounded_milliseconds(wait.length)},
                    {"at", place_of_wait(wait.site, wait.stack)},
                    {"for", or_null(wait.subject.view())}};
  }
  return {{"id", record.id.to_string()},
          {"trace_id", or_null(record.trace_id.to_string())},
          {"route", record.route},
          {"method", or_null(record.method.view())},
          {"path", or_null(record.path.view())},
          {"tenant", or_null(record.tenant.view())},
          {"status", running_in ? Json() : Json(record.status)},
          {"running", running_in.has_value()},
          {"running_in", running_in ? Json(name_of(*running_in)) : Json()},
          {"seconds_ago", running_in ? 0 : std::round(to_seconds(now() - record.ended) * 1e3) / 1e3},
          {"duration_ms", rounded_milliseconds(record.duration)},
          {"phases_ms", std::move(phases)},
          {"tasks_cpu_ms", rounded_milliseconds(record.tasks_cpu)},
          {"memory_bytes", record.peak_memory},
          {"longest_wait", std::move(longest_wait)}};
}

std::string request_text(const ListedRequest& listed) {
  const auto& [record, running_in] = listed;
  std::string text = fmt::format("{:.1f} ms  ", to_milliseconds(record.duration));
  if (running_in) {
    text += fmt::format("{}  RUNNING, now in {}", record.route, name_of(*running_in));
  } else {
    text += fmt::format("{} {}  {}  {:.0f} s ago", as_utf8(record.method.view()), as_utf8(record.path.view()),
                        record.status, to_seconds(now() - record.ended));
  }
  text += "\n  request " + record.id.to_string();
  if (record.trace_id) text += ", trace " + record.trace_id.to_string();
  if (!record.tenant.view().empty()) text += ", tenant " + as_utf8(record.tenant.view());
  text += '\n';

  constexpr int kBarWidth = 40;
  for (std::size_t i = 0; i < kPhaseNames.size(); ++i) {
    if (record.phases[i] <= Duration{}) continue;
    const std::string bar(kBarWidth * record.phases[i] / record.duration, '#');
    text += fmt::format("  {:<10}{:>10.3f} ms{}{}\n", kPhaseNames[i], to_milliseconds(record.phases[i]),
                        bar.empty() ? "" : "  ", bar);
  }
  if (record.tasks_cpu > Duration{})
    text += fmt::format("  its tasks used {:.1f} ms of CPU time\n", to_milliseconds(record.tasks_cpu));
  if (record.peak_memory >= kKiB) text += fmt::format("  it held up to {} KiB\n", record.peak_memory / kKiB);
  if (const TimedWait& wait = record.longest_wait; wait.length > Duration{}) {
    text += fmt::format("  longest wait: {:.1f} ms of {} at {}\n", to_milliseconds(wait.length),
                        name_of(wait.phase), place_of_wait(wait.site, wait.stack));
    if (!wait.subject.view().empty()) text += "    for: " + as_utf8(wait.subject.view()) + '\n';
  }
  return text;
}

}  // namespace

void serve_requests(Runtime& runtime, const http::Server& server, http::Request& request,
                    http::Response& response) {
  require_known_parameters(request, {"id", "route", "seconds", "sort", "per_route", "limit", "format"});
  const bool is_json = wants_json(request, "text");
  const auto [listed, has_more, routes] = list_requests(runtime, server, request_filter_of(request));
  if (is_json) {
    Json requests = Json::array();
    for (const ListedRequest& each : listed) requests.push_back(request_json(each));
    return response.json(
        to_json_text({{"requests", std::move(requests)}, {"has_more", has_more}, {"routes", routes}}));
  }
  std::string text = listed.empty() ? "No such request is running, or among the slowest or latest.\n" : "";
  for (const ListedRequest& each : listed) text.append(text.empty() ? "" : "\n").append(request_text(each));
  response.text(text);
}

}  // namespace weft::detail

#include <ranges>

#include "server/admin/debug/pprof.h"
#include "server/admin/debug/routes.h"
#include "server/admin/debug/wire.h"

namespace weft::detail {
namespace {

void send_pprof(PprofWriter profile, std::string_view name, http::Response& response) {
  response.header("Content-Type", "application/octet-stream")
      .header("Content-Disposition", fmt::format(R"(attachment; filename="weft-{}.pb.gz")", name))
      .body(std::move(profile).finish());
}

/// For the live page's flame graph. Stacks are outermost first.
Json profile_json(const CpuProfile& profile) {
  Json stacks = Json::array();
  for (const CpuProfile::Entry& entry : profile.entries) {
    Json functions = Json::array();
    for (const Frame& frame : std::views::reverse(entry.stack)) functions.push_back(frame.function);
    stacks.push_back({{"route", or_null(entry.route)},
                      {"tenant", or_null(entry.tenant)},
                      {"cpu_seconds", to_seconds(entry.samples * CpuProfile::kPeriod)},
                      {"functions", std::move(functions)}});
  }
  return {{"seconds", to_seconds(profile.length)}, {"stacks", std::move(stacks)}};
}

}  // namespace

void serve_cpu_profile(http::Request& request, http::Response& response) {
  require_known_parameters(request, {"seconds", "format"});
  const bool is_json = wants_json(request, "pprof");
  const std::optional<CpuProfile> profile =
      record_cpu_profile(scaled(1s, number_parameter(request, "seconds", 30, 0.1, 300)));
  if (!profile) throw http::Error{409, "Another profile is being recorded."};
  if (is_json) return response.json(to_json_text(profile_json(*profile)));

  const std::int64_t period = CpuProfile::kPeriod.count();
  PprofWriter writer{{{"samples", "count"}, {"cpu", "nanoseconds"}}, period, profile->length};
  for (const CpuProfile::Entry& entry : profile->entries) {
    const auto samples = static_cast<std::int64_t>(entry.samples);
    writer.add(entry.stack, {samples, samples * period}, {{"route", entry.route}, {"tenant", entry.tenant}});
  }
  send_pprof(std::move(writer), "cpu", response);
}

// The route is also the outermost frame, so that every view of pprof shows it.
void serve_heap_profile(http::Request& request, http::Response& response) {
  require_known_parameters(request, {});
  std::optional<HeapProfile> profile = read_heap_profile();
  if (!profile) throw http::Error{501, "A heap profile needs jemalloc, with prof:true."};
  PprofWriter writer{{{"inuse_objects", "count"}, {"inuse_space", "bytes"}}, profile->period, {}};
  for (HeapProfile::Entry& entry : profile->entries) {
    if (!entry.route.empty()) entry.stack.push_back({fmt::format("[route {}]", entry.route)});
    writer.add(entry.stack, {entry.blocks, entry.bytes}, {{"route", entry.route}});
  }
  send_pprof(std::move(writer), "heap", response);
}

void mark_error_for_pprof(http::Request& request, http::Response& response, const http::Error&) {
  if (request.path().starts_with("/debug/pprof/")) response.header("X-Go-Pprof", "1");
}

void serve_fiber_profile(Runtime& runtime, http::Request& request, http::Response& response) {
  require_known_parameters(request, {});
  PprofWriter writer{{{"fibers", "count"}}, 1, {}};
  for (Dump::Group& group : take_dump(runtime, {.max_listed = 0}).groups) {
    if (group.stack.empty()) group.stack.push_back({fmt::format("[{}]", group.state), group.spawned_at});
    writer.add(group.stack, {static_cast<std::int64_t>(group.count)},
               {{"route", group.route}, {"state", group.is_orphan ? "orphaned" : group.state}});
  }
  send_pprof(std::move(writer), "fibers", response);
}

}  // namespace weft::detail

#include "server/admin/tenant_metrics.h"

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "server/message/target.h"
#include "server/metrics/exposition.h"

namespace weft::detail {
namespace {

constexpr std::size_t kMaxRemembered = 4096;
constexpr double kDecayPerScrape = 0.8;
// A tenant that is only ever refused, or only waits, must be named too.
constexpr double kSecondsPerRefusal = 0.001;
constexpr double kSecondsPerByte = 0.01 / kMiB;

double score_of(const TenantUsage& usage) noexcept {
  return to_seconds(usage.cpu) + kSecondsPerRefusal * static_cast<double>(usage.refusals) +
         kSecondsPerByte * static_cast<double>(usage.memory);
}

}  // namespace

void TenantMetrics::add(std::span<const TenantUsage> usage) {
  std::vector<const TenantUsage*> busiest_first;
  for (const TenantUsage& each : usage) busiest_first.push_back(&each);
  std::ranges::sort(busiest_first, std::greater{}, [](const TenantUsage* each) { return score_of(*each); });

  const std::scoped_lock guard{mutex_};
  for (auto& [label, series] : known_) {
    series.recent *= kDecayPerScrape;
    series.memory = 0;
  }
  other_.memory = 0;
  std::size_t rank = 0;
  for (const TenantUsage* each : busiest_first) {
    const std::string label = as_utf8(each->name);
    const auto found = known_.find(label);
    const bool is_shown = found != known_.end() && found->second.is_shown;
    const bool may_be_shown = rank++ < kMaxShown && !label.empty() && label != "other";
    Series& series = is_shown ? found->second : may_be_shown ? series_for(label, score_of(*each)) : other_;
    series.cpu += each->cpu;
    series.refusals += each->refusals;
    series.memory += each->memory;
    series.recent += score_of(*each);
  }
}

// Shows the tenant if there is room, or if it is busier than one that is shown.
TenantMetrics::Series& TenantMetrics::series_for(const std::string& label, double score) {
  const auto least_recent = [this](bool is_shown) {
    return std::ranges::min_element(known_, {}, [is_shown](const auto& each) {
      return std::pair{each.second.is_shown != is_shown, each.second.recent};
    });
  };
  const auto shown = std::ranges::count_if(known_, [](const auto& each) { return each.second.is_shown; });
  if (std::cmp_greater_equal(shown, kMaxShown)) {
    Series& quietest = least_recent(true)->second;
    if (quietest.recent >= score) return other_;
    quietest.is_shown = false;
  }
  if (known_.size() >= kMaxRemembered && !known_.contains(label)) known_.erase(least_recent(false));
  Series& series = known_[label];
  series.is_shown = true;
  return series;
}

void TenantMetrics::collect(Exposition& out) {
  Exposition::Family cpu =
      out.counter("weft_tenant_cpu_seconds_total", "CPU time of a tenant's requests and their helpers.");
  Exposition::Family refusals =
      out.counter("weft_tenant_refusals_total",
                  "A tenant's requests that got a 503 for lack of CPU time, memory or threads.");
  Exposition::Family memory = out.gauge("weft_tenant_memory_bytes", "What a tenant's waiting requests hold.");
  const auto add_series = [&](const std::string& label, const Series& series) {
    cpu.add(to_seconds(series.cpu), {{"tenant", label}});
    refusals.add(series.refusals, {{"tenant", label}});
    memory.add(series.memory, {{"tenant", label}});
  };
  const std::scoped_lock guard{mutex_};
  for (const auto& [label, series] : known_) {
    if (series.is_shown) add_series(label, series);
  }
  add_series("other", other_);
}

}  // namespace weft::detail

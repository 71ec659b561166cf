#include "server/metrics/exposition.h"

#include <algorithm>
#include <limits>

#include <prometheus/text_serializer.h>

#include "runtime/ext/base.h"
#include "server/message/target.h"
#include "server/message/utf8.h"

namespace weft::detail {
namespace {

// Prometheus rejects a whole scrape for one byte that is not UTF-8.
void make_scrapable(std::string& text) {
  if (!is_utf8(text)) text = as_utf8(text);
}

}  // namespace

Exposition::Family& Exposition::Family::add_value(double value, const metrics::Labels& labels) {
  return insert({.counter = {value}, .gauge = {value}}, labels);
}

prometheus::ClientMetric* Exposition::Family::find(const metrics::Labels& labels) const {
  if (!entry_) return nullptr;
  const auto is_same = [](const auto& own, const auto& given) {
    return own.name == given.first && own.value == given.second;
  };
  for (prometheus::ClientMetric& series : entry_->family.metric) {
    if (std::ranges::equal(series.label, labels, is_same)) return &series;
  }
  return nullptr;
}

Exposition::Family& Exposition::Family::increase(std::uint64_t amount, const metrics::Labels& labels) {
  prometheus::ClientMetric* series = find(labels);
  if (!series) return add(amount, labels);
  series->gauge.value = series->counter.value += static_cast<double>(amount);
  return *this;
}

Exposition::Family& Exposition::Family::lower_to(std::int64_t value) {
  prometheus::ClientMetric* series = find({});
  if (!series) return add(value);
  series->gauge.value = std::min(series->gauge.value, static_cast<double>(value));
  return *this;
}

Exposition::Family& Exposition::Family::add(std::span<const double> bounds,
                                            std::span<const std::uint64_t> counts, double sum,
                                            const metrics::Labels& labels) {
  prometheus::ClientMetric::Histogram histogram{.sample_sum = sum};
  for (std::size_t i = 0; i < counts.size(); ++i) {
    histogram.sample_count += counts[i];
    const double bound = i < bounds.size() ? bounds[i] : std::numeric_limits<double>::infinity();
    histogram.bucket.push_back({.cumulative_count = histogram.sample_count, .upper_bound = bound});
  }
  return insert({.histogram = std::move(histogram)}, labels);
}

Exposition::Family& Exposition::Family::add(const HistogramTotals& totals, const metrics::Labels& labels) {
  std::vector<double> bounds(totals.bounds.size());
  std::ranges::transform(totals.bounds, bounds.begin(), to_seconds);
  return add(bounds, totals.counts, totals.sum_seconds, labels);
}

Exposition::Family& Exposition::Family::insert(prometheus::ClientMetric series,
                                               const metrics::Labels& labels) {
  for (const auto& [name, value] : labels) series.label.push_back({name, value});
  for (prometheus::ClientMetric::Label& label : series.label) make_scrapable(label.value);
  std::sort(series.label.begin(), series.label.end());
  if (entry_ && entry_->series.insert(series.label).second)
    entry_->family.metric.push_back(std::move(series));
  return *this;
}

Exposition::Family Exposition::counter(const std::string& name, const std::string& help) {
  return family(name, help, prometheus::MetricType::Counter);
}

Exposition::Family Exposition::gauge(const std::string& name, const std::string& help) {
  return family(name, help, prometheus::MetricType::Gauge);
}

Exposition::Family Exposition::histogram(const std::string& name, const std::string& help) {
  return family(name, help, prometheus::MetricType::Histogram);
}

void Exposition::merge(const prometheus::MetricFamily& other) {
  Family target = family(other.name, other.help, other.type);
  for (const prometheus::ClientMetric& series : other.metric) target.insert(series);
}

std::string Exposition::to_text() && {
  std::vector<prometheus::MetricFamily> families;
  families.reserve(entries_.size());
  for (auto& [name, entry] : entries_) families.push_back(std::move(entry.family));
  return prometheus::TextSerializer{}.Serialize(families);
}

Exposition::Family Exposition::family(const std::string& name, const std::string& help,
                                      prometheus::MetricType type) {
  Entry& entry = entries_.try_emplace(name, Entry{{.name = name, .help = help, .type = type}}).first->second;
  make_scrapable(entry.family.help);
  return Family{entry.family.type == type ? &entry : nullptr};
}

}  // namespace weft::detail

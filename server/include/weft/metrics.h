// A program's own metrics. Each is served at /metrics for as long as it lives:
//
//   weft::metrics::Counter orders{"shop_orders_total", "Orders placed.", {{"channel", "web"}}};
//   orders.add();
//
// Any thread or fiber may update a metric, and an update never locks, waits or allocates. Metrics cannot be
// copied or moved: create each one once, outside any handler.
//
// Metrics may share a name only if they have the same type and help text, and different labels. The
// constructors throw std::invalid_argument for any other duplicate, for a name that Prometheus would reject,
// and for help text that is empty or contains a line break or a backslash.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace weft::detail {
class Instrument;
}  // namespace weft::detail

namespace weft::metrics {

/// Names and values, fixed for the life of a metric.
using Labels = std::map<std::string, std::string>;

/// A total that only grows. By convention its name ends in "_total".
class Counter {
 public:
  Counter(const std::string& name, const std::string& help, const Labels& labels = {});
  ~Counter();

  /// An amount that is negative or not a number is ignored.
  void add(double amount = 1) noexcept {
    if (amount > 0) value_.fetch_add(amount, std::memory_order_relaxed);
  }
  double value() const noexcept { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<double> value_{0};
  std::unique_ptr<detail::Instrument> instrument_;
};

/// A value that goes up and down, from zero.
class Gauge {
 public:
  Gauge(const std::string& name, const std::string& help, const Labels& labels = {});
  ~Gauge();

  void set(double value) noexcept { value_.store(value, std::memory_order_relaxed); }
  void add(double amount) noexcept { value_.fetch_add(amount, std::memory_order_relaxed); }
  double value() const noexcept { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<double> value_{0};
  std::unique_ptr<detail::Instrument> instrument_;
};

/// Counts observations in buckets.
class Histogram {
 public:
  /// `bounds` are the buckets' inclusive upper bounds; a +Inf bucket is added. Also throws
  /// std::invalid_argument unless the bounds are finite and increasing, and for a label named "le".
  Histogram(const std::string& name, const std::string& help, std::vector<double> bounds,
            const Labels& labels = {});
  ~Histogram();

  /// A value that is not a number is ignored.
  void observe(double value) noexcept;

 private:
  const std::vector<double> bounds_;
  std::vector<std::atomic<std::uint64_t>> counts_;
  std::atomic<double> sum_{0};
  std::unique_ptr<detail::Instrument> instrument_;
};

/// Counters, Gauges or Histograms of one name, whose labels are known only as the program runs:
///
///   weft::metrics::Family<weft::metrics::Counter> orders{"shop_orders_total", "Orders placed."};
///   orders.with({{"channel", channel}}).add();
///
/// Clients may choose label values, so after `kMaxSeries` series, every new value becomes "other".
template <class Metric>
class Family {
 public:
  static constexpr std::size_t kMaxSeries = 1000;

  /// Takes the arguments of Metric's constructor that come before its labels.
  Family(const std::string& name, const std::string& help)
      : make_([=](const Labels& labels) { return std::make_unique<Metric>(name, help, labels); }) {}
  Family(const std::string& name, const std::string& help, const std::vector<double>& bounds)
      : make_([=](const Labels& labels) { return std::make_unique<Metric>(name, help, bounds, labels); }) {}

  /// The series lasts as long as the family. It locks, and throws as Metric's constructor does.
  Metric& with(Labels labels) {
    const std::scoped_lock guard{mutex_};
    if (series_.size() >= kMaxSeries && !series_.contains(labels)) {
      for (auto& [name, value] : labels) value = "other";
    }
    const auto found = series_.find(labels);
    return found != series_.end() ? *found->second : *series_.emplace(labels, make_(labels)).first->second;
  }

 private:
  const std::function<std::unique_ptr<Metric>(const Labels&)> make_;
  std::mutex mutex_;
  std::map<Labels, std::unique_ptr<Metric>> series_;
};

}  // namespace weft::metrics

#include "server/pipeline/request_log.h"

#include <algorithm>
#include <chrono>
#include <mutex>
#include <span>
#include <utility>

namespace weft::detail {
namespace {

// Or else one bad minute would hide every later slow request.
constexpr Duration kKeptFor = 10min;
// A token bucket: each request of a burst of 64 is among the latest, and then one in every 10 ms.
constexpr Duration kLatestInterval = 10ms;
constexpr int kLatestBurst = 64;

auto second_of(TimePoint time) noexcept { return std::chrono::floor<std::chrono::seconds>(time); }

}  // namespace

void RequestLog::add(std::size_t route, const RequestRecord& record) {
  RouteLog& log = routes_[route];
  const std::scoped_lock guard{log.mutex};
  if (!log.records) log.records = std::make_unique<Records>();
  Records& records = *log.records;

  if (const TimePoint due = records.next_latest; record.ended >= due) {
    records.latest[records.latest_count++ % records.latest.size()] = record;
    records.next_latest = std::max(due, record.ended - kLatestBurst * kLatestInterval) + kLatestInterval;
  }

  const auto rank = [&](const RequestRecord& each) {
    return each.route && record.ended - each.ended < kKeptFor ? each.duration : Duration{};
  };
  RequestRecord& least = *std::ranges::min_element(records.slowest, {}, rank);
  if (record.duration > rank(least)) least = record;

  const auto second = second_of(record.ended);
  auto& ring = records.slowest_by_second;
  RequestRecord& peak = ring[static_cast<std::size_t>(second.time_since_epoch().count()) % ring.size()];
  if (!peak.route || second_of(peak.ended) != second || record.duration > peak.duration) peak = record;

  log.slow_above = std::min(peak.duration, rank(*std::ranges::min_element(records.slowest, {}, rank)));
  log.all_from = std::min<TimePoint>(records.next_latest, second + 1s);
}

std::vector<RequestRecord> RequestLog::read(TimePoint time) const {
  const auto identity = [](const RequestRecord* record) {
    return std::pair{record->ended, record->duration};
  };
  std::vector<RequestRecord> all;
  std::vector<const RequestRecord*> kept;
  for (const RouteLog& log : routes_) {
    const std::scoped_lock guard{log.mutex};
    if (!log.records) continue;
    const auto keep = [&](std::span<const RequestRecord> records) {
      for (const RequestRecord& record : records) {
        if (record.route && time - record.ended < kKeptFor) kept.push_back(&record);
      }
    };
    kept.clear();
    keep(log.records->slowest);
    keep(log.records->latest);
    keep(log.records->slowest_by_second);
    // One request may be in all three.
    std::ranges::sort(kept, {}, identity);
    kept.erase(std::ranges::unique(kept, {}, identity).begin(), kept.end());
    for (const RequestRecord* record : kept) all.push_back(*record);
  }
  return all;
}

Duration RequestLog::longest(std::size_t route, TimePoint from, TimePoint to) const {
  const RouteLog& log = routes_[route];
  const TimePoint begin = second_of(from);
  const TimePoint end = second_of(to) + 1s;
  const std::scoped_lock guard{log.mutex};
  Duration most{};
  if (!log.records) return most;
  for (const RequestRecord& record : log.records->slowest_by_second) {
    if (record.ended >= begin && record.ended < end) most = std::max(most, record.duration);
  }
  return most;
}

}  // namespace weft::detail

#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <string>

#include "runtime/ext/diagnostics.h"

namespace weft::detail {

class Exposition;

/// Turns the usage of any number of tenants into a bounded number of series. Thread-safe.
///
/// The tenants that have lately used most get series of their own. What a tenant uses while it has none goes
/// to `other`, and stays there. So no counter falls, and the sum over all series is right.
class TenantMetrics {
 public:
  static constexpr std::size_t kMaxShown = 32;

  void add(std::span<const TenantUsage> usage);
  void collect(Exposition& out);

 private:
  struct Series {
    Duration cpu{};
    std::uint64_t refusals = 0;
    Bytes memory = 0;
    double recent = 0;
    bool is_shown = false;
  };

  Series& series_for(const std::string& label, double score);

  std::mutex mutex_;
  // It also remembers series that are no longer shown, so that one which comes back goes on from its last
  // value.
  std::map<std::string, Series> known_;
  Series other_;
};

}  // namespace weft::detail

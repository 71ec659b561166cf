#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <weft/sync.h>

#include "runtime/sched/fair_queue.h"

namespace weft::detail {

/// What the scheduler knows of one route, over all tenants.
struct RouteLoad {
  explicit RouteLoad(TenantShare& no_tenant) noexcept : group(no_tenant) {}

  /// For its requests that name no tenant.
  SchedulingGroup group;
  /// What a new tenant's group starts from.
  CostEstimate cost;
  /// Threads that its requests have blocked.
  std::atomic<int> blocked{0};
  /// Its requests that wait to start.
  std::atomic<int> queued{0};
  /// Whether a request on it has ever made a weft::Tenant.
  std::atomic<bool> names_tenant_late{false};
};

/// Who takes the tenants' usage. Each is told of all of it, at its own pace.
enum UsageReader : std::uint8_t { kMetricsReader, kPageReader, kUsageReaders };

/// A named tenant. When it is unused, the table may give the object to another name. The object is never
/// freed, so a stale pointer can only charge the wrong tenant.
class TenantSlot : public TenantShare {
 public:
  /// Ends the use that TenantTable::acquire() began.
  void release() noexcept { users_.fetch_sub(1, std::memory_order_relaxed); }

  /// Empty for the tenant that overflowing names share. It waits.
  std::string name() const;

  Counter refusals;

 private:
  friend class TenantTable;

  struct Group {
    const RouteLoad* route;
    std::unique_ptr<SchedulingGroup> group;
  };

  SchedulingGroup& group_for(const RouteLoad& route);

  Mutex* mutex_ = nullptr;  // Its set's, which guards the name.
  std::string name_;
  std::vector<Group> groups_;
  std::atomic<int> users_{0};
  std::uint64_t last_use_ = 0;
  std::array<std::uint64_t, kUsageReaders> reported_cpu_{};
  std::array<std::uint64_t, kUsageReaders> reported_refusals_{};
};

struct TenantWeight {
  double value = 1;
  /// With kIfNew, a tenant that the table knows keeps its own weight.
  enum : std::uint8_t { kIfNew, kAlways } applies = kIfNew;
};

/// What a tenant has used since it was last reported.
struct TenantUsage {
  /// Empty for tenants that the table has forgotten, or had no room for.
  std::string name;
  Duration cpu{};
  std::uint64_t refusals = 0;
};

/// A scheduler's routes and tenants, in bounded memory. Thread-safe, but not for runtime code.
///
/// The tenants are a set-associative cache: a name can be in one of the eight slots of its set, and replaces
/// the least recently used that no request holds. If all eight are held, it shares one overflow tenant.
class TenantTable {
 public:
  struct Use {
    TenantSlot& tenant;
    SchedulingGroup& group;
  };

  /// The group of fibers that serve no request.
  SchedulingGroup& outside_requests() noexcept { return outside_requests_; }
  /// It lasts as long as the table. Throws std::bad_alloc.
  RouteLoad& route(std::string_view name);

  /// The caller must release() the tenant. Throws std::bad_alloc.
  Use acquire(std::string_view name, TenantWeight weight, const RouteLoad& route);
  /// The tenants that have used anything since this reader's last call.
  std::vector<TenantUsage> take_usage(UsageReader reader = kMetricsReader);

 private:
  struct Set {
    Mutex mutex;
    std::array<std::unique_ptr<TenantSlot>, 8> slots;
    std::uint64_t uses = 0;
    std::array<TenantUsage, kUsageReaders> forgotten;
  };

  static TenantSlot* find_or_replace(Set& set, std::string_view name, double weight);
  static TenantUsage take_usage_of(TenantSlot& slot, UsageReader reader) noexcept;

  TenantShare no_tenant_;
  SchedulingGroup outside_requests_{no_tenant_};
  Mutex mutex_;  // Guards the next two.
  std::map<std::string, RouteLoad, std::less<>> routes_;
  TenantSlot overflow_;
  std::array<Set, 256> sets_;
};

}  // namespace weft::detail

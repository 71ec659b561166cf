#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include <weft/sync.h>

#include "runtime/policy/scheduling_group.h"

namespace weft::detail {

/// One kind of job, such as a route's POST requests, over all tenants.
struct Workload {
  Workload(TenantShare& no_tenant, std::optional<Duration> bound) noexcept
      : group(no_tenant), max_wait(bound) {}

  /// For its jobs that name no tenant.
  SchedulingGroup group;
  /// What a new tenant's group starts from.
  JobHistory tenants_history;
  mutable UsualPeak tenants_peak;
  /// How long a job may wait to start. With no bound, none is refused for CPU time.
  const std::optional<Duration> max_wait;
  /// Whether one can be refused for memory, before it starts.
  std::atomic<bool> may_be_refused{false};
  /// Threads that its jobs have blocked.
  std::atomic<int> blocked{0};
  /// Rises when the monitor finds one of its jobs blocked, and falls when one that gave up its processor in
  /// advance did not block. From kBlocksUsually on, its jobs do that.
  std::atomic<int> blocking_score{0};
  static constexpr int kBlocksUsually = 8;
  /// Its jobs that wait to start.
  std::atomic<int> queued{0};
};

/// Who takes the tenants' usage. Each is told of all of it, at its own pace.
enum UsageReader : std::uint8_t { kMetricsReader, kPageReader, kUsageReaders };

/// A named tenant. When it is unused, the table may give the object to another name. The object is never
/// freed, so a stale pointer can only charge the wrong tenant.
class TenantSlot : public TenantShare {
 public:
  TenantSlot() noexcept { is_named = true; }

  /// For a group from TenantTable::acquire().
  static TenantSlot& of(const SchedulingGroup& group) noexcept {
    return static_cast<TenantSlot&>(group.tenant);
  }
  /// Ends the use that TenantTable::acquire() began.
  static void release(SchedulingGroup& group) noexcept {
    group.users.fetch_sub(1, std::memory_order_release);
    of(group).users_.fetch_sub(1, std::memory_order_relaxed);
  }

  /// Empty for the tenant that overflowing names share. It waits.
  std::string name() const;

  Counter refusals;

 private:
  friend class TenantTable;

  struct Group {
    const Workload* workload;
    std::unique_ptr<SchedulingGroup> group;
  };

  SchedulingGroup& group_for(const Workload& workload);

  Mutex* mutex_ = nullptr;  // Its set's, which guards the name.
  std::string name_;
  std::vector<Group> groups_;  // The most recently used first.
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
  /// What it holds now.
  Bytes memory = 0;
};

/// A scheduler's workloads and tenants, in bounded memory. Thread-safe, but not for runtime code.
///
/// The tenants are a set-associative cache: a name can be in one of the eight slots of its set, and replaces
/// the least recently used that no request holds. If all eight are held, it shares one overflow tenant.
class TenantTable {
 public:
  TenantTable() noexcept { no_tenant_.memory_of_all = overflow_.memory_of_all = &memory_; }

  /// What all waiting jobs hold.
  Bytes memory() const noexcept { return memory_.load(kRelaxed); }
  /// The group of fibers that work for no job.
  SchedulingGroup& outside_jobs() noexcept { return outside_jobs_; }
  /// The route's jobs of one kind. It lasts as long as the table. Throws std::bad_alloc.
  Workload& workload(std::string_view route, std::string_view kind, std::optional<Duration> max_wait);
  /// How many of the route's jobs wait to start. Throws std::bad_alloc.
  int queued(std::string_view route);

  /// The caller must pass it to TenantSlot::release(). Throws std::bad_alloc.
  SchedulingGroup& acquire(std::string_view name, TenantWeight weight, const Workload& workload);
  /// The tenants that hold memory, or have used anything since this reader's last call.
  std::vector<TenantUsage> take_usage(UsageReader reader = kMetricsReader);

 private:
  struct Set {
    Mutex mutex;
    std::array<std::unique_ptr<TenantSlot>, 8> slots;
    std::uint64_t uses = 0;
    std::array<TenantUsage, kUsageReaders> forgotten;
  };

  TenantSlot* find_or_replace(Set& set, std::string_view name, double weight);
  static TenantUsage take_usage_of(TenantSlot& slot, UsageReader reader) noexcept;

  alignas(64) std::atomic<Bytes> memory_{0};
  alignas(64) TenantShare no_tenant_;
  SchedulingGroup outside_jobs_{no_tenant_};
  Mutex mutex_;  // Guards the next two.
  std::map<std::tuple<std::string, std::string, std::optional<Duration>>, Workload> workloads_;
  TenantSlot overflow_;
  std::array<Set, 256> sets_;
};

}  // namespace weft::detail

#include "runtime/account/tenant_table.h"

#include <algorithm>
#include <iterator>
#include <mutex>
#include <utility>

namespace weft::detail {
namespace {

// A tenant gets more groups than this only while it uses them all at once.
constexpr std::size_t kGroupsKept = 16;
constexpr std::size_t kMaxName = 128;

// A longer name keeps its start, and is told from others by its hash.
std::string_view shortened(std::string_view name, std::size_t hash, std::string& storage) {
  if (name.size() <= kMaxName) return name;
  return storage = std::string{name.substr(0, kMaxName)} + "~" + std::to_string(hash);
}

}  // namespace

std::string TenantSlot::name() const {
  if (!mutex_) return {};
  const std::scoped_lock guard{*mutex_};
  return name_;
}

SchedulingGroup& TenantSlot::group_for(const Workload& workload) {
  auto found = std::ranges::find(groups_, &workload, &Group::workload);
  if (found == groups_.end()) {
    const auto is_spare = [this](const Group& each) {
      return (!each.workload || groups_.size() >= kGroupsKept) && each.group->users == 0;
    };
    const auto spare = std::find_if(groups_.rbegin(), groups_.rend(), is_spare);
    found = spare != groups_.rend()
                ? std::prev(spare.base())
                : groups_.insert(groups_.end(), {nullptr, std::make_unique<SchedulingGroup>(*this)});
    found->workload = &workload;
    found->group->history.copy_from(workload.tenants_history);
    found->group->own_peak.clear();
    found->group->tenants_peak = &workload.tenants_peak;
  }
  std::rotate(groups_.begin(), found, std::next(found));
  return *groups_.front().group;
}

Workload& TenantTable::workload(std::string_view route, std::string_view kind,
                                std::optional<Duration> max_wait) {
  const std::scoped_lock guard{mutex_};
  return workloads_.try_emplace({std::string{route}, std::string{kind}, max_wait}, no_tenant_, max_wait)
      .first->second;
}

int TenantTable::queued(std::string_view route) {
  const std::scoped_lock guard{mutex_};
  int sum = 0;
  for (auto each = workloads_.lower_bound({std::string{route}, {}, {}});
       each != workloads_.end() && std::get<0>(each->first) == route; ++each)
    sum += each->second.queued;
  return sum;
}

SchedulingGroup& TenantTable::acquire(std::string_view name, TenantWeight weight, const Workload& workload) {
  const auto use = [&workload](TenantSlot& tenant) -> SchedulingGroup& {
    SchedulingGroup& group = tenant.group_for(workload);
    group.users.fetch_add(1, std::memory_order_relaxed);
    tenant.users_.fetch_add(1, std::memory_order_relaxed);
    return group;
  };
  const std::size_t hash = std::hash<std::string_view>{}(name);
  std::string storage;
  Set& set = sets_[hash % sets_.size()];
  {
    const std::scoped_lock guard{set.mutex};
    if (TenantSlot* tenant = find_or_replace(set, shortened(name, hash, storage), weight.value)) {
      tenant->last_use_ = ++set.uses;
      if (weight.applies == TenantWeight::kAlways)
        tenant->weight.store(weight.value, std::memory_order_relaxed);
      return use(*tenant);
    }
  }
  const std::scoped_lock guard{mutex_};
  return use(overflow_);
}

TenantSlot* TenantTable::find_or_replace(Set& set, std::string_view name, double weight) {
  TenantSlot* victim = nullptr;
  for (std::unique_ptr<TenantSlot>& slot : set.slots) {
    if (!slot) {
      victim = (slot = std::make_unique<TenantSlot>()).get();
      victim->mutex_ = &set.mutex;
      victim->memory_of_all = &memory_;
      break;
    }
    if (slot->name_ == name) return slot.get();
    if (slot->users_ == 0 && (!victim || slot->last_use_ < victim->last_use_)) victim = slot.get();
  }
  if (!victim) return nullptr;

  for (const UsageReader reader : {kMetricsReader, kPageReader}) {
    const TenantUsage unreported = take_usage_of(*victim, reader);
    set.forgotten[reader].cpu += unreported.cpu;
    set.forgotten[reader].refusals += unreported.refusals;
  }
  victim->name_ = name;
  victim->weight = weight;
  for (TenantSlot::Group& group : victim->groups_) group.workload = nullptr;
  return victim;
}

TenantUsage TenantTable::take_usage_of(TenantSlot& slot, UsageReader reader) noexcept {
  const std::uint64_t cpu = slot.cpu.value();
  const std::uint64_t refusals = slot.refusals.value();
  return {.name = {},
          .cpu = Duration{cpu - std::exchange(slot.reported_cpu_[reader], cpu)},
          .refusals = refusals - std::exchange(slot.reported_refusals_[reader], refusals),
          .memory = slot.memory.load(kRelaxed)};
}

std::vector<TenantUsage> TenantTable::take_usage(UsageReader reader) {
  std::vector<TenantUsage> all;
  const auto add = [&all](TenantUsage usage, std::string_view name) {
    if (usage.cpu == Duration{} && usage.refusals == 0 && usage.memory == 0) return;
    usage.name = name;
    all.push_back(std::move(usage));
  };
  for (Set& set : sets_) {
    const std::scoped_lock guard{set.mutex};
    add(std::exchange(set.forgotten[reader], {}), {});
    for (const std::unique_ptr<TenantSlot>& slot : set.slots) {
      if (slot) add(take_usage_of(*slot, reader), slot->name_);
    }
  }
  const std::scoped_lock guard{mutex_};
  add(take_usage_of(overflow_, reader), {});
  return all;
}

}  // namespace weft::detail

#include "runtime/sched/tenant_table.h"

#include <algorithm>
#include <mutex>
#include <utility>

namespace weft::detail {
namespace {

// A tenant's further routes share its last group.
constexpr std::size_t kMaxGroups = 16;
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

SchedulingGroup& TenantSlot::group_for(const RouteLoad& route) {
  auto found = std::ranges::find(groups_, &route, &Group::route);
  if (found != groups_.end()) return *found->group;
  found = std::ranges::find(groups_, nullptr, &Group::route);
  if (found == groups_.end()) {
    if (groups_.size() == kMaxGroups) return *groups_.back().group;
    found = groups_.insert(groups_.end(), {nullptr, std::make_unique<SchedulingGroup>(*this)});
  }
  found->route = &route;
  found->group->cost.copy_from(route.cost);
  return *found->group;
}

RouteLoad& TenantTable::route(std::string_view name) {
  const std::scoped_lock guard{mutex_};
  return routes_.try_emplace(std::string{name}, no_tenant_).first->second;
}

TenantTable::Use TenantTable::acquire(std::string_view name, TenantWeight weight, const RouteLoad& route) {
  const auto use = [&route](TenantSlot& tenant) {
    const Use made{tenant, tenant.group_for(route)};
    tenant.users_.fetch_add(1, std::memory_order_relaxed);
    return made;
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
  for (TenantSlot::Group& group : victim->groups_) group.route = nullptr;
  return victim;
}

TenantUsage TenantTable::take_usage_of(TenantSlot& slot, UsageReader reader) noexcept {
  const std::uint64_t cpu = slot.cpu.value();
  const std::uint64_t refusals = slot.refusals.value();
  return {.name = {},
          .cpu = Duration{cpu - std::exchange(slot.reported_cpu_[reader], cpu)},
          .refusals = refusals - std::exchange(slot.reported_refusals_[reader], refusals)};
}

std::vector<TenantUsage> TenantTable::take_usage(UsageReader reader) {
  std::vector<TenantUsage> all;
  const auto add = [&all](TenantUsage usage, std::string_view name) {
    if (usage.cpu == Duration{} && usage.refusals == 0) return;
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

#include "runtime/account/holding.h"

#include <mutex>

namespace weft::detail {
namespace {

// The shared peak predicts the jobs of a tenant that has finished none, so only such tenants' jobs update it.
// Otherwise one busy tenant with small jobs would make every new tenant's look small.
template <class Learn>
void teach(SchedulingGroup& group, Learn learn) noexcept {
  if (UsualPeak* shared = group.tenants_peak.load(kRelaxed); shared && !group.own_peak.has_finished_job())
    learn(*shared);
  learn(group.own_peak);
}

}  // namespace

void Holding::set_published(Bytes bytes) noexcept {
  const Bytes change = bytes - published();
  published_.store(bytes, kRelaxed);
  group()->memory.fetch_add(change, kRelaxed);
  TenantShare& tenant = group()->tenant;
  if (tenant.is_named) tenant.memory.fetch_add(change, kRelaxed);
  tenant.memory_of_all->fetch_add(change, kRelaxed);
  if (account_) account_->memory.fetch_add(change, kRelaxed);
}

[[gnu::noinline]] void Holding::publish_change() noexcept {
  const std::scoped_lock guard{lock_};
  if (!group()) return;
  set_published(kRequestBytes + bytes());
  if (published() <= most_published_.load(kRelaxed)) return;
  most_published_.store(published(), kRelaxed);
  teach(*group(), [this](UsualPeak& usual) { usual.note_growth(published(), this); });
}

Bytes Holding::note_wait() noexcept {
  publish();
  const Bytes most = most_published_.load(kRelaxed);
  const Bytes growth = most - most_at_last_wait_.load(kRelaxed);
  most_at_last_wait_.store(most, kRelaxed);
  // What it has taken twice, it may well take again. A loop may have other waits in between.
  const Bytes largest = largest_growth_.load(kRelaxed);
  steady_growth_.store(std::min(growth, largest), kRelaxed);
  largest_growth_.store(std::max(growth, largest), kRelaxed);
  return growth;
}

void Holding::describe(Pause& pause) noexcept {
  pause.group = group();
  pause.promise = &promise;
  pause.peak = most_published_.load(kRelaxed);
  pause.steady_growth = steady_growth_.load(kRelaxed);
}

void Holding::move_to(SchedulingGroup& group) noexcept {
  const std::scoped_lock guard{lock_};
  if (published() > 0) set_published(0);
  group_.store(&group, kRelaxed);
}

void Holding::release(bool is_typical) noexcept {
  const std::scoped_lock guard{lock_};
  if (!group()) return;
  set_published(0);
  teach(*group(),
        [&](UsualPeak& usual) { usual.note_finished(most_published_.load(kRelaxed), this, is_typical); });
  group_.store(nullptr, kRelaxed);
  most_published_.store(kRequestBytes, kRelaxed);
  most_at_last_wait_.store(kRequestBytes, kRelaxed);
  largest_growth_.store(0, kRelaxed);
  steady_growth_.store(0, kRelaxed);
}

}  // namespace weft::detail

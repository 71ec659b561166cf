#include "runtime/policy/fair_queue.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace weft::detail {
namespace {

using Kind = QueueEntry::Kind;

constexpr double nanoseconds(Duration time) noexcept { return static_cast<double>(time.count()); }

// Many groups could otherwise start a job each, and so take a thread each, before any finished.
constexpr int threads_per_tier(int procs) noexcept { return 6 + 2 * procs; }

template <class T, class Visit>
void for_each_in(const List<T>& list, Visit visit) noexcept {
  for (T* each = list.front(); each; each = List<T>::next(*each)) visit(*each);
}

// Returns whether the item has just been added.
template <class T>
bool set_listed(List<T>& list, T& item, bool is_listed) noexcept {
  if (list.contains(item) == is_listed) return false;
  is_listed ? list.push_back(item) : list.remove(item);
  return is_listed;
}

// A preempted fiber goes ahead of its job's other fibers, which need no thread until they begin.
void insert_by_age(List<QueueEntry>& list, QueueEntry& entry) noexcept {
  const auto goes_behind = [&entry](const QueueEntry& other) {
    return other.arrived > entry.arrived ||
           (other.arrived == entry.arrived && entry.holds_thread && !other.holds_thread);
  };
  QueueEntry* previous = list.back();
  while (previous && goes_behind(*previous)) previous = previous->list_previous;
  list.insert_after(previous, entry);
}

}  // namespace

void FairQueue::add(QueueEntry& entry, TimePoint now) noexcept {
  SchedulingGroup& group = *entry.group;
  if (entry.kind == Kind::kUnstarted) group.unstarted_.add(entry);
  if (entry.kind == Kind::kStarted) insert_by_age(group.started_, entry);
  if (entry.kind == Kind::kOverrun) group.overruns_.push_back(entry);
  count(entry, 1);
  if (group.busy_jobs_ > Window::plain_size(group.history, share_of(group))) group.window_.narrow();
  refresh(group, now);
}

void FairQueue::remove(QueueEntry& entry, TimePoint now) noexcept {
  SchedulingGroup& group = *entry.group;
  const auto remove_from = [&entry](auto& list) {
    const bool is_there = list.contains(entry);
    if (is_there) list.remove(entry);
    return is_there;
  };
  const bool was_queued = entry.kind == Kind::kUnstarted ? remove_from(group.unstarted_)
                          : entry.kind == Kind::kStarted ? remove_from(group.started_)
                                                         : remove_from(group.overruns_);
  if (!was_queued) return;
  if (entry.kind == Kind::kOverrun) group.favours_furthest_ = !group.favours_furthest_;
  count(entry, -1);
  refresh(group, now);
}

void FairQueue::count(QueueEntry& entry, int change) noexcept {
  SchedulingGroup& group = *entry.group;
  group.entry_count_ += change;
  // The group has just got its first entry, or lost its last.
  if (group.entries() == std::max(change, 0)) count_competitor(group.tenant, change);
  if (entry.kind == Kind::kOverrun && entry.holds_thread) group.overrun_count_ += change;
  if (entry.kind != Kind::kStarted) return;
  group.started_count_ += change;
  count_busy_job(entry, change);
  if (!entry.holds_thread) return;
  threads_held_ += change;
  entry.holder.item = &entry;
  set_listed(holders_, entry.holder, change > 0);
}

// A job counts by the last of its fibers to join the queue, which is the last to leave it.
void FairQueue::count_busy_job(QueueEntry& entry, int change) noexcept {
  QueueEntry*& counted = entry.slot->busy_by;
  if (change > 0 ? counted && entry.holds_thread : counted != &entry) return;
  if (counted) --counted->group->busy_jobs_;
  counted = change > 0 ? &entry : nullptr;
  if (counted) ++counted->group->busy_jobs_;
}

void FairQueue::count_competitor(TenantShare& tenant, int change) noexcept {
  tenant.competing_groups_ += change;
  if (tenant.competing_groups_ != std::max(change, 0)) return;
  if (change > 0) tenant.competing_weight_ = tenant.weight.load(std::memory_order_relaxed);
  competing_weight_ = std::max(competing_weight_ + change * tenant.competing_weight_, 0.0);
}

// A window that was sized for all the CPUs would make its jobs wait for as many times as long as there are
// groups.
Capacity FairQueue::share_of(const SchedulingGroup& group) const noexcept {
  const TenantShare& tenant = group.tenant;
  if (group.entries() == 0) return capacity_;
  const double share = tenant.competing_weight_ / std::max(competing_weight_, tenant.competing_weight_);
  return {capacity_.procs, capacity_.cpus * share / tenant.competing_groups_};
}

bool FairQueue::has_room_in_window(SchedulingGroup& group, TimePoint now) const noexcept {
  const int busy = group.busy_jobs_ + group.calls.load(std::memory_order_relaxed);
  return group.window_.has_room(group.history, share_of(group), busy, now);
}

bool FairQueue::has_room(SchedulingGroup& group, TimePoint now) noexcept {
  return group.unstarted_.empty() && has_room_in_window(group, now);
}

void FairQueue::start(SchedulingGroup& group, Window::Slot& slot, TimePoint now) noexcept {
  group.window_.add(slot, now);
  refresh(group, now);
}

void FairQueue::finish(SchedulingGroup& group, Window::Slot& slot, TimePoint now) noexcept {
  group.window_.remove(slot);
  refresh(group, now);
}

void FairQueue::refresh(SchedulingGroup& group, TimePoint now) noexcept {
  group.has_line_.store(!group.unstarted_.empty(), kRelaxed);
  set_listed(waiting_, group.link_, !group.unstarted_.empty());
  group.may_start_ = !group.unstarted_.empty() && has_room_in_window(group, now);
  const bool has_begun = !group.started_.empty() || !group.overruns_.empty();
  TenantShare& tenant = group.tenant;
  if (set_listed(tenant.active_, group, group.may_start_ || has_begun)) group.is_settled_ = false;
  if (set_listed(active_, tenant, !tenant.active_.empty())) tenant.is_settled_ = false;
}

QueueEntry* FairQueue::overdue(SchedulingGroup& group, TimePoint now) noexcept {
  const QueueEntry* any = group.unstarted_.next(now);
  return any && any->max_wait ? group.unstarted_.overdue(now, *any->max_wait) : nullptr;
}

// A group whose window is full, and which has nothing to run, forgoes CPU time that it could have had. If it
// has calls of blocking(), only their CPU time tells whether they compute or wait.
void FairQueue::resize_windows(TimePoint now, Duration calls_cpu) noexcept {
  const TimePoint since = std::exchange(resized_at_, now);
  const Duration used = calls_cpu - std::exchange(calls_cpu_when_resized_, calls_cpu);
  if (since < now - 2 * policy::kNoticeable) return;  // Nothing has waited meanwhile.
  const bool do_calls_compute = used >= scaled(now - since, capacity_.cpus / 8);
  for_each_in(waiting_, [do_calls_compute, now](const Link<SchedulingGroup>& link) {
    SchedulingGroup& group = *link.item;
    if (do_calls_compute && group.calls.load(kRelaxed) > 0) {
      group.window_.narrow();
    } else if (!group.may_start_ && group.started() == 0) {
      group.window_.widen(group.history, now);
    }
  });
}

// Without the upper bound, CPU time that a share has used while nobody else wanted any would count against it
// for ever. One that has used less than its due starts just ahead of the others.
void FairQueue::settle(Share& share, double floor) noexcept {
  const double weight = share.weight.load(std::memory_order_relaxed);
  const std::uint64_t cpu = share.cpu.value();
  const auto used = static_cast<double>(cpu - std::exchange(share.cpu_seen_, cpu));
  share.virtual_time_ = std::clamp(share.virtual_time_ + used / weight, floor - 1,
                                   floor + nanoseconds(policy::kNoticeable) / weight);
}

Duration FairQueue::next_turn_of(const SchedulingGroup& group) noexcept {
  const bool is_known = group.history.has_samples() && group.overruns_.empty();
  return is_known ? std::min(group.history.run(), kLongSlice) : kLongSlice;
}

Duration FairQueue::next_turn_of(const TenantShare& tenant) noexcept {
  return next_turn_of(*tenant.active_.front());
}

// As in weighted fair queueing, the turn that would end first in virtual time goes first. So a short request
// does not wait for a long turn of each share that is level with its own.
//
// A share is settled once for each turn. So what it uses outside the queue delays it, but cannot starve it.
template <class T>
T& FairQueue::choose(List<T>& active, double& floor) noexcept {
  T* chosen = active.front();
  double least = std::numeric_limits<double>::max();
  double soonest = least;
  for_each_in(active, [&](T& each) {
    if (!std::exchange(each.is_settled_, true)) settle(each, floor);
    least = std::min(least, each.virtual_time_);
    const double end = each.virtual_time_ + nanoseconds(next_turn_of(each)) / each.weight.load(kRelaxed);
    if (end < soonest) chosen = &each;
    soonest = std::min(soonest, end);
  });
  floor = std::max(floor, least);
  chosen->is_settled_ = false;
  return *chosen;
}

QueueEntry* FairQueue::next(TimePoint now) noexcept {
  if (active_.empty()) return nullptr;
  TenantShare& tenant = choose(active_, floor_);
  SchedulingGroup& group = choose(tenant.active_, tenant.floor_);
  QueueEntry* entry = choose_in(group, now);
  // A second tier of threads is kept for those that ask for less than their share. A third is for brief runs,
  // which will hardly keep a thread, and so need not wait for long ones to free theirs.
  const bool is_quiet =
      tenant.virtual_time_ < floor_ || (!tenant.is_named && group.virtual_time_ < tenant.floor_);
  const int tiers = next_turn_of(group) <= policy::kBurst ? 3 : is_quiet ? 2 : 1;
  const int max_threads = tiers * threads_per_tier(capacity_.procs);
  return !entry->holds_thread && threads_held_ >= max_threads ? oldest_holder() : entry;
}

// It runs until it is done, and then its thread is free.
QueueEntry* FairQueue::oldest_holder() const noexcept {
  QueueEntry* oldest = holders_.front()->item;
  for_each_in(holders_, [&oldest](const Link<QueueEntry>& each) {
    if (each.item->arrived < oldest->arrived) oldest = each.item;
  });
  return oldest;
}

QueueEntry* FairQueue::choose_in(SchedulingGroup& group, TimePoint now) noexcept {
  const auto newly = [](const Counter& counter, std::uint64_t& seen) {
    const std::uint64_t value = counter.value();
    return static_cast<double>(value - std::exchange(seen, value));
  };
  const Overruns overruns = survey_overruns(group);
  const double share = overruns.has_endless ? policy::kOverrunShare : policy::kGuaranteedShare;
  const double credit = group.overrun_credit_ + share * newly(group.cpu, group.credited_cpu_) -
                        newly(group.overrun_cpu, group.credited_overrun_cpu_);
  // Either side can get about one turn ahead.
  group.overrun_credit_ = std::clamp(credit, -nanoseconds(kLongSlice), nanoseconds(kLongSlice));

  QueueEntry* started = group.started_.front();
  QueueEntry* unstarted = group.may_start_ ? group.unstarted_.next(now) : nullptr;
  if (!group.overruns_.empty() && (group.overrun_credit_ > 0 || (!started && !unstarted))) {
    const bool favours_furthest = !overruns.has_endless || group.favours_furthest_;
    return favours_furthest && overruns.furthest ? overruns.furthest : group.overruns_.front();
  }
  const TimePoint passed_over_since = std::exchange(group.passed_over_since_, kNever);
  if (!started || !unstarted) return started ? started : unstarted;
  // Jobs that wait for something else would form convoys behind the started ones, and leave the CPU idle. And
  // a typical job need not wait for a long one, unless the group cannot finish all that it has anyway.
  const JobHistory& history = group.history;
  const bool is_likely_shorter = history.off_cpu() >= policy::kTrivial ||
                                 (started->used >= history.cpu() && !group.unstarted_.is_reversed(now));
  // Short jobs never fill the window, so they may go ahead only for the length of a turn.
  if (!is_likely_shorter || passed_over_since <= now - kLongSlice) return started;
  group.passed_over_since_ = std::min(passed_over_since, now);
  return unstarted;
}

// Overruns may be endless loops, or show that jobs have become dearer. Only one that finishes can tell, and
// taking equal turns none would.
FairQueue::Overruns FairQueue::survey_overruns(const SchedulingGroup& group) noexcept {
  Overruns found;
  for_each_in(group.overruns_, [&found](QueueEntry& each) {
    if (!each.slot || policy::kUnusual * each.used >= policy::kMaxUsual) {
      found.has_endless = true;
    } else if (!found.furthest || each.used > found.furthest->used) {
      found.furthest = &each;
    }
  });
  return found;
}

}  // namespace weft::detail

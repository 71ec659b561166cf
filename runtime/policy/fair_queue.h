// The policy that orders work which computes: which job or fiber gets the next turn, and which is refused.
// scheduling_group.h defines the terms, and docs/scheduler.md gives the reasons.
//
// The rules, from the outside in:
//
//   1. The tenant that has used the least CPU time for its weight goes next, and within it, the group that
//      has used the least. One that was idle goes first, but has saved nothing up.
//   2. Within a group, started jobs go oldest first. So they finish in order, and few hold a thread.
//   3. An unstarted job goes if the group's Window has room, and the WaitingLine says which. It goes ahead of
//      the started ones if its first run is likely to be the shorter.
//   4. While its other jobs wait, a group gives half of its time to the overrun that has got furthest. Once
//   one
//      seems endless, they get a fifth, and take turns with that one.
//
// A job that waits for anything else has no entry here, so it never holds up another.
#pragma once

#include <utility>

#include <weft/detail/list.h>

#include "runtime/policy/scheduling_group.h"

namespace weft::detail {

/// Runtime code, which the caller must serialise. It has no clock, thread or lock of its own.
class FairQueue {
 public:
  void set_capacity(Capacity capacity) noexcept { capacity_ = capacity; }

  /// Whether next() has an entry to give.
  bool has_next() const noexcept { return !active_.empty(); }
  /// While this is true, review() must be called every few milliseconds.
  bool has_unstarted() const noexcept { return !waiting_.empty(); }

  void add(QueueEntry& entry, TimePoint now) noexcept;
  /// Does nothing if the entry is not queued.
  void remove(QueueEntry& entry, TimePoint now) noexcept;
  /// The entry that gets the next turn, which stays queued. Null if there is none that may have it.
  QueueEntry* next(TimePoint now) noexcept;

  /// Whether a new job could start without passing another or overfilling the window.
  bool has_room(SchedulingGroup& group, TimePoint now) noexcept;
  /// Counts a job in the window, until finish().
  void start(SchedulingGroup& group, Window::Slot& slot, TimePoint now) noexcept;
  void finish(SchedulingGroup& group, Window::Slot& slot, TimePoint now) noexcept;
  /// As WaitingLine's.
  static void note_outcome(SchedulingGroup& group, bool is_abandoned, TimePoint now) noexcept {
    group.unstarted_.note_outcome(is_abandoned, now);
  }

  /// Applies the rules that depend on time. `calls_cpu()` is what all calls of blocking() have used so far.
  /// It removes each entry that is refused, and passes it to `refuse`.
  template <class ReadCpu, class Refuse>
  void review(TimePoint now, ReadCpu calls_cpu, Refuse refuse) noexcept {
    if (has_unstarted() && resized_at_ <= now - policy::kNoticeable) resize_windows(now, calls_cpu());
    for (Link<SchedulingGroup>* link = waiting_.front(); link;) {
      SchedulingGroup& group = *std::exchange(link, link->list_next)->item;
      while (QueueEntry* entry = overdue(group, now)) {
        remove(*entry, now);
        refuse(*entry);
      }
      refresh(group, now);
    }
  }

 private:
  struct Overruns {
    /// One has outlasted any usual cost.
    bool has_endless = false;
    /// Of the others.
    QueueEntry* furthest = nullptr;
  };

  static QueueEntry* overdue(SchedulingGroup& group, TimePoint now) noexcept;
  static void settle(Share& share, double floor) noexcept;
  static Duration next_turn_of(const SchedulingGroup& group) noexcept;
  static Duration next_turn_of(const TenantShare& tenant) noexcept;
  template <class T>
  static T& choose(List<T>& active, double& floor) noexcept;
  static QueueEntry* choose_in(SchedulingGroup& group, TimePoint now) noexcept;
  QueueEntry* oldest_holder() const noexcept;
  static Overruns survey_overruns(const SchedulingGroup& group) noexcept;

  void count(QueueEntry& entry, int change) noexcept;
  static void count_busy_job(QueueEntry& entry, int change) noexcept;
  void count_competitor(TenantShare& tenant, int change) noexcept;
  Capacity share_of(const SchedulingGroup& group) const noexcept;
  bool has_room_in_window(SchedulingGroup& group, TimePoint now) const noexcept;
  /// Brings the group's place in the lists up to date.
  void refresh(SchedulingGroup& group, TimePoint now) noexcept;
  void resize_windows(TimePoint now, Duration calls_cpu) noexcept;

  Capacity capacity_;
  List<TenantShare> active_;  // Those with an entry that may have a turn.
  List<Link<SchedulingGroup>> waiting_;
  double floor_ = 0;                // The virtual time of the last tenant to get a turn.
  List<Link<QueueEntry>> holders_;  // The started entries that keep a thread.
  int threads_held_ = 0;
  double competing_weight_ = 0;  // Of the tenants that have entries.
  TimePoint resized_at_ = kLongAgo;
  Duration calls_cpu_when_resized_{};
};

}  // namespace weft::detail

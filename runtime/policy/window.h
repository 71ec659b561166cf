#pragma once

#include <algorithm>

#include <weft/detail/list.h>

#include "runtime/policy/job_history.h"

namespace weft::detail {

struct QueueEntry;

/// What the runtime may use. Under a CPU limit, `cpus` is less than `procs`.
struct Capacity {
  int procs = 1;
  double cpus = 1;
};

/// Limits how many of a group's jobs have started: enough to keep the CPU busy, and no more. The caller
/// serialises all calls.
class Window {
 public:
  /// A started job's place.
  struct Slot : ListNode<Slot> {
    TimePoint taken{};
    /// The one of its fibers' entries by which it counts as busy, if any.
    QueueEntry* busy_by = nullptr;
  };

  /// By Little's law, this many wait for something else while the rest compute.
  static double plain_size(const JobHistory& history, Capacity capacity) noexcept {
    const double ratio =
        to_seconds(history.off_cpu()) / to_seconds(std::max(history.cpu(), policy::kTrivial));
    return capacity.procs + 1 + policy::kWindowSlack * capacity.cpus * ratio;
  }

  void add(Slot& slot, TimePoint now) noexcept {
    slot.taken = now;
    slots_.push_back(slot);
    ++count_;
  }
  /// Does nothing if the slot has stopped counting.
  void remove(Slot& slot) noexcept {
    if (!slots_.contains(slot)) return;
    slots_.remove(slot);
    --count_;
  }

  /// A job stops counting once it has taken unusually long, unless it is among the `busy` ones, which want a
  /// CPU. So a slow upstream does not close the window, and a job may wait for a later one.
  bool has_room(const JobHistory& history, Capacity capacity, int busy, TimePoint now) noexcept {
    const Duration backlog = scaled(history.cpu(), busy / capacity.cpus);
    const TimePoint stale = now - policy::kUnusual * history.off_cpu() - backlog;
    while (!slots_.empty() && slots_.front()->taken <= stale) remove(*slots_.front());
    return std::max(count_, busy) < widening_ * plain_size(history, capacity);
  }

  /// For when it keeps jobs from a CPU that they could have, as it does with a wave of long polls. Jobs that
  /// have waited for no longer than usual are about to want that CPU themselves.
  void widen(const JobHistory& history, TimePoint now) noexcept {
    if (slots_.empty() || now - slots_.front()->taken > history.off_cpu()) widening_ *= 2;
  }
  void narrow() noexcept { widening_ = 1; }

 private:
  List<Slot> slots_;
  int count_ = 0;
  double widening_ = 1;
};

}  // namespace weft::detail

#include "runtime/policy/turn_policy.h"

#include <algorithm>
#include <utility>

namespace weft::detail {

// A preempted fiber has had its place behind fresh work already.
void TurnPolicy::add(QueueEntry& entry, TimePoint now) noexcept {
  if (entry.holds_thread) has_entries_.store(true, std::memory_order_relaxed);
  change_queue(now, [&](FairQueue& queue) { queue.add(entry, now); });
}

void TurnPolicy::note_change(TimePoint now) noexcept {
  if (queue_.has_unstarted() != has_unstarted())
    has_unstarted_.store(queue_.has_unstarted(), std::memory_order_relaxed);
  if (queue_.has_next() == has_entries()) return;
  // Otherwise the first to come after a quiet spell would go ahead of all fresh work.
  if (queue_.has_next()) next_due_.store(std::max(next_due_.load(), now + kSlice), std::memory_order_relaxed);
  has_entries_.store(queue_.has_next(), std::memory_order_relaxed);
}

void TurnPolicy::on_turn_start(const QueueEntry& entry, TimePoint now, int procs) noexcept {
  const double share =
      entry.kind == QueueEntry::Kind::kOverrun ? policy::kOverrunShare : policy::kGuaranteedShare;
  const Duration length =
      entry.holds_thread ? mean_guaranteed_turn_ : std::min(entry.run, mean_guaranteed_turn_);
  next_due_.store(now + scaled(length, 1 / (share * pacer_.usable_cpus(procs))), std::memory_order_relaxed);
}

void TurnPolicy::on_guaranteed_turn_end(Duration length) noexcept {
  mean_guaranteed_turn_ = (3 * mean_guaranteed_turn_ + std::clamp(length, kSlice, kLongSlice)) / 4;
}

// Under a CPU limit the pacer counts every thread's time already.
void TurnPolicy::repay_overlap(int procs, TimePoint now) noexcept {
  if (pacer_.is_on()) overlap_ = {};
  if (overlap_ <= kSlice / 2) return;
  paused_until_ = now + std::min(std::exchange(overlap_, {}) / procs, kLongSlice);
}

}  // namespace weft::detail

#include "runtime/account/request_timing.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace weft::detail {

Duration Phases::total() const noexcept { return std::accumulate(begin(), end(), Duration{}); }

// Callers may pass a cached time, which can be a little earlier than the last change.
Duration RequestTiming::open_interval(TimePoint time) const noexcept {
  return std::max(std::min(time, frozen_at()) - since(), Duration{});
}

Duration RequestTiming::close_interval(TimePoint time) noexcept {
  const Duration length = open_interval(time);
  since_.store(since() + length, std::memory_order_relaxed);
  mark_detailed();
  return length;
}

void RequestTiming::add(Phase phase, Duration amount) noexcept {
  totals_[static_cast<std::size_t>(phase)].store(total_of(phase) + amount, std::memory_order_relaxed);
}

Duration RequestTiming::enter(Phase next, TimePoint time) noexcept {
  const Duration length = close_interval(time);
  add(phase_.load(std::memory_order_relaxed), length);
  phase_.store(next, std::memory_order_relaxed);
  return length;
}

void RequestTiming::settle_cpu(Duration cpu, TimePoint time) noexcept {
  if (phase_.load(std::memory_order_relaxed) != Phase::kCpu) return;
  const Duration length = close_interval(time);
  cpu = std::clamp(cpu, Duration{}, length);
  add(Phase::kCpu, cpu);
  add(stall_.load(std::memory_order_relaxed), length - cpu);
}

void RequestTiming::count_as_paced(Phase phase, Duration amount) noexcept {
  add(phase, -amount);
  add(Phase::kPaced, amount);
}

// The server says when a socket is its client's, so any other socket is an upstream's.
Phase RequestTiming::phase_of(WaitKind kind) const noexcept {
  if (kind == WaitKind::kMemory) return Phase::kMemory;
  if (waits_count_as_) return *waits_count_as_;
  switch (kind) {
    case WaitKind::kSleep:
      return Phase::kSleep;
    case WaitKind::kMutex:
    case WaitKind::kSharedMutex:
    case WaitKind::kCondition:
    case WaitKind::kSemaphore:
      return Phase::kLock;
    case WaitKind::kWaitGroup:
    case WaitKind::kJoin:
      return Phase::kTasks;
    case WaitKind::kBlockingCall:
      return Phase::kBlocked;
    case WaitKind::kRead:
    case WaitKind::kWrite:
      return Phase::kUpstream;
    case WaitKind::kAdmission:
      return Phase::kQueued;
    default:
      return Phase::kOther;
  }
}

std::optional<Phase> RequestTiming::count_waits_as(std::optional<Phase> phase) noexcept {
  return std::exchange(waits_count_as_, phase);
}

void RequestTiming::set_stall(Phase phase) noexcept {
  stall_.store(phase, std::memory_order_relaxed);
  mark_detailed();
}

void RequestTiming::set_tenant(const TenantSlot& tenant) noexcept {
  tenant_.store(&tenant, std::memory_order_release);
  mark_detailed();
}

void RequestTiming::freeze(TimePoint time) noexcept {
  frozen_at_.store(time, std::memory_order_relaxed);
  mark_detailed();
}

// A thread that is blocked cannot say so itself.
Phase RequestTiming::phase() const noexcept {
  const Phase phase = phase_.load(std::memory_order_relaxed);
  const Phase stall = stall_.load(std::memory_order_relaxed);
  return phase == Phase::kCpu && stall != Phase::kPreempted ? stall : phase;
}

Phases RequestTiming::read(TimePoint time) const noexcept {
  Phases phases{};
  for (std::size_t i = 0; i < phases.size(); ++i) phases[i] = totals_[i].load(std::memory_order_relaxed);
  phases.of(Phase::kQueued) += first_queueing();
  phases.of(phase()) += open_interval(time);
  return phases;
}

[[gnu::noinline]] void RequestTiming::clear() noexcept {
  is_detailed_.store(false, std::memory_order_relaxed);
  phase_.store(Phase::kCpu, std::memory_order_relaxed);
  stall_.store(Phase::kPreempted, std::memory_order_relaxed);
  since_.store(kLongAgo, std::memory_order_relaxed);
  frozen_at_.store(kNever, std::memory_order_relaxed);
  tenant_.store(nullptr, std::memory_order_relaxed);
  for (std::atomic<Duration>& total : totals_) total.store({}, std::memory_order_relaxed);
  longest_wait.length = {};
}

}  // namespace weft::detail

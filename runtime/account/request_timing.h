#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <source_location>
#include <string_view>

#include "runtime/account/call_stack.h"
#include "runtime/base/clock.h"
#include "runtime/base/short_text.h"
#include "runtime/base/wait_kind.h"

namespace weft::detail {

class TenantSlot;

/// What a request's own fiber is doing. docs/debugging.md defines each.
enum class Phase : std::uint8_t {
  kQueued,
  kCpu,
  kPreempted,
  kPaced,
  kBlocked,
  kLock,
  kSleep,
  kUpstream,
  kPostgres,
  kRedis,
  kClient,
  kTasks,
  kMemory,
  kOther,
};

inline constexpr auto kPhaseNames =
    std::to_array<std::string_view>({"queued", "cpu", "preempted", "paced", "blocked", "lock", "sleep",
                                     "upstream", "postgres", "redis", "client", "tasks", "memory", "other"});

constexpr std::string_view name_of(Phase phase) noexcept {
  return kPhaseNames[static_cast<std::size_t>(phase)];
}

/// A duration for each Phase.
struct Phases : std::array<Duration, kPhaseNames.size()> {
  Duration& of(Phase phase) noexcept { return (*this)[static_cast<std::size_t>(phase)]; }
  Duration of(Phase phase) const noexcept { return (*this)[static_cast<std::size_t>(phase)]; }
  Duration total() const noexcept;
  /// For structured bindings.
  array durations() const noexcept { return *this; }
};

/// One wait of a request's own fiber. A length of zero means that there was none.
struct TimedWait {
  Duration length{};
  Phase phase = Phase::kOther;
  std::source_location site{};
  CallStack stack{};
  /// What it waited for, such as a statement. It is often empty.
  ShortText<119> subject{};
};

/// Splits a request's wall time into phases. The request is always in exactly one phase, so they sum to its
/// duration.
///
/// Most requests neither wait nor lose their processor. For those only begin() is called, and they are all
/// kQueued and kCpu. Any other change makes the timing *detailed*.
///
/// One thread writes at a time: the fiber's own, or the one that holds the right to run the parked fiber.
/// Any thread may read, and may then miss or repeat the interval that is just being closed.
class RequestTiming {
 public:
  /// The request has waited from `arrived` to `started`, and now computes.
  void begin(TimePoint arrived, TimePoint started) noexcept {
    if (is_detailed()) clear();
    arrived_ = arrived;
    started_ = started;
  }

  /// Ends the present phase, and returns how long it lasted.
  Duration enter(Phase next, TimePoint time) noexcept;
  /// The thread has used only `cpu` since the last change. In kCpu, the rest of that time was a stall.
  void settle_cpu(Duration cpu, TimePoint time) noexcept;
  /// Counts some of the time that `phase` has had as kPaced instead.
  void count_as_paced(Phase phase, Duration amount) noexcept;
  /// The phase of a wait of this kind.
  Phase phase_of(WaitKind kind) const noexcept;
  /// Makes all waits count as this phase, or as their own again. Returns the earlier value.
  std::optional<Phase> count_waits_as(std::optional<Phase> phase) noexcept;

  // These three are for any thread.
  /// What the next stall is, until the fiber has a processor again. At first it is kPreempted.
  void set_stall(Phase phase) noexcept;
  void set_tenant(const TenantSlot& tenant) noexcept;
  /// Later time belongs to no phase, because the response has become a stream.
  void freeze(TimePoint time) noexcept;

  bool is_detailed() const noexcept { return is_detailed_.load(std::memory_order_relaxed); }
  /// All of kQueued, unless it is detailed.
  Duration first_queueing() const noexcept { return started_ - arrived_; }
  Phases read(TimePoint time) const noexcept;
  Phase phase() const noexcept;
  Duration total_of(Phase phase) const noexcept { return slot(phase).load(std::memory_order_relaxed); }
  TimePoint frozen_at() const noexcept { return frozen_at_.load(std::memory_order_relaxed); }
  const TenantSlot* tenant() const noexcept { return tenant_.load(std::memory_order_acquire); }

  /// For the request's own fiber, or after the request has left it.
  TimedWait longest_wait;
  /// For the same. What the next waits are for.
  std::string_view subject;

 private:
  const std::atomic<Duration>& slot(Phase phase) const noexcept {
    return totals_[static_cast<std::size_t>(phase)];
  }
  TimePoint since() const noexcept { return std::max(since_.load(std::memory_order_relaxed), started_); }
  Duration open_interval(TimePoint time) const noexcept;
  Duration close_interval(TimePoint time) noexcept;
  void add(Phase phase, Duration amount) noexcept;
  void mark_detailed() noexcept { is_detailed_.store(true, std::memory_order_relaxed); }
  void clear() noexcept;

  TimePoint arrived_{};
  TimePoint started_{};
  std::atomic<bool> is_detailed_{false};
  std::atomic<Phase> phase_{Phase::kCpu};
  std::atomic<Phase> stall_{Phase::kPreempted};
  std::optional<Phase> waits_count_as_;
  std::atomic<TimePoint> since_{kLongAgo};
  std::atomic<TimePoint> frozen_at_{kNever};
  std::atomic<const TenantSlot*> tenant_{nullptr};
  std::array<std::atomic<Duration>, kPhaseNames.size()> totals_{};
};

}  // namespace weft::detail

#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "runtime/account/thread_probe.h"
#include "runtime/sched/scheduler.h"

namespace weft::detail {

/// The thread that detects fibers that block or compute past their slice, like Go's sysmon. It also drives
/// the pacer, and the rules of the fair queue that depend on time.
///
/// It checks often only while a run is long or workers are parked, and sleeps while the runtime is idle. It
/// is runtime code, and waits for no other thread except on a runtime lock.
class Monitor {
 public:
  explicit Monitor(Scheduler& scheduler) noexcept;

  /// Returns once the dispatcher is stopped.
  void run() noexcept;

 private:
  /// The run that the monitor last saw on a processor.
  struct ObservedRun {
    std::uint64_t lease = 0;
    TimePoint since{};
    TimePoint cpu_read_at = kLongAgo;
    Duration cpu_time{};
    std::optional<Duration> cpu_time_when_asked;
  };

  void check() noexcept;
  Duration calm_interval() const noexcept;
  void pace() noexcept;
  void stand_in_for_poller() noexcept;
  void inspect(Processor& processor) noexcept;
  std::optional<Dispatcher::Loss> find_block(ThreadProbe& thread, ObservedRun& observed) const noexcept;
  void end_slice_if_due(Processor& processor, ObservedRun& observed) noexcept;
  void take_away(Processor& processor, const ObservedRun& observed, Dispatcher::Loss loss) noexcept;
  void check_progress() noexcept;
  void check_again_in(Duration interval) noexcept { interval_ = std::min(interval_, interval); }

  Scheduler& scheduler_;
  Dispatcher& dispatcher_;
  Duration kernel_tick_;

  TimePoint now_{};
  TimePoint last_check_{};
  TimePoint last_review_{};
  Duration interval_{};  // Until the next check.
  Duration backoff_;     // Short after a hand-off, since blocking calls come in bursts.
  bool awaited_turn_ = false;
  std::uint64_t switches_ = 0;
  TimePoint last_progress_{};
  std::array<ObservedRun, kMaxProcessors> runs_;
};

}  // namespace weft::detail

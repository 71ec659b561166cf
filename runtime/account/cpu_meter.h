#pragma once

#include <atomic>
#include <cstdint>

#include "runtime/account/call_stack.h"
#include "runtime/account/cpu_account.h"
#include "runtime/account/thread_probe.h"

namespace weft::detail {

/// Charges a worker's CPU time to the CpuAccount of the fiber that it runs.
///
/// Reading a thread's CPU clock is a system call. So a short run is charged the wall time for which it held
/// the processor, which the scheduler already knows. A run is *long* once it has lost its processor, and from
/// then on it is charged by the CPU clock. The thread that may use the worker's processor writes the meter.
/// Any thread may read it and call settle().
class CpuMeter {
 public:
  explicit CpuMeter(const ThreadProbe& thread) noexcept : thread_(thread) {}

  /// Zero between runs.
  std::uint64_t fiber_id() const noexcept { return fiber_id_.load(std::memory_order_relaxed); }
  void set_fiber_id(std::uint64_t id) noexcept { fiber_id_.store(id, std::memory_order_relaxed); }

  /// Null for a fiber that serves no request. It stays after a short run, until that has been charged.
  CpuAccount* account() const noexcept { return account_.load(std::memory_order_acquire); }
  void set_account(CpuAccount* account) noexcept { account_.store(account, std::memory_order_release); }

  /// Charges a short run, and clears the account.
  void charge(int processor, Duration time) noexcept {
    if (CpuAccount* payer = account()) {
      payer->charge(processor, time);
      set_account(nullptr);
    }
  }

  bool is_long() const noexcept { return long_since() != kNever; }
  TimePoint long_since() const noexcept { return long_since_.load(std::memory_order_acquire); }
  /// `used` is what the run has cost so far. Returns how much of that is charged.
  Duration begin_long(TimePoint now, Duration used) noexcept;
  void end_long(TimePoint now) noexcept;
  /// Charges what a long run has used since the last call, and returns all that it has used.
  Duration settle() noexcept;
  /// The same for the writer, to within some microseconds.
  Duration settle(TimePoint now) noexcept;
  /// For the writer: the thread's CPU clock, to within some microseconds.
  Duration cpu_time(TimePoint now) noexcept;

  /// Where a long run was when a signal last stopped it.
  SharedCallStack last_seen;
  std::atomic<bool> has_crashed{false};

 private:
  static constexpr Duration kNotCounting = Duration::max();

  template <class Read>
  Duration settle_by(Read read) noexcept;

  const ThreadProbe& thread_;
  std::atomic<std::uint64_t> fiber_id_{0};
  std::atomic<CpuAccount*> account_{nullptr};
  std::atomic<TimePoint> long_since_{kNever};
  // On the thread's CPU clock.
  std::atomic<Duration> began_at_{};
  std::atomic<Duration> paid_until_{kNotCounting};
  Duration last_reading_{};  // Of this thread, or of an earlier one of this worker.
  Duration reading_{};
  TimePoint read_at_ = kLongAgo;
};

}  // namespace weft::detail

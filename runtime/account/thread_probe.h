#pragma once

#include <sys/types.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <ctime>
#include <optional>

#include "runtime/base/clock.h"

namespace weft::detail {

/// Ignored by default and passed on silently by debuggers, which is why Go uses it too.
inline constexpr int kPreemptionSignal = SIGURG;

/// A timer that sends that signal to this thread, with this value. It may be called in a signal handler.
std::optional<timer_t> make_signal_timer(clockid_t clock, pid_t thread, int value = 0) noexcept;

/// The calling thread's voluntary context switches. It may be called in a signal handler.
long times_slept() noexcept;

/// Lets other threads look at a worker's thread and interrupt it. Nothing here allocates.
class ThreadProbe {
 public:
  static constexpr long kUnknownCall = -2;

  /// What the kernel says that a thread is doing.
  struct Activity {
    bool blocked = false;
    long system_call = -1;
    std::uintptr_t first_argument = 0;
    std::uintptr_t program_counter = 0;
  };

  /// The thread that holds the pthread mutex with this futex, or zero. Another kind of lock may be
  /// mistaken for one, so it is only a hint.
  static pid_t mutex_owner(std::uintptr_t futex) noexcept;

  // The thread itself calls these, when it starts and before it ends.
  void attach(bool interruptible) noexcept;
  void detach() noexcept;

  pid_t id() const noexcept { return id_.load(std::memory_order_relaxed); }

  /// A system call. Zero if the thread has ended.
  Duration cpu_time() const noexcept { return read_clock(cpu_clock_.load(std::memory_order_relaxed)); }

  /// Returns nothing if /proc cannot be read.
  std::optional<Activity> activity() const noexcept;

  /// Sends the preemption signal at the first kernel tick that finds the thread computing. It comes from a
  /// CPU-time timer, which fires on the way back to user mode, so it never makes a system call fail with
  /// EINTR as tgkill would. The caller must know that the thread is alive.
  void interrupt() noexcept { interrupt_after({}); }
  /// The same, once the thread has used this much more CPU time. It replaces an earlier request.
  void interrupt_after(Duration cpu_time) noexcept;
  /// Whether the kernel has yet to send that signal.
  bool is_interrupt_unsent() const noexcept;

 private:
  std::atomic<pid_t> id_{0};
  std::atomic<clockid_t> cpu_clock_{CLOCK_THREAD_CPUTIME_ID};
  std::optional<timer_t> timer_;
};

}  // namespace weft::detail

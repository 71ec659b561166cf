#pragma once

#include <csignal>

#include <weft/time.h>

namespace weft::detail {

/// Handles SIGTERM and SIGINT, and disarms SIGPIPE and SIGHUP, for as long as it lives. Only one may live at
/// a time.
///
/// PID 1 gets no signal for which it has no handler. These are handlers rather than a blocked mask and
/// sigwait, which threads made earlier would lack and children would inherit. The kernel gives them to the
/// main thread when it can, so they interrupt no handler's system call.
class StopSignals {
 public:
  /// Throws std::logic_error if another lives, and std::system_error if it has no descriptor.
  StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals();

  /// Until this call there is nothing to drain, so a signal exits with 0 at once, however stuck start-up is.
  void start_counting() noexcept;

  /// How many have come since then.
  int count() const noexcept;

  /// Blocks the thread until a signal, a wake() or the deadline. It may return early.
  void wait(TimePoint deadline) const noexcept;
  /// For any thread, and for signal handlers.
  static void wake() noexcept;

 private:
  struct sigaction earlier_terminate_{};
  struct sigaction earlier_interrupt_{};
  struct sigaction earlier_pipe_{};
  struct sigaction earlier_hang_up_{};
};

}  // namespace weft::detail

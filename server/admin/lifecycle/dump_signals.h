#pragma once

#include <csignal>

#include <weft/runtime.h>

namespace weft::detail {

/// Gets a dump of the fibers onto standard error at SIGQUIT, and before a crash ends the process.
///
/// Making a dump allocates and takes locks, which a signal handler must not do. So the handler wakes the
/// thread that waits for the stop signals, and after a crash gives that thread two seconds. Only one
/// DumpSignals may exist at a time.
class DumpSignals {
 public:
  explicit DumpSignals(Runtime& runtime);
  DumpSignals(const DumpSignals&) = delete;
  DumpSignals& operator=(const DumpSignals&) = delete;
  ~DumpSignals();

  /// Makes the next attend() print one.
  static void ask() noexcept;
  /// Prints a dump if one is wanted. For the thread that made this, after each of its waits.
  void attend() const noexcept;

 private:
  Runtime& runtime_;
  struct sigaction earlier_quit_{};
};

}  // namespace weft::detail

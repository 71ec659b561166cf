// After a crash that has corrupted nothing, the crashed thread stays in its signal handler while the server
// answers that request and drains. The thread then returns, and its fault ends the process.
//
// It may hold any lock, so it also watches the rest of the process, and returns early if that stalls.
#pragma once

#include <cstddef>

#include <weft/runtime.h>

#include "runtime/ext/diagnostics.h"

namespace weft::detail {

/// For the thread that waits for the stop signals. Only one may exist at a time.
class Crashes {
 public:
  /// The process outlives a crash by `time_to_drain` at most.
  Crashes(Runtime& runtime, Duration time_to_drain) noexcept;
  Crashes(const Crashes&) = delete;
  Crashes& operator=(const Crashes&) = delete;
  ~Crashes();

  /// For the signal handler. False at once if this crash must end the process now. Otherwise it returns true
  /// when the time for that has come, or never if an earlier crash is going to end it.
  static bool hold(const Fault& fault) noexcept;

  static bool any() noexcept;
  /// Answers the requests that have crashed since the last call. True if there were any.
  bool attend() noexcept;
  /// If there has been a crash, lets it end the process.
  static void die_if_any() noexcept;

 private:
  Runtime& runtime_;
  std::size_t attended_ = 0;
};

}  // namespace weft::detail

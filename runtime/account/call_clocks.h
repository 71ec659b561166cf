#pragma once

#include <ctime>

#include <weft/detail/list.h>
#include <weft/detail/lock.h>

#include "runtime/base/clock.h"

namespace weft::detail {

/// The CPU time of the calls that jobs make on the threads of blocking(), finished or not. For any thread.
class CallClocks {
 public:
  /// Times the calling thread, until stop().
  struct Call : ListNode<Call> {
    clockid_t clock{};
    Duration began{};
  };

  void start(Call& call) noexcept;
  /// Returns what the call has used.
  Duration stop(Call& call) noexcept;
  /// It reads a clock for each call in progress.
  Duration total() noexcept;

 private:
  Lock lock_;
  List<Call> calls_;
  Duration finished_{};
};

}  // namespace weft::detail

#pragma once

#include <cstdint>

#include "runtime/sched/fiber.h"

namespace weft::detail {

/// Records, for the deadlock detector, that a fiber keeps its thread while it waits with no deadline. To the
/// dispatcher such a wait looks like a blocking system call. Runtime code.
class ThreadHoldingWait : public ListNode<ThreadHoldingWait> {
 public:
  struct Totals {
    int asleep = 0;
    /// How many such waits have begun. They are not counted as switches.
    std::uint64_t waits = 0;
  };

  explicit ThreadHoldingWait(Fiber& fiber) noexcept;
  ThreadHoldingWait(const ThreadHoldingWait&) = delete;
  ThreadHoldingWait& operator=(const ThreadHoldingWait&) = delete;
  ~ThreadHoldingWait();

  static Totals totals(const Scheduler& scheduler) noexcept;

 private:
  Fiber& fiber_;
};

}  // namespace weft::detail

#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include <weft/detail/list.h>

#include "runtime/stack/execution.h"

namespace weft::detail {

struct Slab;

/// One fiber stack. Between fibers its execution stays suspended at the top, ready to run the next.
struct Stack : ListNode<Stack> {
  /// Whether the gap below it faults when touched. See Guards.
  ///
  ///   kNone  -> kPermanent, kInUse   by the thread that is about to run on it
  ///   kInUse <-> kIdle               by the thread that leaves it, or is about to run on it
  ///   kIdle  -> kNone                by any thread that needs the guard for another stack
  enum class Guard : std::uint8_t { kNone, kPermanent, kInUse, kIdle };

  Execution execution;
  std::span<std::byte> memory;
  const void* parked_frame = nullptr;  // The innermost frame, while its fiber is suspended.
  Slab* slab = nullptr;
  std::uint32_t epoch = 0;  // The pool's, when its deep pages were last given back.
  std::atomic<Guard> guard{Guard::kNone};
  bool reserve = false;  // Used only to fail a fiber when no other stack can be allocated.
};

}  // namespace weft::detail

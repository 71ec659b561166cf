#pragma once

#include <atomic>
#include <cstddef>

#include <weft/detail/list.h>
#include <weft/detail/lock.h>

#include "runtime/stack/stack.h"

namespace weft::detail {

/// Makes the gap below every running stack fault when it is touched. It is runtime code.
///
/// Linux 6.13 and later mark guards in the page table, at no other cost, so a stack keeps its own for good.
/// On older kernels each guard splits a mapping in three, and no thread can be started once vm.max_map_count
/// is reached. But a stack that is not running cannot overflow. So when guards have used half of that limit,
/// the oldest one whose stack is not running is moved.
class Guards {
 public:
  explicit Guards(std::size_t gap) noexcept : gap_(gap) {}

  /// Call it before switching to the stack.
  void enter(Stack& stack) noexcept {
    if (stack.guard.load(std::memory_order_relaxed) != Stack::Guard::kPermanent) [[unlikely]] {
      enter_slowly(stack);
    }
  }
  /// Call it after switching away from the stack.
  static void leave(Stack& stack) noexcept {
    if (stack.guard.load(std::memory_order_relaxed) == Stack::Guard::kInUse) [[unlikely]] {
      stack.guard.store(Stack::Guard::kIdle, std::memory_order_release);
    }
  }
  /// The stack is about to be unmapped.
  void forget(Stack& stack) noexcept;

  bool covers(const Stack& stack, const void* address) const noexcept {
    return address < stack.memory.data() && address >= stack.memory.data() - gap_;
  }
  /// How many of this many stacks have a guard now.
  std::size_t count_among(std::size_t stacks) const noexcept;

 private:
  void enter_slowly(Stack& stack) noexcept;
  // These need the lock.
  bool protect(Stack& stack) noexcept;
  bool unprotect_oldest() noexcept;
  void unlist(Stack& stack) noexcept;

  const std::size_t gap_;
  Lock lock_;
  List<Stack> protected_;  // The oldest first.
  std::atomic<std::size_t> protected_count_{0};
};

}  // namespace weft::detail

#pragma once

#include <atomic>
#include <cstdint>
#include <source_location>
#include <span>

#include <weft/detail/list.h>

#include "runtime/context/fiber_info.h"

namespace weft::detail {

/// An edge of the wait-for graph: for its lifetime, a waiter that holds Mutexes waits for another Mutex.
///
/// A waiter that holds no Mutex cannot be part of a cycle, so most waits touch neither the graph nor its
/// lock.
class LockGraphEdge : public ListNode<LockGraphEdge> {
 public:
  /// A Mutex's state is its owner's address, plus this.
  static constexpr std::uintptr_t kFlagBit = 1;

  /// Throws Deadlock if the edge would close a cycle.
  LockGraphEdge(Waiter& self, const std::atomic<std::uintptr_t>& mutex_state, std::source_location where);
  LockGraphEdge(const LockGraphEdge&) = delete;
  LockGraphEdge& operator=(const LockGraphEdge&) = delete;
  ~LockGraphEdge();

 private:
  const Waiter* owner() const noexcept;
  /// Returns the cycle's length, or zero, and describes as much of it as fits.
  std::size_t find_cycle(std::span<FiberInfo> cycle) const noexcept;

  Waiter& waiter_;
  const std::atomic<std::uintptr_t>& mutex_state_;
  std::source_location where_;
  bool listed_ = false;
};

}  // namespace weft::detail

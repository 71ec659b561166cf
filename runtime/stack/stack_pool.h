#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include <weft/detail/list.h>
#include <weft/detail/lock.h>

#include "runtime/stack/guards.h"
#include "runtime/stack/layout.h"
#include "runtime/stack/stack.h"

namespace weft::detail {

/// A runtime's stacks, in slabs of 64 that are each one mapping. It is runtime code: it never calls malloc.
///
/// A free stack is *warm* while it still has its pages, and *cold* once they are given back. A stack
/// that stays in use gives back only its deep pages, once in each *epoch*. Knowing which stacks have any
/// would take a system call each time, so an epoch begins whenever the process has had page faults.
class StackPool {
 public:
  /// Throws std::system_error if not even the reserve can be mapped.
  explicit StackPool(std::size_t stack_size);
  StackPool(const StackPool&) = delete;
  StackPool& operator=(const StackPool&) = delete;
  /// Every stack must have been given back.
  ~StackPool();

  /// Null if the address space or the number of mappings has run out.
  Stack* take() noexcept;
  /// One of the few stacks kept for that case, or null while they are all in use.
  Stack* take_reserve() noexcept;
  void give(Stack& stack) noexcept;

  /// Starts a new period of use.
  void age() noexcept;
  /// Gives back the memory of one slab's free stacks, if none was taken during the last whole period.
  bool trim_one() noexcept;

  void begin_epoch() noexcept { epoch_.fetch_add(1, std::memory_order_relaxed); }
  std::uint32_t epoch() const noexcept { return epoch_.load(std::memory_order_relaxed); }
  /// For a stack that has no fiber on it.
  void shed_deep_pages_if_due(Stack& stack) const noexcept {
    if (stack.epoch != epoch()) [[unlikely]] {
      shed_deep_pages(stack);
    }
  }

  /// Gives back all the pages below the caller, who must be on that stack.
  static void shed_unused_pages(Stack& stack) noexcept;

  Guards& guards() noexcept { return guards_; }
  /// How many stacks hold memory.
  std::size_t count(bool guarded) const noexcept;

 private:
  Slab* map_slab() noexcept;
  void unmap(Slab& slab) noexcept;
  void shed_deep_pages(Stack& stack) const noexcept;
  void cool_down(Slab& slab, std::uint64_t stacks) noexcept;
  void unlist(Slab& slab) noexcept;
  void relist(Slab& slab) noexcept;
  std::size_t slab_size() const noexcept;

  const StackLayout layout_;
  std::atomic<std::uint32_t> epoch_{0};

  alignas(64) Guards guards_{layout_.gap};
  std::atomic<std::size_t> in_memory_{0};
  Lock lock_;
  List<Slab> warm_;  // Slabs with a warm stack, the most recently used first.
  List<Slab> cold_;  // Slabs whose free stacks are all cold.
  std::uint64_t period_ = 0;
  std::array<Stack*, 4> reserve_{};
  std::size_t reserved_ = 0;
};

/// A processor's own few stacks, last in first out, so that the next fiber gets the one that is in cache.
class StackCache {
 public:
  Stack* take(StackPool& pool) noexcept { return size_ > 0 ? stacks_[--size_] : pool.take(); }

  bool is_full() const noexcept { return size_ == stacks_.size(); }
  void give(StackPool& pool, Stack& stack) noexcept {
    if (is_full() || stack.reserve) return pool.give(stack);
    stacks_[size_++] = &stack;
  }

  void flush(StackPool& pool) noexcept {
    while (size_ > 0) pool.give(*stacks_[--size_]);
  }
  /// Stacks at the bottom of the cache might otherwise keep their deep pages for ever.
  void flush_if_due(StackPool& pool) noexcept {
    if (epoch_ == pool.epoch()) [[likely]] {
      return;
    }
    epoch_ = pool.epoch();
    flush(pool);
  }

 private:
  std::uint32_t epoch_ = 0;
  std::size_t size_ = 0;
  std::array<Stack*, 32> stacks_{};
};

}  // namespace weft::detail

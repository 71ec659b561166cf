#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::detail {

/// How much this process may map, by its limit, the kernel's commit limit and the width of its addresses.
std::uint64_t address_space() noexcept;

/// `wanted`, or less if many stacks of that size would not fit in the address space.
std::size_t affordable_stack_size(std::size_t wanted) noexcept;

/// Where the stacks of one mapping lie: [head][gap][stack][gap][stack]...
///
/// A waiting fiber uses only the top of its stack, and the page table that maps it. So large stacks are
/// placed such that the same page table also holds the guard of the next one.
struct StackLayout {
  StackLayout(std::size_t stack_size, std::size_t head_size) noexcept;

  std::size_t bottom_of(std::size_t index) const noexcept { return head + index * stride + gap; }
  /// The tops are staggered, or they would all compete for one set of the TLB.
  std::size_t size_of(std::size_t index) const noexcept { return stride - gap - index * stagger; }

  /// The layout begins at a multiple of this.
  std::size_t alignment = 0;
  std::size_t head = 0;
  /// Too large for the frame of a library that was built without -fstack-clash-protection to step over.
  std::size_t gap = 0;
  std::size_t stride = 0;
  std::size_t stagger = 0;
};

inline constexpr std::size_t kStacksPerSlab = 64;

}  // namespace weft::detail

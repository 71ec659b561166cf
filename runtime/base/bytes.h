#pragma once

#include <cstdint>

namespace weft::detail {

/// An amount of memory, or a change in one.
using Bytes = std::int64_t;

inline constexpr Bytes kKiB = 1024;
inline constexpr Bytes kMiB = 1024 * kKiB;

// What the allocator does not see.
/// The pages and the page table of a waiting fiber's stack.
inline constexpr Bytes kStackBytes = 12 * kKiB;
/// Any waiting request: a stack, a parser, and the kernel's share of a socket.
inline constexpr Bytes kRequestBytes = 24 * kKiB;
/// With the kernel's share.
inline constexpr Bytes kThreadBytes = 64 * kKiB;

}  // namespace weft::detail

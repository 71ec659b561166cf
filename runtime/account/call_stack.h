#pragma once

#include <array>
#include <atomic>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <span>

namespace weft::detail {

/// Code addresses, innermost first, each of which lies inside its call. They are found by frame pointers, so
/// taking one is safe in a signal handler. Code that was built without them may be missing.
struct CallStack {
  static constexpr std::size_t kMaxFrames = 32;

  /// From a frame of a stack that is not changing. It reads nothing outside `memory`.
  static CallStack walk(const void* frame, std::span<const std::byte> memory) noexcept;
  /// From the ucontext_t of a signal that came while this thread ran on `memory`.
  static CallStack interrupted(const void* context, std::span<const std::byte> memory) noexcept;
  /// The same, but through the whole stack however deep it is. A call that a recursion repeats appears once,
  /// and if there are still too many, those in the middle are left out.
  static CallStack crashed(const void* context, std::span<const std::byte> memory) noexcept;

  std::span<const std::uintptr_t> addresses() const noexcept { return {frames.data(), size}; }
  auto operator<=>(const CallStack&) const = default;

  std::size_t size = 0;
  std::array<std::uintptr_t, kMaxFrames> frames{};
};

/// A CallStack that one thread writes, even from a signal handler, while others read it.
class SharedCallStack {
 public:
  void store(const CallStack& stack) noexcept;
  /// Empty if it is being written.
  CallStack load() const noexcept;

 private:
  std::atomic<unsigned> version_{0};  // Odd during a store.
  std::atomic<std::size_t> size_{0};
  std::array<std::atomic<std::uintptr_t>, CallStack::kMaxFrames> frames_{};
};

}  // namespace weft::detail

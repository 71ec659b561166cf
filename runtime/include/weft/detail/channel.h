// The untyped half of Channel and select.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <optional>
#include <source_location>
#include <span>
#include <utility>

#include <weft/detail/list.h>
#include <weft/time.h>

namespace weft::detail {

class ChannelState;
class Waiter;
struct ChannelAccess;

/// How a channel moves its values.
struct ValueType {
  std::size_t size;
  std::size_t alignment;
  void (*store)(void* slot, void* value) noexcept;
  void (*deliver)(void* optional, void* value) noexcept;
  void (*destroy)(void* slot) noexcept;
};

template <class T>
inline constexpr ValueType kValueTypeOf{
    sizeof(T), alignof(T),
    [](void* slot, void* value) noexcept { new (slot) T(std::move(*static_cast<T*>(value))); },
    [](void* optional, void* value) noexcept {
      static_cast<std::optional<T>*>(optional)->emplace(std::move(*static_cast<T*>(value)));
    },
    [](void* slot) noexcept { static_cast<T*>(slot)->~T(); }};

enum class Direction : std::uint8_t { kNone, kSend, kReceive };

/// One send or receive, on its caller's stack.
struct Transfer : ListNode<Transfer> {
  Transfer() noexcept = default;
  Transfer(ChannelState& on, Direction way, void* with) noexcept
      : channel(&on), value(with), direction(way) {}

  ChannelState* channel = nullptr;
  void* value = nullptr;  // The T to send, or the std::optional<T> to receive into.
  Waiter* waiter = nullptr;
  std::uint32_t ticket = 0;
  Direction direction = Direction::kNone;
  bool tried = false;
  enum : std::uint8_t { kPending, kMoved, kClosed } outcome = kPending;
};

std::shared_ptr<ChannelState> make_channel(const ValueType& type, std::size_t capacity);
void close_channel(ChannelState& channel);
std::size_t channel_size(ChannelState& channel);
std::size_t channel_capacity(const ChannelState& channel) noexcept;

// Copying a Transfer that has just been filled in would stall on those stores, so these take a reference.

/// Completes the transfer if it can be done without waiting.
bool try_transfer(Transfer&& transfer);
void transfer(Transfer&& transfer, std::source_location where);

/// Completes exactly one of the transfers and returns its index, or nothing at the deadline. `order` is
/// scratch space of the same size.
std::optional<std::size_t> transfer_one(std::span<Transfer> transfers, std::span<Transfer*> order,
                                        TimePoint deadline, std::source_location where);

}  // namespace weft::detail

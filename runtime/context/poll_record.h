#pragma once

#include <atomic>
#include <cstdint>
#include <source_location>
#include <system_error>

#include <weft/detail/lock.h>

#include "runtime/context/wait.h"

namespace weft::detail {

class Poller;

enum class Interest : std::uint8_t { kRead, kWrite };

/// What the poller knows of one descriptor, and who waits for it.
///
/// An event may still be in flight when its descriptor is closed and the number reused. So records are never
/// freed, and an event carries the generation that it was registered with.
///
/// Readiness is a hint. A caller clears it before it reads or writes, and restores it if more may be
/// available. So an edge that arrives during the system call is kept, and a short read needs no second call
/// to see EAGAIN.
class alignas(64) PollRecord {
 public:
  /// It starts out ready for both. Throws std::bad_alloc.
  static PollRecord& acquire(int fd);
  void release() noexcept;

  int fd() const noexcept { return fd_; }

  /// Registers it with the caller's runtime, unless it already is.
  std::error_code add_to_poller() noexcept;
  /// The same with the given poller. Runtime code may call it.
  std::error_code add_to_poller(Poller& poller) noexcept;
  /// For a descriptor whose file stays open after it is closed.
  void remove_from_poller() noexcept;

  /// Whether a system call could make progress. After a hang-up or an error, it always can.
  bool is_ready(Interest interest) const noexcept {
    return (state_.load(std::memory_order_acquire) & mask(interest)) != 0;
  }
  bool has_hung_up() const noexcept {
    return (state_.load(std::memory_order_acquire) & (kHungUp | kFailed)) != 0;
  }
  void take_readiness(Interest interest) noexcept {
    state_.fetch_and(~bit(interest), std::memory_order_acq_rel);
  }
  void restore_readiness(Interest interest) noexcept {
    state_.fetch_or(bit(interest), std::memory_order_relaxed);
  }
  /// Whether a read that did not fill its buffer has left nothing behind.
  bool short_reads_drain() const noexcept { return (state_.load(std::memory_order_relaxed) & kUrgent) == 0; }

  /// Waits until it is ready. Gives errc::timed_out at the deadline, errc::operation_canceled if interrupted.
  std::error_code wait(Interest interest, TimePoint deadline, Interruptible interruptible,
                       std::source_location where) noexcept;

  /// Sets the fiber that gets kInputEvent when input arrives and no fiber waits to read. Null clears it.
  void set_idle_waiter(Waiter* idle_waiter) noexcept;
  /// Sets the request to tell when the peer hangs up, or null. If the peer has already hung up, the request
  /// is told now. The previous one is no longer in use when this returns.
  void set_hang_up_scope(RequestScope* scope) noexcept;

  /// When the poller last saw input.
  TimePoint input_seen() const noexcept { return input_seen_.load(std::memory_order_relaxed); }

  /// What to register with epoll, and where its events go.
  std::uint64_t tag() const noexcept;
  static void prefetch(std::uint64_t tag) noexcept;
  static void deliver(std::uint64_t tag, std::uint32_t events, TimePoint now) noexcept;

 private:
  static constexpr std::uint8_t kReadable = 1;
  static constexpr std::uint8_t kWritable = 2;
  static constexpr std::uint8_t kHungUp = 4;  // The peer will send no more.
  static constexpr std::uint8_t kFailed = 8;
  static constexpr std::uint8_t kUrgent =
      16;  // A read stops at urgent data, so a short read does not mean drained.

  static constexpr std::uint8_t bit(Interest interest) noexcept {
    return interest == Interest::kRead ? kReadable : kWritable;
  }
  static constexpr std::uint8_t mask(Interest interest) noexcept {
    return interest == Interest::kRead ? kReadable | kHungUp | kFailed : kWritable | kFailed;
  }

  int fd_ = -1;
  std::atomic<std::uint8_t> state_{0};
  std::uint16_t generation_ = 0;
  Lock lock_;
  std::atomic<std::uint32_t> poller_id_{0};
  std::atomic<TimePoint> input_seen_{};
  Waiter* reader_ = nullptr;
  Waiter* writer_ = nullptr;
  Waiter* idle_waiter_ = nullptr;
  std::atomic<RequestScope*> hang_up_scope_{nullptr};
  PollRecord* next_free_ = nullptr;
};

}  // namespace weft::detail

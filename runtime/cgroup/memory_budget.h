#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>
#include <utility>

#include "runtime/base/interval.h"
#include "runtime/cgroup/memory.h"

namespace weft::cgroup {

/// What memory is wanted for. As memory fills, each use is denied before the next, so that a flood of one
/// kind leaves room for the kinds below it.
enum class MemoryUse : std::uint8_t {
  kBulk,       ///< Large bodies and messages, and new WebSockets and event streams. Up to 7/8 of the mark.
  kBuffer,     ///< What a client can hold by being slow: handshakes, heads, small bodies. Up to 15/16.
  kRequest,    ///< A new request. Up to the mark.
  kEssential,  ///< Finishing admitted work, and refusing the rest. Up to 90% of the cgroup's limit.
};

/// Says whether there is memory for something, before it is allocated. Thread-safe and lock-free, but not for
/// runtime code.
///
/// Reading the real usage takes system calls, so it is sampled: more often as the usage nears the mark. A
/// burst could pass the limit between two samples, so callers *charge* what they are about to allocate. A
/// charge counts until the next sample shows the real effect, and is never given back. Memory that is
/// promised now but used much later needs a MemoryReservation instead.
class MemoryBudget {
 public:
  /// The budget whose mark is 80% of the cgroup's limit. It is off if the process had no limit at first use.
  static MemoryBudget& of_process();

  /// A budget on the process's resident memory, whoever shares its cgroup. UINT64_MAX turns it off.
  explicit MemoryBudget(std::uint64_t mark) : MemoryBudget(mark, "/") {}
  /// With no mark, it follows the limit of the cgroup whose files are below `root`.
  MemoryBudget(std::optional<std::uint64_t> mark, const std::filesystem::path& root);

  bool is_on() const noexcept { return is_on_; }
  /// Whether it is on, and the kernel's socket buffers count against the process's limit.
  bool counts_sockets() const { return is_on_ && of_process().gauge_.counts_sockets(); }
  const MemoryGauge& gauge() const noexcept { return gauge_; }
  std::uint64_t mark() const noexcept { return mark_.load(std::memory_order_relaxed); }
  std::uint64_t reserved() const noexcept { return reserved_.load(std::memory_order_relaxed); }
  /// The earliest time at which the usage could come near the mark.
  detail::Interval::Clock::time_point next_sample() const noexcept { return samples_.due(); }

  bool has_room(MemoryUse use, std::uint64_t size = 0) noexcept { return !is_on_ || fits(use, size); }
  /// For what has been allocated already.
  void charge(std::uint64_t size) noexcept;
  [[nodiscard]] bool try_charge(MemoryUse use, std::uint64_t size) noexcept {
    if (!has_room(use, size)) return false;
    charge(size);
    return true;
  }

 private:
  friend class MemoryReservation;

  bool fits(MemoryUse use, std::uint64_t size) noexcept;
  bool is_within(MemoryUse use, std::uint64_t size) const noexcept;
  bool trim_if_due(detail::Interval::Clock::time_point now) noexcept;
  void sample(detail::Interval::Clock::time_point now) noexcept;

  const MemoryGauge gauge_;
  const bool follows_limit_;
  std::atomic<std::uint64_t> mark_;
  const bool is_on_;
  // The estimated usage is uncharged_ + charged_ + reserved_, modulo 2^64. A sample sets only the first, so
  // threads that sample and charge at the same time lose nothing.
  std::atomic<std::uint64_t> uncharged_{0};
  std::atomic<std::uint64_t> charged_{0};
  std::atomic<std::uint64_t> reserved_{0};
  std::atomic<std::uint64_t> charged_at_sample_{0};
  detail::Interval samples_;
  detail::Interval trims_;
};

/// Charges the process's budget for one more thread. Throws std::system_error if there is no room.
void charge_for_thread();

/// Memory that is set aside until it has been filled, so that an upload that gets a reservation can finish.
/// For one thread.
class MemoryReservation {
 public:
  MemoryReservation() noexcept = default;
  MemoryReservation(const MemoryReservation&) = delete;
  MemoryReservation& operator=(const MemoryReservation&) = delete;
  ~MemoryReservation() { release(); }

  std::uint64_t size() const noexcept { return size_; }
  /// Replaces any room that it holds. The use is MemoryUse::kBulk.
  [[nodiscard]] bool reserve(MemoryBudget& budget, std::uint64_t size) noexcept;
  /// This much of the room is now in use, so samples count it.
  void fill(std::uint64_t size) noexcept;
  void release() noexcept {
    if (size_ > 0) budget_->reserved_ -= std::exchange(size_, 0);
  }

 private:
  MemoryBudget* budget_ = nullptr;
  std::uint64_t size_ = 0;
};

}  // namespace weft::cgroup

#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "runtime/cgroup/memory.h"
#include "runtime/time/cadence.h"
#include "runtime/time/clock.h"

namespace weft::detail {

/// Keeps a server's memory under a mark, by refusing new work. For any thread.
///
/// Asking the kernel takes system calls, so it is done now and then. Between two readings, what was granted
/// counts as used, and so does what a body has claimed but not yet filled.
class MemoryBudget {
 public:
  /// As ServerOptions::max_memory.
  explicit MemoryBudget(std::optional<std::uint64_t> mark);

  bool is_on() const noexcept { return is_on_; }
  bool admits_request(TimePoint now) { return !is_on_ || has_room_for_request(now); }

 private:
  friend class MemoryClaim;

  bool has_room_for_request(TimePoint now);
  bool claim(std::uint64_t size);
  std::uint64_t read_usage() const noexcept;
  void refresh(TimePoint now);

  const cgroup::MemoryGauge gauge_;
  const bool follows_limit_;
  std::atomic<std::uint64_t> mark_;
  const bool is_on_;
  std::atomic<std::uint64_t> used_{0};
  std::atomic<std::uint64_t> claimed_{0};
  Cadence readings_;
  Cadence trims_;
};

/// Room in a budget for a body that is being read whole, so that a request which gets it can finish.
class MemoryClaim {
 public:
  MemoryClaim() noexcept = default;
  MemoryClaim(const MemoryClaim&) = delete;
  MemoryClaim& operator=(const MemoryClaim&) = delete;
  ~MemoryClaim() { release(); }

  void draw_on(MemoryBudget& budget) noexcept { budget_ = &budget; }

  /// Asks for room for `size` bytes, in place of any that it has.
  bool reserve(std::uint64_t size);
  /// These bytes have come, so the kernel counts them now.
  void fill(std::uint64_t size) noexcept;
  void release() noexcept;

  bool was_denied() const noexcept { return was_denied_.load(std::memory_order_relaxed); }
  void reset() noexcept {
    release();
    was_denied_.store(false, std::memory_order_relaxed);
  }

 private:
  MemoryBudget* budget_ = nullptr;
  std::uint64_t size_ = 0;
  std::atomic<bool> was_denied_{false};
};

}  // namespace weft::detail

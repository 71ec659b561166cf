// Memory for what is not a request. A request's is counted and scheduled without the server's help.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <utility>

#include "runtime/cgroup/memory.h"
#include "runtime/context/memory.h"

namespace weft::detail {

/// The calling fiber's job has been handed this much, which it will free.
inline void count_for_caller(std::size_t size) noexcept {
  Worker::current()->fiber()->job->memory.add(static_cast<Bytes>(size));
}

/// A server's view of its runtime's memory. Thread-safe.
class MemoryBudget {
 public:
  MemoryBudget() noexcept = default;
  MemoryBudget(const MemoryBudget&) = delete;
  MemoryBudget& operator=(const MemoryBudget&) = delete;

  /// While it lives, the budget is that of the calling fiber's runtime, and that has this limit too.
  class Open {
   public:
    Open(MemoryBudget& budget, std::optional<std::uint64_t> max_memory) noexcept;
    Open(const Open&) = delete;
    Open& operator=(const Open&) = delete;
    ~Open() { pressure_.remove(limit_); }

   private:
    MemoryPressure& pressure_;
    MemoryPressure::Limit limit_;
  };

  /// Whether one kind of thing may hold this much in all. Like a group of requests, each kind may have as
  /// much as is still free.
  bool allows(Bytes held) const noexcept {
    return !pressure_->is_tight() || (held <= pressure_->room().free && !is_short());
  }
  /// Only requests may still take memory.
  bool is_short() const noexcept { return pressure_->room().is_short(); }
  /// Not even a request may be read, or the process would be killed.
  bool is_exhausted() const noexcept { return pressure_->headroom() < pressure_->margin() / 2; }
  /// Where sockets' buffers count, they get a margin of their own, since they fill without asking.
  Bytes free_for_connections() const noexcept {
    return pressure_->room().free - (cgroup::MemoryGauge::of_process().counts_sockets() ? margin() : 0);
  }
  Bytes margin() const noexcept { return pressure_->margin(); }
  /// For memory that the allocator does not see, such as the kernel's. It counts until the next measurement.
  void note(Bytes taken) noexcept { pressure_->note(taken); }

  /// It is set by each measurement that finds more than half of the memory in use.
  Event found_tight;

 private:
  friend class MemoryPermit;

  MemoryPressure* pressure_ = nullptr;
};

/// One kind of thing that clients can make connections hold.
class MemoryUse {
 public:
  explicit MemoryUse(MemoryBudget& budget) noexcept : budget_(budget) {}

  bool has_room_for(Bytes more) const noexcept { return budget_.allows(held_.load(kRelaxed) + more); }

 private:
  friend class MemoryPermit;

  MemoryBudget& budget_;
  std::atomic<Bytes> held_{0};
  std::atomic<Bytes> holders_{0};
};

/// One connection's or stream's part of a MemoryUse. For one thread at a time.
class MemoryPermit {
 public:
  /// Less than this is not counted.
  static constexpr Bytes kFree = 4 * kKiB;

  explicit MemoryPermit(MemoryUse& use) noexcept : use_(use) {}
  MemoryPermit(const MemoryPermit&) = delete;
  MemoryPermit& operator=(const MemoryPermit&) = delete;
  ~MemoryPermit() { resize(0); }

  /// False, having changed nothing, if there is no room. When its kind has had its share, a permit that is
  /// much smaller than the others still gets room.
  [[nodiscard]] bool try_resize(std::uint64_t size) noexcept;
  /// For memory that is there already.
  void resize(std::uint64_t size) noexcept {
    if (size > kFree || size_ > 0) change_to(size > kFree ? static_cast<Bytes>(size) : 0);
  }

 private:
  void change_to(Bytes size) noexcept;

  MemoryUse& use_;
  Bytes size_ = 0;
};

}  // namespace weft::detail

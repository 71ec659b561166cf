#pragma once

#include <atomic>
#include <limits>
#include <mutex>
#include <optional>

#include <weft/detail/list.h>
#include <weft/detail/lock.h>

#include "runtime/base/futex.h"
#include "runtime/policy/memory_queue.h"

namespace weft::detail {

class ThreadHeap;

/// A lower bound on the time that one thread takes to fill this much memory.
inline Duration time_to_fill(Bytes size) noexcept {
  return scaled(1ms, static_cast<double>(std::min(size, 1024 * kMiB)) / (4 * kMiB));
}

/// How much memory a runtime has left. For any thread.
///
/// Reading the real usage takes system calls, so it is measured now and then. In between, threads report what
/// they allocate and free, and ask for the next measurement when that has been much.
class MemoryPressure {
 public:
  /// What one server wants. The lowest applies.
  struct Limit : ListNode<Limit> {
    /// On resident memory, besides the cgroup's limit. UINT64_MAX means that not even that one applies.
    std::optional<std::uint64_t> resident;
    Event* found_tight = nullptr;
  };

  /// Whether more than half of the limit is in use. Until then, no rule about memory applies.
  bool is_tight() const noexcept { return free_for_jobs_.load(kRelaxed) < tight_below_.load(kRelaxed); }
  Room room() const noexcept { return {free_.load(kRelaxed), margin()}; }
  /// The same, less the stacks of the fibers that have yet to start.
  Room room_for_jobs() const noexcept { return {free_for_jobs_.load(kRelaxed), margin()}; }
  /// What is left before the kernel kills the process.
  Bytes headroom() const noexcept { return headroom_.load(kRelaxed); }
  /// The same, if nothing that was freed since the last measurement can be used again.
  Bytes sure_headroom() const noexcept { return headroom() - churn_.load(kRelaxed); }
  Bytes margin() const noexcept { return margin_.load(kRelaxed); }
  /// Whether one thread could use up this headroom while all others wait for a CPU.
  bool is_near_limit(Bytes headroom) const noexcept {
    return headroom < margin() + std::min(limit() / 4, 32 * kMiB);
  }
  /// The lower of the cgroup's and the servers', or else the machine's memory.
  Bytes limit() const noexcept { return limit_.load(kRelaxed); }
  /// What counted against that at the last measurement.
  Bytes used() const noexcept { return used_.load(kRelaxed); }

  // These may be called in a signal handler.
  /// What headroom() would be after a measurement.
  Bytes read_headroom() const noexcept;
  /// Memory has been allocated, or freed if `change` is negative.
  void note(Bytes change) noexcept;
  /// Fibers have been made, whose stacks will take this much.
  void note_spawned(Bytes stacks) noexcept;

  /// Fibers are running, so the watcher must not doze.
  void note_busy() noexcept {
    if (activity.load(kRelaxed) != Activity::kBusy && activity.exchange(Activity::kBusy) == Activity::kDozing)
      watcher.load()->set();
  }

  /// Whether so much has been allocated or freed since the last measurement that another is due.
  bool is_stale() const noexcept { return churn_.load(kRelaxed) > std::max(room().free, margin() / 2) / 4; }

  // --- User code ---

  /// It lasts until remove(). Both measure.
  void add(Limit& limit) noexcept;
  void remove(Limit& limit) noexcept;
  /// Reads the limits again, and measures.
  void follow_limits() noexcept;
  /// While it is tight, the allocator first gives back its unused pages.
  void measure() noexcept;
  /// For after measure(): this many fibers have yet to start.
  void set_unstarted(Bytes fibers) noexcept {
    free_for_jobs_.store(room().free - fibers * kStackBytes, kRelaxed);
  }

  // --- Runtime code ---

  void attach(ThreadHeap& thread) noexcept;
  void detach(ThreadHeap& thread) noexcept;
  /// The threads stay alive meanwhile.
  template <class Visit, class Heap = ThreadHeap>
  void for_each_thread(Visit visit) noexcept {
    const std::scoped_lock guard{lock_};
    for (Heap* each = threads_.front(); each; each = each->list_next) visit(*each);
  }

  /// It is set when the measurement goes stale. Null if nobody watches.
  std::atomic<Event*> watcher{nullptr};
  /// The watcher sets the last two.
  enum class Activity : std::uint8_t { kBusy, kQuiet, kDozing };
  std::atomic<Activity> activity{Activity::kBusy};
  /// The large allocations of the present runs, which may not have been written to yet.
  std::atomic<Bytes> unfilled{0};
  /// What connections hold under permits.
  std::atomic<Bytes> permitted{0};

 private:
  static constexpr Bytes kPlenty = std::numeric_limits<Bytes>::max() / 4;

  void add_churn(Bytes amount) noexcept;
  void read_gauge() noexcept;

  alignas(64) std::atomic<Bytes> free_for_jobs_{kPlenty};
  std::atomic<Bytes> tight_below_{0};
  std::atomic<Bytes> free_{kPlenty};
  std::atomic<Bytes> headroom_{kPlenty};
  std::atomic<Bytes> margin_{0};
  std::atomic<Bytes> churn_{0};

  std::atomic<Bytes> limit_{kPlenty};
  std::atomic<Bytes> used_{0};
  std::atomic<Bytes> ceiling_{kPlenty};
  std::atomic<Bytes> max_resident_{kPlenty};
  std::atomic<std::uint64_t> readings_begun_{0};
  Lock lock_;
  std::uint64_t latest_reading_ = 0;
  List<Limit> limits_;
  List<ThreadHeap> threads_;
};

}  // namespace weft::detail

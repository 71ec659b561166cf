#pragma once

#include <atomic>
#include <vector>

#include "runtime/context/request_scope.h"
#include "runtime/context/root_scope.h"

namespace weft::detail {

/// Measures a runtime's memory, and takes these steps as it runs out:
///
///   1. It gives back what is free: the allocator's unused pages, and pooled stacks.
///   2. It lets paused jobs go on as room appears.
///   3. It cancels the requests that hold the most, and stalls threads that allocate without waiting.
///   4. If memory stays short although requests hold little, it reports that only a restart helps.
///
/// For the housekeeper's thread, because the first step can take milliseconds.
class MemoryWarden {
 public:
  /// Throws std::bad_alloc.
  MemoryWarden(RootScope& root, Event& wake_up);
  MemoryWarden(const MemoryWarden&) = delete;
  MemoryWarden& operator=(const MemoryWarden&) = delete;
  ~MemoryWarden() { memory_.watcher = nullptr; }

  /// Returns when to call it again. Call it too when `wake_up` is set.
  TimePoint check() noexcept;
  /// For any thread.
  bool needs_restart() const noexcept { return needs_restart_; }

 private:
  struct Survey {
    /// By requests that have been cancelled already.
    Bytes returning = 0;
    Bytes highest_rank = 0;
  };

  bool is_dozing(TimePoint now) noexcept;
  bool find_long_runs() noexcept;
  void measure(TimePoint now) noexcept;
  void give_stacks_back(TimePoint now) noexcept;
  void inspect_requests(TimePoint now) noexcept;
  template <class Visit>
  void for_each_request(Visit visit) noexcept;
  template <class Choose>
  void cancel_requests(Choose choose, const char* reason) noexcept;
  void judge_shortage(TimePoint now) noexcept;

  RootScope& root_;
  Scheduler& scheduler_;
  MemoryPressure& memory_;
  TimePoint busy_at_ = now();
  TimePoint measured_at_ = kLongAgo;
  TimePoint stacks_aged_at_ = kLongAgo;
  TimePoint next_inspection_ = kLongAgo;
  TimePoint hopeless_since_ = kNever;
  std::atomic<bool> needs_restart_{false};
  std::vector<Owned<RequestScope>> victims_;  // It never grows, since memory is short when it is used.
};

}  // namespace weft::detail

#pragma once

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include <weft/detail/lock.h>

#include "runtime/account/cpu_account.h"
#include "runtime/policy/scheduling_group.h"

namespace weft::detail {

/// The memory of one job: what its fibers and blocking calls have allocated and not freed, and their stacks.
///
/// It counts flow, so it misses what the job was handed, and includes what it has handed on. That is good
/// enough to rank jobs. The count is *published* to the job's group, tenant and route when the job waits, so
/// one that never waits writes to nothing that is shared.
class Holding {
 public:
  /// Smaller changes are not published.
  static constexpr Bytes kGrain = 4 * kKiB;

  /// For the job's own fiber, before any helper exists. An earlier job must have been released.
  void begin(SchedulingGroup& group, CpuAccount* account) noexcept {
    group_.store(&group, kRelaxed);
    account_ = account;
    bytes_.store(0, kRelaxed);
    peak_.store(0, kRelaxed);
  }

  // --- For any thread, even in a signal handler. ---

  /// On the way, the count was `rise` above where it began.
  void add(Bytes change, Bytes rise = 0) noexcept {
    const Bytes highest = bytes_.fetch_add(change, kRelaxed) + rise;
    if (highest > peak()) peak_.store(highest, kRelaxed);
  }
  /// For a stream, at each message. Others may free what it allocates, so its count would grow for ever.
  void restart() noexcept { bytes_.store(0, kRelaxed); }

  Bytes bytes() const noexcept { return std::max<Bytes>(bytes_.load(kRelaxed), 0); }
  Bytes peak() const noexcept { return peak_.load(kRelaxed); }
  Bytes published() const noexcept { return published_.load(kRelaxed); }
  /// Null once it has been released.
  SchedulingGroup* group() const noexcept { return group_.load(kRelaxed); }
  /// Fills in the pause's group, promise, peak and growth.
  void describe(Pause& pause) noexcept;

  // --- Runtime code, for any thread. ---

  void publish() noexcept {
    if (std::abs(kRequestBytes + bytes() - published()) >= kGrain) publish_change();
  }
  /// Publishes, and returns by how much the peak at waits has risen since the last call.
  Bytes note_wait() noexcept;
  void move_to(SchedulingGroup& group) noexcept;
  /// What the job's helpers do afterwards is not published. One that was cut short says nothing of its group.
  void release(bool is_typical) noexcept;

  /// For the MemoryQueue.
  Promise promise;
  /// Since when the job's own fiber has been waiting for its client.
  std::atomic<TimePoint> awaits_client_since{kNever};

 private:
  void publish_change() noexcept;
  void set_published(Bytes bytes) noexcept;

  std::atomic<SchedulingGroup*> group_{nullptr};
  CpuAccount* account_ = nullptr;
  std::atomic<Bytes> bytes_{0};
  std::atomic<Bytes> peak_{0};

  Lock lock_;  // For changes of `group_` and the next two.
  std::atomic<Bytes> published_{0};
  std::atomic<Bytes> most_published_{kRequestBytes};
  std::atomic<Bytes> most_at_last_wait_{kRequestBytes};
  std::atomic<Bytes> largest_growth_{0};
  std::atomic<Bytes> steady_growth_{0};
};

}  // namespace weft::detail

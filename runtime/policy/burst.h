#pragma once

#include <algorithm>
#include <atomic>

#include "runtime/policy/constants.h"

namespace weft::detail {

/// How much short work a group has run in place, ahead of the fair queue. That is harmless while the run
/// queue keeps emptying. Once it does not, the group queues too, so that other groups' requests are soon
/// read.
///
/// Any thread may call it. A lost update only lets one more run through.
class Burst {
 public:
  /// Whether a run of about this length may go on in place. The caller's run queue was last empty at
  /// `backlog_since`.
  bool try_run(Duration length, TimePoint backlog_since, TimePoint now) noexcept {
    if (length >= policy::kShortRun) return false;
    // Other groups may keep the run queue full for ever, and a quiet one must not pay for that.
    const bool is_new = began_.load(kRelaxed) < std::max(backlog_since, now - policy::kNoticeable);
    const Duration used = is_new ? Duration{} : used_.load(kRelaxed);
    if (used >= policy::kBurst) return false;
    if (is_new) began_.store(now, kRelaxed);
    used_.store(used + length, kRelaxed);
    return true;
  }

 private:
  std::atomic<TimePoint> began_{kLongAgo};
  std::atomic<Duration> used_{};
};

}  // namespace weft::detail

#pragma once

#include <algorithm>
#include <atomic>
#include <optional>

#include <weft/detail/list.h>

#include "runtime/base/bytes.h"
#include "runtime/policy/constants.h"

namespace weft::detail {

struct SchedulingGroup;
class UsualPeak;

/// A job that has been resumed. It is not paused again for as long as this lasts.
struct Promise : ListNode<Promise> {
  /// How much more it is likely to take, at least 1. Zero if there is no promise. Any thread may read it.
  std::atomic<Bytes> bytes{0};
  TimePoint expires{};
  /// The job has not waited since.
  bool is_fresh = false;
  /// Its group's usual peak, if that was not known.
  UsualPeak* guessed = nullptr;
};

/// A fiber that waits for memory.
struct Pause : ListNode<Pause> {
  enum class Verdict : std::uint8_t { kWait, kGo, kRefused };

  SchedulingGroup* group = nullptr;
  /// The rest are its job's.
  Promise* promise = nullptr;
  TimePoint arrived{};
  bool has_started = false;
  /// With no bound, it is never refused before it has started.
  std::optional<Duration> max_wait;
  /// The most that it has held at a wait.
  Bytes peak = 0;
  /// How much that rose in its last run, and in an earlier one too.
  Bytes steady_growth = 0;
  /// It was resumed because its line was stuck, whether it fits or not.
  bool is_forced = false;
};

/// The most that a group's jobs have lately held. Any thread may call it, and a lost update does no harm.
class UsualPeak {
 public:
  Bytes value() const noexcept { return value_.load(kRelaxed); }
  bool has_finished_job() const noexcept { return finished_.load(kRelaxed) > 0; }
  /// Whether a job has finished since it last rose by much. Until then, jobs may grow far beyond it.
  bool is_known() const noexcept { return value() <= 2 * finished_.load(kRelaxed); }

  /// It learns before any job has finished, since a burst may not leave time for that. But one job cannot
  /// raise it twice in a row, so a runaway does not make the others look large.
  void note_growth(Bytes peak, const void* job) noexcept {
    if (peak > value() && raised_by_.exchange(job, kRelaxed) != job) value_.store(peak, kRelaxed);
  }
  /// A job that was cut short says nothing of the others.
  void note_finished(Bytes peak, const void* job, bool is_typical) noexcept {
    if (raised_by_.load(kRelaxed) == job) raised_by_.store(nullptr, kRelaxed);
    if (!is_typical) return;
    if (peak != value()) value_.store(std::max(peak, value() - (value() - peak) / 8), kRelaxed);
    const Bytes before = finished_.load(kRelaxed);
    if (peak > before || before > 2 * std::max(value(), peak)) finished_.store(peak, kRelaxed);
  }
  /// A job has waited for long without growing, which says as much as if it had finished.
  void note_settled() noexcept { finished_.store(value(), kRelaxed); }
  void clear() noexcept {
    value_.store(0, kRelaxed);
    finished_.store(0, kRelaxed);
  }

 private:
  std::atomic<Bytes> value_{0};
  std::atomic<Bytes> finished_{0};
  std::atomic<const void*> raised_by_{nullptr};
};

}  // namespace weft::detail

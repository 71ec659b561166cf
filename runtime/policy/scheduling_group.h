// What the fair queue orders. Terms:
//
//   job        All the work that one request, stream callback or TLS flight causes.
//   group      One tenant's jobs of one kind, such as a method and route. Other fibers form one more.
//   unstarted  A job that waits to be admitted. It has no thread, and may still be refused.
//   started    A fiber of a job that is within its group's usual cost, and waits to go on.
//   overrun    The same beyond that cost, or any preempted fiber outside a job.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include <weft/detail/list.h>

#include "runtime/base/counter.h"
#include "runtime/policy/burst.h"
#include "runtime/policy/job_history.h"
#include "runtime/policy/pause.h"
#include "runtime/policy/waiting_line.h"
#include "runtime/policy/window.h"

namespace weft::detail {

struct SchedulingGroup;

/// A place in a second list.
template <class T>
struct Link : ListNode<Link<T>> {
  T* item = nullptr;
};

/// One who waits for a turn.
struct QueueEntry : ListNode<QueueEntry> {
  enum class Kind : std::uint8_t { kUnstarted, kStarted, kOverrun };

  SchedulingGroup* group = nullptr;
  Kind kind = Kind::kOverrun;
  /// It was preempted, and keeps a thread while it waits.
  bool holds_thread = false;
  /// When its job arrived, and how much CPU time that has used.
  TimePoint arrived{};
  Duration used{};
  /// Unless it was preempted: how long it is likely to run.
  Duration run{};

  /// Its job's, or null if it has none.
  Window::Slot* slot = nullptr;
  /// For an unstarted job. The bound is the same throughout a group. With none, no job is refused.
  std::optional<Duration> max_wait;

  /// For the FairQueue.
  Link<QueueEntry> holder;
};

/// A claim on the CPU, which competes with its siblings.
struct Share {
  /// In nanoseconds. Any thread adds to it, and the queue reads it.
  Counter cpu;
  std::atomic<double> weight{1};
  /// What its waiting jobs hold. For the share that names no tenant, it stays zero.
  std::atomic<Bytes> memory{0};

 private:
  friend class FairQueue;

  std::uint64_t cpu_seen_ = 0;
  double virtual_time_ = 0;  // CPU time over weight.
  bool is_settled_ = false;  // Its virtual time stands until it has had a turn.
};

struct TenantShare : Share, ListNode<TenantShare> {
  /// What the waiting jobs of all tenants hold.
  std::atomic<Bytes>* memory_of_all = nullptr;
  /// False for the one share of all work that names no tenant.
  bool is_named = false;

 private:
  friend class FairQueue;

  List<SchedulingGroup> active_;
  double floor_ = 0;
  int competing_groups_ = 0;     // Those that have entries.
  double competing_weight_ = 1;  // Its weight when the first of those came.
};

struct SchedulingGroup : Share, ListNode<SchedulingGroup> {
  explicit SchedulingGroup(TenantShare& owner) noexcept : tenant(owner) {}

  // Any thread may read these.
  int entries() const noexcept { return entry_count_.load(std::memory_order_relaxed); }
  int started() const noexcept { return started_count_.load(std::memory_order_relaxed); }
  /// Those that keep a thread.
  int overruns() const noexcept { return overrun_count_.load(std::memory_order_relaxed); }
  /// As Burst::try_run(). A group that has more than it can start runs nothing ahead of the queue.
  bool try_run_in_place(Duration length, TimePoint backlog_since, TimePoint now) noexcept {
    return !has_line_.load(kRelaxed) && burst_.try_run(length, backlog_since, now);
  }
  /// The tenants' shared peak, until one of its own jobs has finished or has grown past that.
  UsualPeak& usual_peak() noexcept {
    UsualPeak* shared = tenants_peak.load(kRelaxed);
    return shared && !own_peak.has_finished_job() && own_peak.value() <= shared->value() ? *shared : own_peak;
  }

  TenantShare& tenant;
  JobHistory history;
  /// Threads that its jobs have blocked.
  std::atomic<int> blocked{0};
  /// Its jobs' calls of blocking(), which compute or wait out of the scheduler's sight.
  std::atomic<int> calls{0};
  /// The jobs that hold it. A named tenant's group may be given to another kind of job when there are none.
  std::atomic<int> users{0};
  /// The part of `cpu` that overruns have used.
  Counter overrun_cpu;
  UsualPeak own_peak;
  /// For a named tenant's group: that of all tenants' jobs of this kind.
  std::atomic<UsualPeak*> tenants_peak{nullptr};

 private:
  friend class FairQueue;
  friend class MemoryQueue;

  struct Paused {
    WaitingLine<Pause> unstarted;
    List<Pause> started;  // The oldest first.
    Link<SchedulingGroup> link;
    std::atomic<bool> is_any{false};
    TimePoint moved_at{};  // When one last left, or the first came.
  };
  Paused paused_{.link{{}, this}};

  WaitingLine<QueueEntry> unstarted_;
  std::atomic<bool> has_line_{false};
  Window window_;
  Burst burst_;
  Link<SchedulingGroup> link_{{}, this};  // Among the groups that have unstarted jobs.
  List<QueueEntry> started_;
  List<QueueEntry> overruns_;
  std::atomic<int> entry_count_{0};
  std::atomic<int> started_count_{0};
  std::atomic<int> overrun_count_{0};
  int busy_jobs_ = 0;                     // Those with a started entry.
  TimePoint passed_over_since_ = kNever;  // Since when unstarted jobs have gone ahead of started ones.
  double overrun_credit_ = 0;
  std::uint64_t credited_cpu_ = 0;
  std::uint64_t credited_overrun_cpu_ = 0;
  bool may_start_ = false;  // It has an unstarted job, and room for it.
  bool favours_furthest_ = false;
};

}  // namespace weft::detail

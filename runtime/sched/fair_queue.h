// The policy that orders work which computes: which request or fiber gets the next turn, and how long a new
// request would wait. docs/scheduler.md gives the reasons.
//
// Terms:
//
//   group      One tenant's requests on one route. Fibers outside any request form one more group.
//   unstarted  A request that waits to be admitted. It has no thread, and may still be refused.
//   started    A request that has been preempted within its group's usual cost. It keeps its thread.
//   overrun    A request that has been preempted beyond that cost, or any fiber outside a request.
//
// The rules, from the outside in:
//
//   1. The tenant that has used the least CPU time for its weight goes next, and within it, the group that
//      has used the least. One that was idle starts level with the others, so it can save nothing up.
//   2. Within a group, started requests go oldest first, and unstarted ones after them. So requests finish in
//      arrival order, and few hold a thread. If most of a group's requests are short, an unstarted one goes
//      first while few have started, so that it does not wait for long ones.
//   3. Overruns take turns, and get a fifth of their group's time while its other requests wait.
//   4. Nobody starves: every 16th turn goes to a tenant and group that have waited for over a second.
//
// A request that waits for anything else has no entry here, so it never holds up another.
#pragma once

#include <atomic>
#include <cstdint>

#include <weft/detail/list.h>

#include "runtime/base/counter.h"
#include "runtime/sched/cost_estimate.h"

namespace weft::detail {

class Fiber;
class Worker;
struct SchedulingGroup;

/// One who waits for a turn.
struct QueueEntry : ListNode<QueueEntry> {
  enum class Kind : std::uint8_t { kUnstarted, kStarted, kOverrun };

  SchedulingGroup* group = nullptr;
  Kind kind = Kind::kOverrun;
  /// When its request arrived, and how much CPU time that has used.
  TimePoint arrived{};
  Duration used{};

  // For the Dispatcher: an unstarted entry is a waiting fiber, and any other is a parked worker.
  Fiber* fiber = nullptr;
  std::uint32_t ticket = 0;
  bool is_guaranteed = false;
  Worker* worker = nullptr;
};

/// A claim on the CPU, which competes with its siblings.
struct Share {
  /// In nanoseconds. Any thread adds to it, and the queue reads it.
  Counter cpu;
  std::atomic<double> weight{1};

 private:
  friend class FairQueue;

  std::uint64_t cpu_seen_ = 0;
  double virtual_time_ = 0;  // CPU time over weight.
  TimePoint waiting_since_{};
  int entries_ = 0;
  int parked_ = 0;  // The entries that have started.
};

struct TenantShare : Share, ListNode<TenantShare> {
 private:
  friend class FairQueue;

  List<SchedulingGroup> active_;
  double floor_ = 0;
};

/// One tenant's requests on one route.
struct SchedulingGroup : Share, ListNode<SchedulingGroup> {
  explicit SchedulingGroup(TenantShare& owner) noexcept : tenant(owner) {}

  // Any thread may read these.
  int started() const noexcept { return started_count_.load(std::memory_order_relaxed); }
  int overruns() const noexcept { return overrun_count_.load(std::memory_order_relaxed); }

  TenantShare& tenant;
  CostEstimate cost;
  /// The part of `cpu` that overruns have used.
  Counter overrun_cpu;
  /// Threads that its requests have blocked. The Dispatcher counts them.
  std::atomic<int> blocked{0};
  /// When a request was last refused for its wait.
  std::atomic<TimePoint> last_overloaded{kLongAgo};

 private:
  friend class FairQueue;

  List<QueueEntry> unstarted_;
  List<QueueEntry> started_;
  List<QueueEntry> overruns_;
  int unstarted_count_ = 0;
  std::atomic<int> started_count_{0};
  std::atomic<int> overrun_count_{0};
  double overrun_credit_ = 0;
  std::uint64_t credited_cpu_ = 0;
  std::uint64_t credited_overrun_cpu_ = 0;
  bool favours_furthest_ = false;
};

/// Runtime code, which the caller must serialise. It has no clock, thread or lock of its own.
class FairQueue {
 public:
  /// A group starts more requests beside those that wait only while fewer than this have started.
  static constexpr int kFewStarted = 4;

  bool empty() const noexcept { return active_.empty(); }
  void add(QueueEntry& entry, TimePoint now) noexcept;
  /// Does nothing if the entry is not queued.
  void remove(QueueEntry& entry) noexcept;

  /// The entry that gets the next turn, which stays queued. Null if there is none that may have it.
  QueueEntry* next(TimePoint now, int procs, bool may_start) noexcept;

  /// How long a request that joined the group now would wait to start, if the queue as a whole gets `cpus`.
  Duration predicted_wait(const SchedulingGroup& group, double cpus, TimePoint now) const noexcept;
  /// How many of the group's unstarted requests are ahead of `entry`, or of a new one, counting up to `max`.
  static int position(const SchedulingGroup& group, const QueueEntry* entry, int max) noexcept;

 private:
  static List<QueueEntry>& list_of(const QueueEntry& entry) noexcept;
  static void count(const QueueEntry& entry, int change) noexcept;
  static void catch_up(Share& share, double floor) noexcept;
  template <class T>
  T* choose(List<T>& active, double& floor, TimePoint now, bool may_start) const noexcept;
  static QueueEntry* choose_in(SchedulingGroup& group, bool may_start) noexcept;
  static QueueEntry* choose_overrun(SchedulingGroup& group) noexcept;

  List<TenantShare> active_;
  double floor_ = 0;  // The virtual time of the last tenant to get a turn.
  int started_ = 0;
  std::uint32_t turns_ = 0;
};

}  // namespace weft::detail

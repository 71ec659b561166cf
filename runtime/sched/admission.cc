#include "runtime/sched/admission.h"

#include <algorithm>

#include "runtime/sched/request_scope.h"
#include "runtime/sched/section.h"
#include "runtime/sched/wait.h"

namespace weft::detail {
namespace {

using Refusal = RequestUsage::Refusal;

// The prediction is not exact, and a refusal at once is better than one after the whole limit.
constexpr double kPredictedShareOfLimit = 0.8;
// A shorter request ends before taking its processor away would help anyone.
constexpr Duration kMinBackgroundStart = 750us;
// A client that has half-closed looks like one that has gone, so a cheaper request is still answered.
constexpr Duration kMinDroppedOnHangUp = 2ms;
// Until a long request has finished on a route its cost is unknown, so this many wait with no limit.
constexpr int kPatientWhenCold = 8;
constexpr int kMaxOverruns = 256;
// A group may hold this many times the threads that are left. So one group can take most of them, and each
// further one still finds some (Choudhury and Hahne's dynamic thresholds).
constexpr int kThreadsHeldPerSpare = 8;

bool lacks_threads(const RequestUsage& usage, const Dispatcher& dispatcher) noexcept {
  const SchedulingGroup& group = usage.group();
  const int held = group.blocked.load(std::memory_order_relaxed) + group.overruns();
  const int spare = dispatcher.spare_threads();
  return group.overruns() >= kMaxOverruns || (held > 0 && held >= kThreadsHeldPerSpare * spare) ||
         (spare <= 0 && usage.route->blocked.load(std::memory_order_relaxed) > 0);
}

bool is_queued_route(const SchedulingGroup& group) noexcept {
  return !group.cost.is_light() || group.started() >= FairQueue::kFewStarted;
}

// A few timed runs may all have been slowed by cold caches or a busy host. A long run is from the CPU clock.
bool is_surely_costly(const SchedulingGroup& group) noexcept {
  const CostEstimate& cost = group.cost;
  return is_queued_route(group) &&
         (!cost.has_few_samples() || cost.long_mean() >= 2 * CostEstimate::kMinLong);
}

bool is_cold(const SchedulingGroup& group) noexcept {
  return !group.cost.has_finished_long() && group.cost.long_mean() >= CostEstimate::kMinLong;
}

// A limit that is shorter than a request or two would refuse requests on a server that is nearly idle.
Duration wait_limit(const RequestUsage& usage, double cpus) noexcept {
  const CostEstimate& cost = usage.group().cost;
  if (!usage.max_wait) return Duration::max();
  const Duration one_request =
      cost.has_finished_long() ? scaled(cost.long_mean(), 1 / std::min(cpus, 1.0)) : Duration{};
  return std::max(*usage.max_wait, 2 * one_request);
}

Admission refuse(RequestUsage& usage, Refusal reason) noexcept {
  usage.flags.refusal = reason;
  usage.flags.is_noted = true;
  if (TenantSlot* tenant = usage.tenant) tenant->refusals.add_shared();
  return Admission::kRefused;
}

/// One request's wait in the fair queue.
class QueuedRequest {
 public:
  QueuedRequest(RequestUsage& usage, Fiber& self) noexcept
      : usage_(usage),
        group_(usage.group()),
        self_(self),
        dispatcher_(self.scheduler().dispatcher()),
        cpus_(self.scheduler().pacer().usable_cpus(dispatcher_.procs())),
        limit_(wait_limit(usage, cpus_)) {
    entry_.group = &group_;
    entry_.kind = QueueEntry::Kind::kUnstarted;
    entry_.arrived = usage.arrived;
    entry_.fiber = &self;
  }

  Admission run() noexcept {
    if (!join()) return refuse_for_overload();
    AdmissionCounts& counts = self_.scheduler().admission_counts();
    const TimePoint joined = now();
    ++usage_.route->queued;
    ++counts.waiting;
    const WaitEnd end = wait_and_note_pacing();
    --counts.waiting;
    --usage_.route->queued;
    counts.waits.observe_shared(now() - joined);

    if (end != WaitEnd::kReady) dispatcher_.leave_queue(entry_);
    if (end == WaitEnd::kTimeout && is_surely_costly(group_)) return refuse_for_overload();
    if (is_abandoned_in_overload()) return refuse(usage_, Refusal::kQueueTime);
    if (interruption_time(self_, interruptible_) == kLongAgo) {
      usage_.flags.is_noted = true;
      return Admission::kInterrupted;
    }
    usage_.flags.was_queued = true;
    if (end == WaitEnd::kReady && group_.cost.mean() >= kMinBackgroundStart) {
      const RuntimeSection section;
      Worker::current()->begin_turn(entry_.is_guaranteed);
    }
    return Admission::kAdmitted;
  }

 private:
  bool join() noexcept {
    return dispatcher_.join_queue(entry_, [this](const FairQueue& queue, bool has_to_wait) {
      if (has_to_wait && group_.cost.mean() >= kMinDroppedOnHangUp) interruptible_ = Interruptible::kYes;
      if (!usage_.max_wait || !is_surely_costly(group_) || is_patient()) return true;
      const TimePoint time = now();
      return time - entry_.arrived + queue.predicted_wait(group_, cpus_, time) <=
             scaled(limit_, kPredictedShareOfLimit);
    });
  }

  // It would take the place of a request whose client still waits.
  bool is_abandoned_in_overload() const noexcept {
    const RequestScope& request = *self_.scope->request();
    return request.on_hang_up() == OnHangUp::kLetFinish && request.has_hung_up() &&
           group_.last_overloaded.load(std::memory_order_relaxed) > entry_.arrived;
  }

  Admission refuse_for_overload() noexcept {
    group_.last_overloaded.store(now(), std::memory_order_relaxed);
    return refuse(usage_, Refusal::kQueueTime);
  }

  // With the dispatcher's lock held.
  bool is_patient() const noexcept {
    return is_cold(group_) && FairQueue::position(group_, &entry_, kPatientWhenCold) < kPatientWhenCold;
  }

  WaitEnd wait_and_note_pacing() noexcept {
    RequestTiming* timing = self_.timing();
    if (!timing) return wait();
    const Pacer& pacer = self_.scheduler().pacer();
    const Duration paced_before = pacer.paced();
    const Duration queued_before = timing->total_of(Phase::kQueued);
    const WaitEnd end = wait();
    const RuntimeSection section;
    timing->count_as_paced(Phase::kQueued, std::min(pacer.paced() - paced_before,
                                                    timing->total_of(Phase::kQueued) - queued_before));
    return end;
  }

  WaitEnd wait() noexcept {
    const auto where = std::source_location::current();
    for (TimePoint deadline = later(entry_.arrived, limit_);; deadline = later(now(), limit_ / 4)) {
      Wait wait{self_, WaitKind::kAdmission, where, interruptible_, deadline};
      const WaitEnd end = wait.until([this] { return self_.is_woken(); });
      if (end != WaitEnd::kTimeout || !dispatcher_.under_lock([this] { return is_patient(); }))
        return wait.until_woken(entry_.ticket);
    }
  }

  RequestUsage& usage_;
  SchedulingGroup& group_;
  Fiber& self_;
  Dispatcher& dispatcher_;
  const double cpus_;
  const Duration limit_;
  QueueEntry entry_;
  Interruptible interruptible_ = Interruptible::kExceptByHangUp;
};

}  // namespace

TenantSlot* enter_tenant(RequestUsage& usage, std::string_view name, TenantWeight weight) {
  const TenantTable::Use use = Worker::current()->scheduler().tenants().acquire(name, weight, *usage.route);
  const RuntimeSection section;
  Worker& worker = *Worker::current();
  worker.charge_request();
  worker.time_request();
  if (RequestTiming* timing = worker.fiber()->timing()) timing->set_tenant(use.tenant);
  usage.current_group.store(&use.group, std::memory_order_release);
  return usage.tenant.exchange(&use.tenant);
}

void leave_tenant(RequestUsage& usage, TenantSlot* outer, SchedulingGroup& outer_group,
                  bool has_helpers) noexcept {
  const RuntimeSection section;
  Worker::current()->charge_request();
  usage.note_finished();
  // Helpers that are left go on at the tenant's expense, or detaching work would be a way around its share.
  if (!has_helpers) usage.current_group.store(&outer_group, std::memory_order_release);
  if (TenantSlot* tenant = usage.tenant.exchange(outer)) tenant->release();
}

Admission wait_for_admission(RequestUsage& usage) noexcept {
  Fiber& self = *Waiter::current().fiber();
  if (self.simulated) return Admission::kAdmitted;
  Scheduler& scheduler = self.scheduler();
  if (usage.max_wait && lacks_threads(usage, scheduler.dispatcher())) return refuse(usage, Refusal::kThreads);
  // Others may be waiting for a lock that the fiber holds, whatever their tenant.
  if (!is_queued_route(usage.group()) || self.mutexes_held > 0) return Admission::kAdmitted;

  {
    const RuntimeSection section;
    Worker& worker = *Worker::current();
    worker.time_request();
    const bool is_alone = !scheduler.dispatcher().has_background() && worker.processor()->runnable() == 0 &&
                          !scheduler.pacer().holds_background(worker.recent_time());
    if (is_alone && usage.group().cost.mean() < kMinBackgroundStart) {
      usage.flags.was_queued = true;
      return Admission::kAdmitted;
    }
  }
  const Admission admission = QueuedRequest{usage, self}.run();
  const bool has_lost_its_chance =
      admission == Admission::kAdmitted && usage.max_wait && lacks_threads(usage, scheduler.dispatcher());
  return has_lost_its_chance ? refuse(usage, Refusal::kThreads) : admission;
}

bool must_rejoin_queue(const RequestUsage& usage, const Worker& worker) noexcept {
  const Duration expected = usage.group().cost.mean() - usage.cpu.load(std::memory_order_relaxed);
  Scheduler& scheduler = worker.scheduler();
  return expected >= kMinBackgroundStart && !usage.flags.is_noted.load(std::memory_order_relaxed) &&
         worker.fiber()->mutexes_held == 0 &&
         (scheduler.dispatcher().has_background() || scheduler.pacer().is_on());
}

}  // namespace weft::detail

#include "runtime/sched/monitor.h"

#include <sys/prctl.h>
#include <sys/syscall.h>

namespace weft::detail {
namespace {

using Loss = Dispatcher::Loss;

constexpr Duration kAlertInterval = 20us;
constexpr Duration kCalmInterval = 4ms;
constexpr Duration kSuspiciousRun = 100us;
constexpr Duration kStall = 10ms;

}  // namespace

Monitor::Monitor(Scheduler& scheduler) noexcept
    : scheduler_(scheduler),
      dispatcher_(scheduler.dispatcher()),
      kernel_tick_(kernel_tick()),
      backoff_(kCalmInterval) {}

void Monitor::run() noexcept {
  prctl(PR_SET_TIMERSLACK, 1000);  // The default of 50 µs is more than an alert interval.
  while (!dispatcher_.is_stopping()) {
    check();
    const bool idle = dispatcher_.let_monitor_sleep();
    const Pacer& pacer = scheduler_.pacer();
    TimePoint next = idle ? kNever : now() + interval_;
    if (!idle || dispatcher_.has_background()) next = std::min(next, pacer.next_update_for_background());
    if (!idle && !dispatcher_.runs_only_ordinary_turns())
      next = std::min(next, pacer.next_update_for_fresh_work());
    dispatcher_.monitor_event().wait(next);
    if (idle) last_progress_ = now();
  }
}

void Monitor::check() noexcept {
  last_check_ = std::exchange(now_, now());
  backoff_ = std::min(backoff_ + backoff_ / 2, kCalmInterval);
  interval_ = backoff_ < kCalmInterval ? backoff_ : calm_interval();
  pace();
  scheduler_.memory().note_busy();
  stand_in_for_poller();
  for (Processor& processor : scheduler_.processors()) inspect(processor);
  while (WorkerRecord* worker = dispatcher_.overdue_preemption(now_)) {
    const auto activity = worker->thread.activity();
    dispatcher_.resolve_overdue_preemption(*worker, activity && !activity->blocked, worker->thread.cpu_time(),
                                           now_);
  }
  if (dispatcher_.has_unstarted() && now_ - last_review_ >= kCalmInterval / 2)
    dispatcher_.review_queue(last_review_ = now_);
  dispatcher_.resume_overdue(now_);
  check_progress();
  const bool awaits_turn = dispatcher_.has_background() && dispatcher_.has_idle_processor() &&
                           !scheduler_.pacer().holds_background(now_);
  // The worker that has just been woken nearly always starts that turn, so only a second miss is a reason to
  // hurry.
  if ((std::exchange(awaited_turn_, awaits_turn) && awaits_turn) || dispatcher_.has_returning())
    check_again_in(kSlice);
}

// A check costs some tens of microseconds, which at the usual interval would be a tenth of a limit of 0.1
// CPU.
Duration Monitor::calm_interval() const noexcept {
  const double stretch = std::clamp(0.5 / scheduler_.pacer().usable_cpus(1), 1.0, 4.0);
  return std::max(scaled(kCalmInterval, stretch),
                  dispatcher_.runs_only_ordinary_turns() ? kLongSlice : Duration{});
}

void Monitor::pace() noexcept {
  Pacer& pacer = scheduler_.pacer();
  if (!pacer.is_on()) return pacer.update({now_, {}});
  // The process's clock lags by up to a tick for each running thread. Reading theirs brings it up to date.
  for (const Processor& processor : scheduler_.processors()) {
    if (WorkerRecord* worker = processor.holder.load(std::memory_order_acquire)) worker->thread.cpu_time();
  }
  const bool is_running = dispatcher_.sync_background_clocks();
  if (Tracer& tracer = scheduler_.tracer();
      tracer.is_on() && dispatcher_.has_background() && pacer.holds_background(last_check_))
    tracer.add({.kind = TraceEvent::Kind::kHoldBack, .begin = last_check_, .end = now_});
  pacer.update({.now = now_,
                .cpu_time = read_clock(CLOCK_PROCESS_CPUTIME_ID),
                .procs = dispatcher_.procs(),
                .is_background_running = is_running,
                .is_background_waiting = dispatcher_.has_background()});
}

// Polls and fires timers when no worker has done so recently. The woken fibers then count as waiting work,
// which triggers preemption.
void Monitor::stand_in_for_poller() noexcept {
  if (now_ < scheduler_.pacer().pause_end() + kSlice) return;
  if (scheduler_.next_timer() < now_ - kSuspiciousRun) scheduler_.fire_timers(now_);
  if (now_ - scheduler_.poller().last_poll() < kSlice) return;
  PollEvents events;
  scheduler_.poller().poll(events, now_);
  scheduler_.count(Count::kPollEvents, events.deliver(now_));
}

void Monitor::inspect(Processor& processor) noexcept {
  const std::uint64_t lease = processor.lease.load(std::memory_order_acquire) | Processor::kInUserCode;
  WorkerRecord* worker = processor.holder.load(std::memory_order_acquire);
  if (!worker || !processor.running.load(std::memory_order_relaxed)) return;

  ObservedRun& observed = runs_[processor.id];
  if (observed.lease != lease) {
    observed = {.lease = lease,
                .since = std::max(last_check_, processor.clock.load(std::memory_order_relaxed))};
  }
  if (now_ - observed.since < std::min(backoff_ / 2, kSuspiciousRun)) return;

  if (processor.runnable() > 0 || !scheduler_.global_queue().empty()) dispatcher_.wake();
  if (const auto loss = find_block(worker->thread, observed)) {
    take_away(processor, observed, *loss);
  } else if (scheduler_.options().preemption) {
    end_slice_if_due(processor, observed);
  }
}

// A thread that the kernel has merely descheduled uses no CPU either, so /proc decides, where it is
// available.
std::optional<Loss> Monitor::find_block(ThreadProbe& thread, ObservedRun& observed) const noexcept {
  const Duration cpu_before = std::exchange(observed.cpu_time, thread.cpu_time());
  const TimePoint read_before = std::exchange(observed.cpu_read_at, now_);
  const bool seen_before = read_before != kLongAgo;
  if (seen_before && observed.cpu_time - cpu_before > (now_ - read_before) * 9 / 10) return std::nullopt;

  const auto activity = thread.activity();
  if (activity ? !activity->blocked : !seen_before || observed.cpu_time != cpu_before) return std::nullopt;
  if (!activity || activity->system_call == ThreadProbe::kUnknownCall) return Loss{Loss::kBlockedOnLock};
  if (activity->system_call != SYS_futex) return Loss{Loss::kBlocked};
  return Loss{Loss::kBlockedOnLock, ThreadProbe::mutex_owner(activity->first_argument)};
}

void Monitor::end_slice_if_due(Processor& processor, ObservedRun& observed) noexcept {
  const ProcessorGrant grant = processor.grant.load(std::memory_order_relaxed);
  const Duration age = now_ - observed.since;
  const bool fresh_work_waits =
      processor.runnable() > 0 || !scheduler_.global_queue().empty() || dispatcher_.has_returning();
  const bool crowded = fresh_work_waits && !dispatcher_.has_idle_processor();
  // Fresh work takes an ordinary turn's processor by itself, through the worker that polls.
  const bool needs_watching = grant != ProcessorGrant::kBackground || !scheduler_.poller().has_sleeper();
  if (needs_watching) check_again_in(age < kSlice ? std::max(kSlice - age, kSuspiciousRun) : kSlice);

  // The signal should have come by now, but sanitizers delay it and sandboxes emulate it.
  const bool overdue = observed.cpu_time_when_asked &&
                       observed.cpu_time - *observed.cpu_time_when_asked > kernel_tick_ + kSlice;
  if (overdue || (crowded && grant == ProcessorGrant::kBackground)) {
    return take_away(processor, observed, {Loss::kComputing});
  }

  const bool is_out_of_quota =
      scheduler_.pacer().holds_background(now_) || now_ >= scheduler_.pacer().last_chance_to_stop();
  const bool hurried = crowded || is_out_of_quota || processor.id >= dispatcher_.procs();
  const bool alone = grant == ProcessorGrant::kBackground && !dispatcher_.has_background();
  const Duration allowed = is_out_of_quota && grant != ProcessorGrant::kFresh ? Duration{}
                           : hurried                                          ? kSlice
                                                                              : kLongSlice;
  if (observed.cpu_time_when_asked || age < allowed || (alone && !hurried)) return;
  observed.cpu_time_when_asked = observed.cpu_time;
  dispatcher_.request_preemption(processor, observed.lease);
}

void Monitor::take_away(Processor& processor, const ObservedRun& observed, Loss loss) noexcept {
  if (!dispatcher_.take_away(processor, observed.lease, loss)) return check_again_in(kSuspiciousRun);
  if (loss.reason != Loss::kComputing) check_again_in(backoff_ = kAlertInterval);
}

// The last resort, for when work waits and no fiber has switched for kStall. A new thread may be stuck behind
// a lock that a parked thread holds.
void Monitor::check_progress() noexcept {
  const std::uint64_t switches = scheduler_.total(Count::kSwitches);
  const bool work_waits =
      !scheduler_.global_queue().empty() ||
      std::ranges::any_of(scheduler_.processors(), [](auto& p) { return p.runnable() > 0; });
  if (std::exchange(switches_, switches) != switches || !work_waits ||
      now_ < scheduler_.pacer().pause_end()) {
    last_progress_ = now_;
  } else if (now_ - last_progress_ > kStall) {
    // At the thread limit nothing is stuck: parked workers are resumed as usual.
    const WorkerCounts counts = dispatcher_.counts();
    if (counts.wake_pending && counts.threads < scheduler_.options().max_threads)
      dispatcher_.release_signal_parked(now_);
    dispatcher_.wake();
  }
}

}  // namespace weft::detail

#include "runtime/account/ledger.h"

#include <algorithm>
#include <utility>

namespace weft::detail {
namespace {

// The monitor takes a while to notice a blocking call, and that delay is not CPU time. So such a run is
// charged at most this.
constexpr Duration kWorkBeforeBlocking = 100us;
// A shorter wait explains no slow request, and is not worth a walk of the stack.
constexpr Duration kMinNamedWait = 1ms;

}  // namespace

void Ledger::end_run() noexcept {
  trace({TraceEvent::Kind::kRun});
  if (!meter_.is_long()) return;
  charge_now();
  const TimePoint time = now();
  meter_.end_long(time);
  processor_->clock.store(time, std::memory_order_relaxed);
}

[[gnu::noinline]] void Ledger::split_run() noexcept {
  end_run();
  const TimePoint time = now();
  meter_.charge(processor_->id, time - processor_->clock.exchange(time, std::memory_order_relaxed));
}

void Ledger::begin_long_run(bool has_blocked) noexcept {
  if (meter_.is_long()) return;
  const TimePoint time = now();
  const Duration used = time - recent_time();
  charged_cpu_ = meter_.begin_long(time, has_blocked ? std::min(used, kWorkBeforeBlocking) : used);
  uncharged_time_ = std::min(charged_cpu_, time - timed_until_);
}

[[gnu::noinline]] void Ledger::time_job() noexcept {
  if (!payer_->job->flags.is_timed.exchange(true, std::memory_order_relaxed)) timed_until_ = now();
}

[[gnu::noinline]] void Ledger::charge_now() noexcept {
  Duration measured{};
  Duration timed = std::exchange(uncharged_time_, {});
  const TimePoint time = now();
  if (meter_.is_long()) {
    const Duration total = std::max(meter_.settle(time), charged_cpu_);
    measured = total - std::exchange(charged_cpu_, total);
    if (RequestTiming* timing = payer_->timing()) timing->settle_cpu(measured + timed, time);
  } else {
    timed = time - std::max(std::exchange(timed_until_, time), recent_time());
  }
  Job* const job = payer_->job;
  if (job) job->charge(measured, timed, payer_->timing() == nullptr);
  if (is_background_ || (job && job->flags.was_queued.load(std::memory_order_relaxed)))
    books_.pacer.add_background(measured + timed);
}

void Ledger::enter_phase(RequestTiming& timing, Phase phase) noexcept {
  if (meter_.is_long()) charge_now();
  timing.enter(phase, now());
}

// Once its job has ended, a request only sends its response.
Ledger::WaitStart Ledger::begin_timed_wait(RequestTiming& timing, WaitKind kind) noexcept {
  const Phase phase = payer_->job ? timing.phase_of(kind) : Phase::kClient;
  enter_phase(timing, phase);
  return {phase, timing.total_of(phase)};
}

void Ledger::end_timed_wait(RequestTiming& timing, WaitStart start, std::source_location where,
                            std::span<const std::byte> stack) noexcept {
  timing.enter(Phase::kCpu, recent_time());
  const Duration length = timing.total_of(start.phase) - start.total;
  if (length < std::max(kMinNamedWait, timing.longest_wait.length) || start.phase == Phase::kQueued) return;
  timing.longest_wait = {length, start.phase, where, CallStack::walk(__builtin_frame_address(0), stack),
                         decltype(TimedWait::subject){timing.subject}};
}

void Ledger::note_loss(std::optional<TraceEvent::Kind> kind) noexcept {
  const bool is_handoff = kind == TraceEvent::Kind::kHandoff;
  begin_long_run(is_handoff);
  trace({TraceEvent::Kind::kRun});
  if (!kind) return;
  trace({*kind});
  if (CpuAccount* account = meter_.account())
    (is_handoff ? account->handoffs : account->preemptions).add_shared();
}

// The fiber cannot leave its job without first entering the runtime. A mutex's owner may itself be waiting
// for the CPU, so that wait is no time off it.
void Ledger::note_blocked(bool is_on_mutex) noexcept {
  Job* const job = payer_->job;
  if (!job) return;
  if (RequestTiming* timing = payer_->timing())
    timing->set_stall(is_on_mutex ? Phase::kLock : Phase::kBlocked);
  if (std::atomic<int>& score = job->workload->blocking_score;
      !is_on_mutex && score < 2 * Workload::kBlocksUsually)
    score.fetch_add(1, std::memory_order_relaxed);
  is_job_inactive_ = !is_on_mutex && job->is_managed();
  if (is_job_inactive_) job->note_inactive(now);
}

// A helper's job may change its group meanwhile.
void Ledger::count_blocked(int change) noexcept {
  if (const Job* job = payer_->job; change > 0) {
    blocked_group_ = job ? &job->group() : nullptr;
    blocked_workload_ = job ? job->workload : nullptr;
  }
  if (!blocked_group_) return;
  payer_->job->memory.add(change * kThreadBytes);
  payer_->job->memory.publish();
  blocked_group_->blocked += change;
  blocked_workload_->blocked += change;
}

void Ledger::describe(QueueEntry& entry) noexcept {
  const Duration before = charged_cpu_ - uncharged_time_;
  charge_now();
  if (Job* job = payer_->job) return job->note_preemption(entry);
  SchedulingGroup& group = books_.outside_jobs;
  for (Counter* counter : {&group.cpu, &group.tenant.cpu})
    counter->add_shared((charged_cpu_ - before).count());
  entry.group = &group;
  entry.slot = nullptr;
  entry.kind = QueueEntry::Kind::kOverrun;
  entry.arrived = {};
}

void Ledger::note_parked(bool is_in_background) noexcept {
  if (std::exchange(is_job_inactive_, false)) payer_->job->note_active(now);
  Holding* const memory = payer_->job ? &payer_->job->memory : nullptr;
  heap_.charge_so_far(memory);
  if (memory) memory->publish();
  RequestTiming* timing = payer_->timing();
  if (!timing) return;
  enter_phase(*timing, is_in_background ? Phase::kPreempted : Phase::kQueued);
  paced_when_parked_ = books_.pacer.paced();
}

// The pacer counts the time for which it held the background back, whoever was waiting there.
void Ledger::note_resumed() noexcept {
  RequestTiming* timing = payer_->timing();
  if (!timing) return;
  const bool was_in_background = timing->phase() == Phase::kPreempted;
  const Duration parked = timing->enter(Phase::kCpu, now());
  timing->set_stall(Phase::kPreempted);
  if (was_in_background)
    timing->count_as_paced(Phase::kPreempted, std::min(parked, books_.pacer.paced() - paced_when_parked_));
}

void Ledger::remember_id() noexcept {
  if (const Job* job = payer_->job; job && job->id) ended_request_ = *job->id;
}

// A span starts when the processor last read the clock.
void Ledger::add_to_trace(TraceEvent event) noexcept {
  const bool is_run = event.kind == TraceEvent::Kind::kRun;
  event.processor = static_cast<std::int16_t>(processor_->id);
  event.end = now();
  event.begin = is_run || event.kind == TraceEvent::Kind::kPause ? recent_time() : event.end;
  if (event.fiber == 0) event.fiber = meter_.fiber_id();
  event.account = meter_.account();
  if (!is_run) return books_.tracer.add(event);

  // The id is that of the last request in the run.
  const RequestId* request = payer_->job ? payer_->job->id : ended_request_ ? &*ended_request_ : nullptr;
  RequestId::Digits digits;
  books_.tracer.add(event, request && event.account ? request->view(digits) : "");
  ended_request_.reset();
}

}  // namespace weft::detail

// The slow paths of a worker's CPU accounting and tracing.
#include <algorithm>

#include "runtime/sched/worker.h"

namespace weft::detail {
namespace {

// The monitor takes a while to notice a blocking call, and that delay is not CPU time. So such a run is
// charged at most this.
constexpr Duration kWorkBeforeBlocking = 100us;

}  // namespace

[[gnu::noinline]] void Worker::split_run() noexcept {
  trace(*processor_, {TraceEvent::Kind::kRun});
  if (meter_.is_long()) {
    charge_request_now();
    meter_.end_long();
  }
  const TimePoint time = now();
  meter_.charge(processor_->id, time - processor_->clock.exchange(time, std::memory_order_relaxed));
}

void Worker::begin_long_run(Processor& processor, bool has_blocked) noexcept {
  const TimePoint time = now();
  const Duration used = time - processor.clock.load(std::memory_order_relaxed);
  charged_cpu_ = meter_.begin_long(time, has_blocked ? std::min(used, kWorkBeforeBlocking) : used);
  uncharged_time_ = std::min(charged_cpu_, time - timed_until_);
}

void Worker::time_request() noexcept {
  if (!usage_->flags.is_timed.exchange(true, std::memory_order_relaxed)) timed_until_ = now();
}

[[gnu::noinline]] void Worker::charge_request_now() noexcept {
  Duration measured{};
  Duration timed = std::exchange(uncharged_time_, {});
  if (meter_.is_long()) {
    const Duration total = meter_.settle();
    measured = total - std::exchange(charged_cpu_, total);
    if (RequestTiming* timing = fiber_->timing()) timing->settle_cpu(measured + timed, now());
  } else {
    const TimePoint time = now();
    timed = time - std::max(std::exchange(timed_until_, time), recent_time());
  }
  if (usage_) usage_->charge(measured, timed, fiber_->timing() == nullptr);
  if (background_ || (usage_ && usage_->flags.was_queued.load(std::memory_order_relaxed)))
    scheduler_.pacer().add_background(measured + timed);
}

void Worker::prepare_entry() noexcept {
  if (!background_) return;
  if (!usage_) {
    const std::uint64_t before = (charged_cpu_ - uncharged_time_).count();
    charge_request_now();
    SchedulingGroup& group = scheduler_.tenants().outside_requests();
    for (Counter* counter : {&group.cpu, &group.tenant.cpu})
      counter->add_shared(charged_cpu_.count() - before);
    entry_.group = &group;
    entry_.kind = QueueEntry::Kind::kOverrun;
    entry_.arrived = {};
  } else {
    charge_request_now();
    usage_->note_preemption(entry_);
  }
  entry_.worker = this;
}

void Worker::note_loss(Processor& processor, std::optional<TraceEvent::Kind> kind) noexcept {
  const bool is_handoff = kind == TraceEvent::Kind::kHandoff;
  if (!meter_.is_long()) begin_long_run(processor, is_handoff);
  trace(processor, {TraceEvent::Kind::kRun});
  if (!kind) return;
  trace(processor, {*kind});
  if (CpuAccount* account = meter_.account())
    (is_handoff ? account->handoffs : account->preemptions).add_shared();
}

void Worker::note_position(const void* context) noexcept {
  if (depth_.load(std::memory_order_relaxed) == 0)
    meter_.last_seen.store(CallStack::interrupted(context, fiber_->stack->memory));
}

void Worker::halt_at(const void* context) noexcept {
  if (meter_.has_crashed.exchange(true)) return;
  depth_.fetch_add(1, std::memory_order_relaxed);
  meter_.last_seen.store(CallStack::crashed(context, fiber_->stack->memory));
}

// A span starts when the processor last read the clock.
void Worker::add_to_trace(const Processor& processor, TraceEvent event) noexcept {
  const bool is_span = event.kind == TraceEvent::Kind::kRun || event.kind == TraceEvent::Kind::kPause;
  event.processor = static_cast<std::int16_t>(processor.id);
  event.end = now();
  event.begin = is_span ? processor.clock.load(std::memory_order_relaxed) : event.end;
  if (event.fiber == 0) event.fiber = meter_.fiber_id();
  event.account = meter_.account();

  // The id is that of the last request in the run.
  const RequestId* request = usage_ ? usage_->id : ended_request_ ? &*ended_request_ : nullptr;
  const bool is_run = event.kind == TraceEvent::Kind::kRun;
  RequestId::Digits digits;
  scheduler_.tracer().add(event, is_run && request && event.account ? request->view(digits) : "");
  if (is_run) ended_request_.reset();
}

}  // namespace weft::detail

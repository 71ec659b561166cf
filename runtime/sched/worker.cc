// A worker's life, and the switches between it and its fibers.
#include "runtime/sched/worker.h"

#include <cxxabi.h>

#include <utility>

#include "runtime/base/random.h"
#include "runtime/base/thread_local.h"
#include "runtime/sched/request_scope.h"
#include "runtime/sched/section.h"

namespace weft::detail {

WEFT_THREAD_LOCAL_ACCESSOR Worker* Worker::look_up_current() noexcept {
  return on_this_thread(&weft_thread)->worker;
}

RuntimeSection::RuntimeSection() noexcept {
  if (Worker* worker = Worker::current()) worker->enter_runtime();
}

RuntimeSection::~RuntimeSection() {
  if (Worker* worker = Worker::current()) worker->leave_runtime();
}

void Worker::run() noexcept {
  thread_.attach(scheduler_.options().preemption);
  seed_random(reinterpret_cast<std::uintptr_t>(this) ^ now().time_since_epoch().count());
  attach();
  while (await_processor()) {
    while (Fiber* fiber = processor_ ? find_work() : nullptr) execute(*fiber);
  }
  detach();
  thread_.detach();
}

void Worker::attach() noexcept {
  errno_ = &errno;
  exceptions_ = reinterpret_cast<ExceptionState*>(abi::__cxa_get_globals());
  own_exceptions_ = std::exchange(*exceptions_, {});
  execution_.adopt_thread();
  marks_ = {};
  weft_thread.worker = this;
}

void Worker::detach() noexcept {
  weft_thread.worker = nullptr;
  *exceptions_ = own_exceptions_;
  delete std::exchange(dead_, nullptr);
  blocks_.clear();
}

[[gnu::always_inline]] inline void Worker::begin_run(Fiber& fiber) noexcept {
  Processor& processor = *processor_;
  if (fiber.ready_since != kLongAgo) [[unlikely]] {
    processor.latency.observe(now() - std::exchange(fiber.ready_since, kLongAgo));
  }
  RequestScope* request = fiber.scope->request();
  usage_ = request && request->usage().route ? &request->usage() : nullptr;
  meter_.set_account(request ? request->account() : nullptr);
  meter_.set_fiber_id(fiber.id());
  processor.counts[Count::kSwitches].add();
  processor.resumed_last = false;
  lease_ += 2;
  fiber_ = &fiber;
}

// Returns the next fiber, if one is queued locally and no maintenance is due. Switching straight to that
// fiber saves a switch to the scheduler's stack.
[[gnu::always_inline]] inline Fiber* Worker::end_run(Departure departure) noexcept {
  Fiber& fiber = *fiber_;
  Processor& processor = *processor_;
  departed_ = &fiber;
  departure_ = departure;
  fiber.parked_at = processor.clock.load(std::memory_order_relaxed);
  processor.follows_join =
      fiber.was_awaited || fiber.wait_kind.load(std::memory_order_relaxed) == WaitKind::kJoin;
  if (meter_.is_long() || background_ || scheduler_.tracer().is_on() || fiber.simulated) [[unlikely]] {
    end_run_slow_path();
    return nullptr;
  }
  if (processor.ticks + 1 == processor.next_maintenance || scheduler_.dispatcher().has_returning())
    return nullptr;
  ++processor.ticks;
  return next_local();
}

[[gnu::noinline]] void Worker::end_run_slow_path() noexcept {
  trace(*processor_, {TraceEvent::Kind::kRun});
  if (meter_.is_long()) {
    charge_request_now();
    meter_.end_long();
    processor_->clock.store(now(), std::memory_order_relaxed);
  }
  if (background_) leave_background();
}

// The execution to switch to: that of `next`, or the worker's own, which searches for a fiber.
[[gnu::always_inline]] inline Execution& Worker::pass_to(Fiber* next) noexcept {
  if (!next) return execution_;
  if (!next->stack && !bind_stack(*next)) [[unlikely]] {
    push_local(*next);
    return execution_;
  }
  scheduler_.stacks().guards().enter(*next->stack);
  begin_run(*next);
  return next->stack->execution;
}

// Parks, queues or retires the previous fiber. The code that runs after the switch calls it, because another
// worker may run that fiber only once this thread has left its stack.
[[gnu::always_inline]] inline void Worker::finish_switch() noexcept {
  if (!departed_) return;
  Fiber& fiber = *std::exchange(departed_, nullptr);
  if (fiber.stack) Guards::leave(*fiber.stack);
  switch (departure_) {
    case Departure::kYield:
      return enqueue(fiber, Placement::kLast);
    case Departure::kMove:
      return scheduler_.dispatcher().pass_to_other_kind(*this, fiber);
    case Departure::kHibernate:
      unbind_stack(fiber);
      fiber.hibernating = true;
      processor_->counts[Count::kHibernated].add();
      if (!fiber.try_park()) scheduler_.ready(fiber, Placement::kLast);
      return;
    case Departure::kPark:
      if (!fiber.try_park()) enqueue(fiber, Placement::kNext);
      return;
    case Departure::kExit:
      unbind_stack(fiber);
      dead_ = &fiber;
      processor_->counts[Count::kExited].add();
      return;
  }
}

void Worker::execute(Fiber& fiber) noexcept {
  if (!fiber.stack && !bind_stack(fiber)) [[unlikely]] {
    return push_local(fiber);
  }
  if (scheduler_.tracer().is_on()) [[unlikely]] {
    read_clock();  // So that the traced run does not include the search.
  }
  processor_->running.store(true, std::memory_order_relaxed);
  scheduler_.stacks().guards().enter(*fiber.stack);
  begin_run(fiber);
  execution_.switch_to(fiber.stack->execution);

  // A different fiber may have switched back, and the worker may hold a different processor.
  fiber_ = nullptr;
  usage_ = nullptr;  // The request may go on, and end, on another worker.
  meter_.set_fiber_id(0);
  processor_->running.store(false, std::memory_order_relaxed);
  finish_switch();
}

[[gnu::noinline]] bool Worker::bind_stack(Fiber& fiber) noexcept {
  Stack* stack = processor_->stacks.take(scheduler_.stacks());
  if (!stack) [[unlikely]] {
    stack = scheduler_.stacks().take_reserve();
    if (!stack) return false;
  }
  if (!stack->execution.is_prepared()) stack->execution.prepare(stack->memory, run_fibers);
  fiber.stack = stack;
  return true;
}

[[gnu::noinline]] void Worker::unbind_stack(Fiber& fiber) noexcept {
  if (fiber.stack) processor_->stacks.give(scheduler_.stacks(), *std::exchange(fiber.stack, nullptr));
}

// The bottom frame of every stack. It runs one fiber after another, so reusing a stack costs no set-up.
void Worker::run_fibers(Execution::Arrival arrival) noexcept {
  Execution::arrive(arrival);
  Execution::mark_outermost_frame();
  for (;;) {
    Worker* worker = current();
    Fiber& fiber = *worker->fiber_;
    Stack& stack = *fiber.stack;
    worker->finish_switch();
    worker->leave_runtime();
    const bool exits = fiber.run() == Fiber::Then::kExit;
    worker = current();
    if (exits) delete std::exchange(worker->dead_, nullptr);
    worker->scheduler_.stacks().shed_deep_pages_if_due(stack);
    worker->marks_.locks_held = 0;  // In case a library that is not counted has unlocked one.
    worker->enter_runtime();
    Fiber* const next = worker->end_run(exits ? Departure::kExit : Departure::kHibernate);
    if (next && !next->stack && !stack.reserve) {
      std::swap(next->stack, fiber.stack);
      worker->begin_run(*next);
    } else {
      stack.execution.switch_to(worker->pass_to(next));
    }
  }
}

// errno and the exceptions in flight belong to the fiber, though the thread stores them.
// It is never inlined, since a caller may be built for registers that the switch does not know of.
[[gnu::noinline, gnu::flatten]] void Worker::suspend(Departure departure) noexcept {
  const int error = *errno_;
  const ExceptionState exceptions = std::exchange(*exceptions_, {});
  Stack& stack = *fiber_->stack;
  stack.parked_frame = __builtin_frame_address(0);
  charge_request();

  stack.execution.switch_to(pass_to(end_run(departure)));

  Worker& next = *current();
  next.finish_switch();
  *next.exceptions_ = exceptions;
  *next.errno_ = error;
}

void Worker::move_to_other_kind() noexcept {
  processor_->next_maintenance = processor_->ticks + 1;  // So that no other fiber follows directly.
  suspend(Departure::kMove);
}

void Worker::yield(bool keeps_thread) noexcept {
  if (keeps_thread) [[unlikely]] {
    return yield_processor();
  }
  RequestTiming* const timing = fiber_->timing();
  if (timing) enter_phase(*timing, Phase::kQueued);
  suspend(Departure::kYield);
  if (timing) timing->enter(Phase::kCpu, now());
}

void Worker::start_timer(Timer& timer, TimePoint due, Urgency urgency) noexcept {
  if (processor_->timers.add(timer, due) && urgency == Urgency::kPunctual) scheduler_.poller().wake_by(due);
}

}  // namespace weft::detail

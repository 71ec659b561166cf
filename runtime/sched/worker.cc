// A worker's life, and the switches between it and its fibers.
#include "runtime/sched/worker.h"

#include <cxxabi.h>

#include <utility>

#include "runtime/base/random.h"
#include "runtime/base/section.h"
#include "runtime/base/thread_local.h"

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
  record_.thread.attach(scheduler_.options().preemption);
  seed_random(reinterpret_cast<std::uintptr_t>(this) ^ now().time_since_epoch().count());
  attach();
  while (search_.await_processor()) {
    while (Fiber* fiber = record_.processor ? search_.find_work() : nullptr) execute(*fiber);
  }
  detach();
  record_.thread.detach();
}

void Worker::attach() noexcept {
  errno_ = &errno;
  exceptions_ = reinterpret_cast<ExceptionState*>(abi::__cxa_get_globals());
  own_exceptions_ = std::exchange(*exceptions_, {});
  execution_.adopt_thread();
  record_.marks = {};
  ledger().heap().attach(scheduler_.memory());
  weft_thread.worker = this;
}

void Worker::detach() noexcept {
  weft_thread.worker = nullptr;
  ledger().heap().detach();
  *exceptions_ = own_exceptions_;
  delete std::exchange(dead_, nullptr);
  blocks_.clear();
}

[[gnu::always_inline]] inline void Worker::begin_run(Fiber& fiber) noexcept {
  Processor& processor = *record_.processor;
  if (fiber.ready_since != kLongAgo) [[unlikely]] {
    processor.latency.observe(now() - std::exchange(fiber.ready_since, kLongAgo));
  }
  record_.ledger.begin_run(fiber, fiber.id());
  processor.counts[Count::kSwitches].add();
  processor.resumed_last = false;
  record_.lease += 2;
  record_.fiber = &fiber;
}

// Returns the next fiber, if one is queued locally and no maintenance is due. Switching straight to that
// fiber saves a switch to the scheduler's stack.
[[gnu::always_inline]] inline Fiber* Worker::end_run(Departure departure) noexcept {
  Fiber& fiber = *record_.fiber;
  Processor& processor = *record_.processor;
  departed_ = &fiber;
  departure_ = departure;
  fiber.parked_at = processor.clock.load(std::memory_order_relaxed);
  processor.follows_join =
      fiber.was_awaited || fiber.wait_kind.load(std::memory_order_relaxed) == WaitKind::kJoin;
  if (ledger().meter().is_long() || record_.is_background || scheduler_.tracer().is_on() || fiber.simulated)
      [[unlikely]] {
    record_.ledger.end_run();
    if (record_.is_background) leave_background();
    return nullptr;
  }
  if (processor.ticks + 1 == processor.next_maintenance || scheduler_.dispatcher().has_returning())
    return nullptr;
  ++processor.ticks;
  return search_.next_local();
}

// The execution to switch to: that of `next`, or the worker's own, which searches for a fiber.
[[gnu::always_inline]] inline Execution& Worker::pass_to(Fiber* next) noexcept {
  if (!next) return execution_;
  if (!next->stack && !bind_stack(*next)) [[unlikely]] {
    search_.push_local(*next);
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
      return pass_to_other_kind(fiber);
    case Departure::kQueue:
      return scheduler_.dispatcher().join_queue(*turn_, now());
    case Departure::kHibernate:
      unbind_stack(fiber);
      fiber.hibernating = true;
      record_.processor->counts[Count::kHibernated].add();
      if (!fiber.try_park()) scheduler_.ready(fiber, Placement::kLast);
      return;
    case Departure::kPark:
      if (!fiber.try_park()) enqueue(fiber, Placement::kNext);
      return;
    case Departure::kExit:
      unbind_stack(fiber);
      dead_ = &fiber;
      record_.processor->counts[Count::kExited].add();
      return;
  }
}

void Worker::execute(Fiber& fiber) noexcept {
  if (!fiber.stack && !bind_stack(fiber)) [[unlikely]] {
    return search_.push_local(fiber);
  }
  if (scheduler_.tracer().is_on()) [[unlikely]] {
    search_.read_clock();  // So that the traced run does not include the search.
  }
  record_.processor->running.store(true, std::memory_order_relaxed);
  scheduler_.stacks().guards().enter(*fiber.stack);
  begin_run(fiber);
  execution_.switch_to(fiber.stack->execution);

  // A different fiber may have switched back, and the worker may hold a different processor.
  record_.fiber = nullptr;
  record_.ledger.forget_fiber();
  record_.processor->running.store(false, std::memory_order_relaxed);
  finish_switch();
}

[[gnu::noinline]] bool Worker::bind_stack(Fiber& fiber) noexcept {
  Stack* stack = record_.processor->stacks.take(scheduler_.stacks());
  if (!stack) [[unlikely]] {
    stack = scheduler_.stacks().take_reserve();
    if (!stack) return false;
  }
  if (!stack->execution.is_prepared()) {
    stack->execution.prepare(stack->memory, run_fibers);
    scheduler_.memory().note(kStackBytes);
  }
  fiber.stack = stack;
  return true;
}

[[gnu::noinline]] void Worker::unbind_stack(Fiber& fiber) noexcept {
  if (fiber.stack) record_.processor->stacks.give(scheduler_.stacks(), *std::exchange(fiber.stack, nullptr));
}

// The bottom frame of every stack. It runs one fiber after another, so reusing a stack costs no set-up.
void Worker::run_fibers(Execution::Arrival arrival) noexcept {
  Execution::arrive(arrival);
  Execution::mark_outermost_frame();
  for (;;) {
    Worker* worker = current();
    Fiber& fiber = *worker->fiber();
    Stack& stack = *fiber.stack;
    worker->finish_switch();
    if (fiber.parked_at == TimePoint{}) worker->processor()->counts[Count::kStarted].add();
    worker->leave_runtime();
    const bool exits = fiber.run() == Fiber::Then::kExit;
    worker = current();
    if (exits) delete std::exchange(worker->dead_, nullptr);
    worker->scheduler_.stacks().shed_deep_pages_if_due(stack);
    worker->marks().locks_held = 0;  // In case a library that is not counted has unlocked one.
    worker->enter_runtime();
    worker->ledger().heap().end_run(nullptr);
    // Finishing, and above all unwinding, takes more stack than waiting. So when many fibers end at once,
    // their stacks would take memory on their way to the pool.
    if (worker->processor()->stacks.is_full() && worker->scheduler_.memory().is_tight()) [[unlikely]] {
      StackPool::shed_unused_pages(stack);
    }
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
  Stack& stack = *record_.fiber->stack;
  stack.parked_frame = __builtin_frame_address(0);
  ledger().charge_job();

  stack.execution.switch_to(pass_to(end_run(departure)));

  Worker& next = *current();
  next.finish_switch();
  *next.exceptions_ = exceptions;
  *next.errno_ = error;
}

void Worker::move_to_other_kind() noexcept {
  record_.processor->next_maintenance =
      record_.processor->ticks + 1;  // So that no other fiber follows directly.
  suspend(Departure::kMove);
}

// The other worker runs the fiber next.
[[gnu::noinline]] void Worker::pass_to_other_kind(Fiber& fiber) noexcept {
  Dispatcher& dispatcher = scheduler_.dispatcher();
  WorkerRecord* const other = dispatcher.take_spare(!marks().has_used_locals);
  enqueue(fiber, other ? Placement::kNext : Placement::kLast);
  if (other) dispatcher.pass_processor(record_, *other);
}

void Worker::wait_without_thread(Turn& turn) noexcept {
  turn.fiber = fiber();
  turn_ = &turn;
  suspend(Departure::kQueue);
}

void Worker::yield(bool keeps_thread) noexcept {
  if (keeps_thread) [[unlikely]] {
    return yield_processor();
  }
  RequestTiming* const timing = record_.fiber->timing();
  if (timing) ledger().enter_phase(*timing, Phase::kQueued);
  suspend(Departure::kYield);
  if (timing) timing->enter(Phase::kCpu, now());
}

void Worker::start_timer(Timer& timer, TimePoint due, Urgency urgency) noexcept {
  if (record_.processor->timers.add(timer, due) && urgency == Urgency::kPunctual)
    scheduler_.poller().wake_by(due);
}

}  // namespace weft::detail

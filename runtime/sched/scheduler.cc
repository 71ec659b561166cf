#include "runtime/sched/scheduler.h"

#include <algorithm>
#include <thread>

#include "runtime/sched/worker.h"

namespace weft::detail {
namespace {

constexpr std::uint64_t kIdsAtOnce = 64;

}  // namespace

Scheduler::Scheduler(const RuntimeOptions& options, Mode mode)
    : options_(options),
      mode_(mode),
      thread_locals_(mode == Mode::kThreads ? ThreadLocals{options.shared_thread_locals} : ThreadLocals{}),
      stacks_(options.stack_size),
      dispatcher_(*this) {}

Scheduler::~Scheduler() {
  while (foreign_wakers_.load(std::memory_order_acquire) > 0) std::this_thread::yield();
  for (Processor& processor : processors()) processor.stacks.flush(stacks_);
}

void Scheduler::resize(int procs) {
  procs = std::clamp(procs, 1, kMaxProcessors);
  for (auto id = static_cast<int>(made_.load(std::memory_order_relaxed)); id < procs; ++id) {
    processors_[id] = std::make_unique<Processor>(id);
    made_.store(id + 1, std::memory_order_release);
  }
  dispatcher_.resize(procs);
}

Processor* Scheduler::local_processor() const noexcept {
  const Worker* worker = Worker::current();
  return worker && &worker->scheduler() == this ? worker->processor() : nullptr;
}

[[gnu::noinline]] void Scheduler::ready(Fiber& fiber, Placement placement) noexcept {
  if (std::exchange(fiber.hibernating, false)) count(Count::kAwoken);
  if (tracer_.is_on()) [[unlikely]] {
    trace_wake(fiber);
  }
  if (RequestTiming* timing = fiber.timing()) timing->enter(Phase::kQueued, now());
  if (local_processor()) [[likely]] {
    return Worker::current()->enqueue(fiber, placement);
  }
  fiber.ready_since = now();
  FiberQueue one;
  one.push(fiber);
  // Once queued, the fiber may end, and its runtime with it, while this thread still wakes a worker.
  foreign_wakers_.fetch_add(1, std::memory_order_relaxed);
  inject(one);
  foreign_wakers_.fetch_sub(1, std::memory_order_release);
}

void Scheduler::trace_wake(const Fiber& fiber) noexcept {
  const Processor* processor = local_processor();
  tracer_.add({.kind = TraceEvent::Kind::kWake,
               .processor = processor ? static_cast<std::int16_t>(processor->id) : TraceEvent::kNoProcessor,
               .begin = now(),
               .fiber = fiber.id()});
}

void Scheduler::inject(FiberQueue& fibers) noexcept {
  global_queue_.push(fibers);
  dispatcher_.wake();
}

std::uint64_t Scheduler::admit_fiber() noexcept {
  count(Count::kSpawned);
  Processor* processor = local_processor();
  if (!processor) return last_id_.fetch_add(1, std::memory_order_relaxed) + 1;
  if (processor->next_id == processor->last_id) {
    processor->next_id = last_id_.fetch_add(kIdsAtOnce, std::memory_order_relaxed);
    processor->last_id = processor->next_id + kIdsAtOnce;
  }
  return ++processor->next_id;
}

void Scheduler::count(Count what, std::uint64_t amount) noexcept {
  if (Processor* processor = local_processor()) return processor->counts[what].add(amount);
  outside_counts_[what].add_shared(amount);
}

void Scheduler::fire_timers(TimePoint now) noexcept {
  for (Processor& processor : processors()) processor.timers.fire_due(now);
}

TimePoint Scheduler::next_timer() const noexcept {
  TimePoint next = kNever;
  for (const Processor& processor : processors()) next = std::min(next, processor.timers.next_due());
  return next;
}

bool Scheduler::has_stealable_work() const noexcept {
  const auto is_stealable = [](const Processor& processor) {
    return (processor.holder.load(std::memory_order_relaxed) ? processor.queue.size()
                                                             : processor.runnable()) > 0;
  };
  return !global_queue_.empty() || std::ranges::any_of(processors(), is_stealable);
}

std::uint64_t Scheduler::total(Count what) noexcept {
  std::uint64_t sum = outside_counts_[what].value();
  for (Processor& processor : processors()) sum += processor.counts[what].value();
  return sum;
}

std::uint64_t Scheduler::live_fibers() noexcept {
  const std::uint64_t exited = total(Count::kExited);  // First, so that each of these is among the spawned.
  return total(Count::kSpawned) - exited;
}

}  // namespace weft::detail

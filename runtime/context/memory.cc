#include "runtime/context/memory.h"

#include <new>
#include <thread>

#include <weft/log.h>

#include "runtime/base/thread_local.h"

namespace weft::detail {
namespace {

// After any other wait, the fiber has been handed something that others want, or is sending.
bool is_pausable(WaitKind kind) noexcept {
  switch (kind) {
    case WaitKind::kNone:
    case WaitKind::kSleep:
    case WaitKind::kReceive:
    case WaitKind::kSelect:
    case WaitKind::kWaitGroup:
    case WaitKind::kJoin:
    case WaitKind::kBlockingCall:
    case WaitKind::kRead:
      return true;
    default:
      return false;
  }
}

// kTimeout means that it is refused.
WaitEnd wait_at_gate(Fiber& self, Job& job, MemoryGate::Place& place) noexcept {
  MemoryGate& gate = self.scheduler().memory_gate();
  {
    const RuntimeSection section;
    Worker::current()->ledger().charge_memory();
    job.memory.publish();
    gate.join(place);
  }
  const TimePoint began = now();
  const WaitEnd end =
      Wait{self, WaitKind::kMemory, std::source_location::current(), Interruptible::kYes}.until(
          [&place] { return place.is_decided(); });
  // Or the group's window would widen, to make up for time that seems to be spent waiting for something else.
  if (job.is_managed()) job.note_active_elsewhere(now() - began);
  const RuntimeSection section;
  gate.leave(place);
  // A helper may have been resumed after its request had ended.
  if (!job.memory.group()) gate.end_promise(job.memory.promise);
  return place.verdict == Pause::Verdict::kRefused ? WaitEnd::kTimeout : end;
}

WaitEnd pass_gate(Fiber& self, Job& job, bool has_started, TimePoint since) noexcept {
  MemoryPressure& memory = self.scheduler().memory();
  for (;;) {
    MemoryGate::Place place;
    job.memory.describe(place);
    place.arrived = since;
    place.has_started = has_started;
    if (job.workload->may_be_refused) place.max_wait = job.workload->max_wait.value_or(Duration::max());
    place.waiter = &self;
    // A measurement between a block's allocation and its filling misses it, and would let one more through.
    if (place.steady_growth >= memory.margin() / 2) memory.measure();
    if (!place.group || MemoryQueue::may_pass(place, memory.room_for_jobs())) return WaitEnd::kReady;
    const WaitEnd end = wait_at_gate(self, job, place);
    if (end != WaitEnd::kReady || !MemoryQueue::has_lost_room(place, memory.room_for_jobs())) return end;
    const RuntimeSection section;
    self.scheduler().memory_gate().end_promise(job.memory.promise);
  }
}

void log_refusal(const RequestScope& request, const char* message, const char* reason, Bytes bytes) noexcept {
  static log::RateLimiter limiter{1s};
  if (const auto suppressed = limiter.admit()) {
    log::warn(message,
              {{"route", request.name()}, {"bytes", bytes}, {"reason", reason}, {"suppressed", *suppressed}});
  }
}

WEFT_THREAD_LOCAL_ACCESSOR ThreadHeap* heap_of_this_thread() noexcept {
  return on_this_thread(&weft_thread)->heap;
}

// Other threads' new blocks count in full, although they may have been measured in part. So it waits for
// those runs to end before it gives up, and for any pages that are still being given back.
bool find_room(MemoryPressure& memory, Bytes size) noexcept {
  const auto fits_in = [&](Bytes headroom) { return size <= headroom - memory.unfilled - memory.margin(); };
  for (const TimePoint end = now() + policy::kTrial; !fits_in(memory.sure_headroom());
       std::this_thread::sleep_for(kSlice)) {
    allocator::purge();
    // A page is unused, then being purged, and then gone. Looking in that order misses none.
    const Bytes unused = allocator::unused();
    const bool is_purging = allocator::is_purging();
    memory.measure();
    if (fits_in(memory.headroom())) return true;
    const bool may_fit_soon = is_purging || memory.unfilled > 0 || fits_in(memory.headroom() + unused);
    if (!may_fit_soon || now() >= end) return false;
  }
  return true;
}

}  // namespace

void note_memory_at_wait(Worker& worker, Job& job) noexcept {
  worker.ledger().charge_memory();
  const Bytes growth = job.memory.note_wait();
  if (job.memory.promise.bytes.load(kRelaxed) > 0) [[unlikely]] {
    worker.scheduler().memory_gate().note_growth(job.memory.promise, growth);
  }
}

[[gnu::noinline]] void pause_for_memory(Fiber& self, WaitKind after) noexcept {
  RequestScope* const request = self.scope->request();
  if (!request || self.job != &request->job() || !is_pausable(after) || self.scope->is_detached() ||
      self.scope->shield_depth() > request->shield_depth() || is_interrupted(self) ||
      self.mutexes_held + Worker::current()->marks().locks_held + self.job->leases > 0)
    return;
  if (pass_gate(self, *self.job, true, self.job->arrived) == WaitEnd::kTimeout)
    cancel_for_memory(*request, "it waited for memory, and none was freed");
}

WaitEnd wait_for_memory_to_start(Fiber& self, Job& job, TimePoint since) noexcept {
  return pass_gate(self, job, false, since);
}

[[gnu::noinline]] void release_memory(Scheduler& scheduler, Job& job) noexcept {
  const bool was_cut_short = job.flags.was_cut_short.load(kRelaxed);
  MemoryGate& gate = scheduler.memory_gate();
  if (SchedulingGroup* group = job.memory.group(); group && MemoryQueue::has_paused(*group))
    gate.note_outcome(*group, was_cut_short);
  job.memory.release(!was_cut_short);
  if (job.memory.promise.bytes.load(kRelaxed) > 0 || gate.has_paused()) gate.end_promise(job.memory.promise);
}

void cancel_for_memory(RequestScope& request, const char* reason) noexcept {
  log_refusal(request, "a request was cancelled for lack of memory", reason, request.job().memory.bytes());
  request.job().flags.refusal = Job::Refusal::kMemory;
  request.cancel(Cause::kOverloaded);
}

WEFT_THREAD_LOCAL_ACCESSOR RequestScope* request_of_this_thread() noexcept {
  const ThreadState& thread = *on_this_thread(&weft_thread);
  const Fiber* const fiber = thread.worker ? thread.worker->fiber() : nullptr;
  const Waiter* const waiter = !thread.worker ? thread.waiter : fiber && fiber->job ? fiber : nullptr;
  return waiter && waiter->scope ? waiter->scope->request() : nullptr;
}

[[gnu::noinline]] void require_room_for(std::size_t size) {
  ThreadHeap* const heap = heap_of_this_thread();
  RequestScope* const request = heap ? request_of_this_thread() : nullptr;
  if (!request) return;
  Holding& holding = request->job().memory;
  heap->charge_so_far(&holding);
  heap->set_unfilled(0);
  const auto wanted = static_cast<Bytes>(std::min<std::size_t>(size, PTRDIFF_MAX / 2));
  if (find_room(heap->pressure(), wanted)) return heap->set_unfilled(wanted);
  log_refusal(*request, "a request's allocation was refused", "it would not fit in the memory limit",
              holding.bytes() + wanted);
  request->job().flags.refusal = Job::Refusal::kMemory;
  throw std::bad_alloc{};
}

}  // namespace weft::detail

// weft's CMake targets have the linker send operator new and new[] here. See lock_wrappers.cc.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {
[[gnu::weak]] void* __real__Znwm(std::size_t size);
[[gnu::weak]] void* __real__Znam(std::size_t size);

[[gnu::used]] void* __wrap__Znwm(std::size_t size) {
  if (size >= weft::detail::kLargeBlock) [[unlikely]] {
    weft::detail::require_room_for(size);
  }
  return __real__Znwm(size);
}

[[gnu::used]] void* __wrap__Znam(std::size_t size) {
  if (size >= weft::detail::kLargeBlock) weft::detail::require_room_for(size);
  return __real__Znam(size);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

#include "runtime/state/memory_warden.h"

#include <algorithm>

#include <weft/log.h>

#include "runtime/cgroup/memory.h"
#include "runtime/context/memory.h"
#include "runtime/context/signals.h"

namespace weft::detail {
namespace {

using Activity = MemoryPressure::Activity;

constexpr Duration kMinInterval = 2ms;
// Near the limit, this finds what no thread reports, such as stacks and socket buffers.
constexpr Duration kMeasureInterval = 10ms;
constexpr std::size_t kMaxVictimsAtOnce = 512;
constexpr Duration kTimeToRecover = 30s;

// A request that may have changed something is cancelled only if it holds several times as much.
Bytes rank_of(RequestScope& request) noexcept {
  return request.job().memory.published() / (request.on_hang_up() == OnHangUp::kCancel ? 1 : 4);
}

bool is_cancelled(RequestScope& request) noexcept {
  return request.cause() != Cause{} || request.job().flags.refusal == Job::Refusal::kMemory;
}

}  // namespace

MemoryWarden::MemoryWarden(RootScope& root, Event& wake_up)
    : root_(root), scheduler_(*root.scheduler()), memory_(scheduler_.memory()) {
  cgroup::MemoryGauge::of_process();  // It opens files, which may be impossible later.
  victims_.reserve(kMaxVictimsAtOnce);
  memory_.watcher = &wake_up;
  allocator::tag_samples_with([]() noexcept -> void* {
    const RequestScope* request = request_of_this_thread();
    return request ? request->account() : nullptr;
  });
}

TimePoint MemoryWarden::check() noexcept {
  const TimePoint time = now();
  const bool has_long_run = find_long_runs();
  const bool is_due = measured_at_ <= time - std::clamp(time_to_fill(memory_.room().free), kMeasureInterval,
                                                        policy::kNoticeable);
  if (is_due || has_long_run || memory_.is_stale() || memory_.room().is_critical()) measure(time);
  if (has_long_run && memory_.is_near_limit(memory_.headroom())) {
    memory_.for_each_thread([](const ThreadHeap& thread) {
      if (thread.is_in_long_run && !thread.is_watched) watch_memory_on(thread.thread());
    });
  }

  MemoryGate& gate = scheduler_.memory_gate();
  if (gate.has_paused() || memory_.room().is_short()) {
    give_stacks_back(time);
    if (time >= next_inspection_) inspect_requests(time);
  }
  if (memory_.is_tight() || gate.has_paused()) gate.review();
  judge_shortage(time);

  if (!gate.has_paused() && is_dozing(time)) return kNever;
  // Each look comes before what is free could be gone.
  return now() + std::clamp(time_to_fill(memory_.room().free), kMinInterval,
                            gate.has_paused() ? kMeasureInterval : policy::kNoticeable);
}

bool MemoryWarden::is_dozing(TimePoint now) noexcept {
  Activity seen = Activity::kBusy;
  if (memory_.activity.compare_exchange_strong(seen, Activity::kQuiet)) busy_at_ = now;
  return seen == Activity::kDozing || (now - busy_at_ >= policy::kNoticeable &&
                                       memory_.activity.compare_exchange_strong(seen, Activity::kDozing));
}

// Returns whether any thread is computing, in a run that has taken much of what is left. One that is blocked
// does not count, since a signal could make its system call fail.
bool MemoryWarden::find_long_runs() noexcept {
  bool has_any = false;
  Bytes unreported = 0;
  memory_.for_each_thread([&](ThreadHeap& thread) {
    unreported += thread.take_unreported();
    thread.is_in_long_run = thread.has_taken_much() && thread.has_computed();
    has_any = has_any || thread.is_in_long_run;
  });
  memory_.note(unreported);
  if (unreported > 0 || has_any || memory_.unfilled > 0) memory_.note_busy();  // For threads of blocking().
  return has_any;
}

void MemoryWarden::measure(TimePoint now) noexcept {
  measured_at_ = now;
  memory_.measure();
  const std::uint64_t started = scheduler_.total(Count::kStarted);
  memory_.set_unstarted(static_cast<Bytes>(scheduler_.total(Count::kSpawned) - started));
}

// Stacks that have not been used for two periods go back to the kernel, so this shortens the periods.
void MemoryWarden::give_stacks_back(TimePoint now) noexcept {
  const bool is_critical = memory_.room().is_critical();
  if (stacks_aged_at_ > now - (is_critical ? kMeasureInterval : policy::kNoticeable)) return;
  stacks_aged_at_ = now;
  StackPool& stacks = scheduler_.stacks();
  stacks.age();
  if (!is_critical) return;
  stacks.age();
  stacks.begin_epoch();
  if (stacks.trim_one()) measure(now);
}

template <class Visit>
void MemoryWarden::for_each_request(Visit visit) noexcept {
  root_.walk([&visit](Scope& scope) {
    if (scope.request() != &scope) return scope.request() == nullptr;
    if (const SchedulingGroup* group = scope.request()->job().memory.group()) visit(*scope.request(), *group);
    return false;
  });
}

// A scope that has an owner is alive, and is not used again while it is referred to.
template <class Choose>
void MemoryWarden::cancel_requests(Choose choose, const char* reason) noexcept {
  for_each_request([&](RequestScope& request, const SchedulingGroup& group) {
    if (victims_.size() == kMaxVictimsAtOnce || !request.owner() || is_cancelled(request) ||
        !choose(request, group))
      return;
    request.retain();
    victims_.emplace_back(&request);
  });
  for (const Owned<RequestScope>& victim : victims_) cancel_for_memory(*victim, reason);
  victims_.clear();
}

void MemoryWarden::inspect_requests(TimePoint now) noexcept {
  const Room room = memory_.room();
  Survey survey;
  bool has_stalled = false;
  const auto is_stalled = [&](RequestScope& request, const SchedulingGroup& group) {
    return request.job().memory.awaits_client_since.load(kRelaxed) <= now - policy::kTrial &&
           !request.job().flags.is_noted && MemoryQueue::has_paused(group) &&
           MemoryQueue::is_over_share(group, room);
  };
  for_each_request([&](RequestScope& request, const SchedulingGroup& group) {
    const Bytes held = request.job().memory.published();
    if (!request.owner()) return;
    has_stalled = has_stalled || is_stalled(request, group);
    if (is_cancelled(request)) {
      survey.returning += held;
    } else if (MemoryQueue::is_over_share(group, room)) {
      survey.highest_rank = std::max(survey.highest_rank, rank_of(request));
    }
  });

  if (has_stalled) cancel_requests(is_stalled, "its client has stalled while others wait for memory");
  Bytes lacking = room.margin / 4 - room.free - survey.returning;
  if (room.is_critical() && lacking > 0 && survey.highest_rank > 0 &&
      lacking < scheduler_.tenants().memory()) {
    const auto is_among_largest = [&](RequestScope& request, const SchedulingGroup& group) {
      if (lacking <= 0 || 2 * rank_of(request) <= survey.highest_rank ||
          !MemoryQueue::is_over_share(group, room))
        return false;
      lacking -= request.job().memory.published();
      return true;
    };
    cancel_requests(is_among_largest, "it held the most");
  }
  // New requests wait while the tree is walked.
  next_inspection_ =
      now + std::max(10 * (weft::now() - now), room.is_critical() ? Duration{} : kMeasureInterval);
}

void MemoryWarden::judge_shortage(TimePoint now) noexcept {
  Room room = memory_.room();
  const Bytes held = scheduler_.tenants().memory() + memory_.permitted;
  room.free += held;
  if (!memory_.room().is_short() || !room.is_short()) {
    hopeless_since_ = kNever;
    if (needs_restart_.exchange(false)) log::info("memory is available again");
    return;
  }
  const std::initializer_list<log::Field> fields{
      {"limit", memory_.limit()}, {"free", memory_.room().free}, {"held_by_requests", held}};
  hopeless_since_ = std::min(hopeless_since_, now);
  if (static log::RateLimiter limiter{kTimeToRecover};
      now - hopeless_since_ >= policy::kTrial && limiter.admit())
    log::warn("memory is short, and requests hold little of it; /debug/pprof/heap shows what does", fields);
  if (now - hopeless_since_ >= kTimeToRecover && !needs_restart_.exchange(true))
    log::error("memory has been short for 30 s, so only a restart can help, and the probes now fail", fields);
}

}  // namespace weft::detail

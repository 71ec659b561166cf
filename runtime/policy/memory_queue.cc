#include "runtime/policy/memory_queue.h"

#include <algorithm>

namespace weft::detail {
namespace {

using Verdict = Pause::Verdict;

// The second and third shares are for the jobs that are resumed in order.
constexpr int kMaxShares = 3;
// Enough to keep the processors busy, and few enough that all of them can finish.
constexpr int kFew = 4;
// A group that holds less than this part of a share is light, and no other group holds it up.
constexpr int kLightPart = 64;

// Pausing a job that needs less than a stack would save nothing.
Bytes need_of(const Pause& job) noexcept {
  const Bytes need = std::max(job.group->usual_peak().value() - job.peak, job.steady_growth);
  return need < kStackBytes ? 0 : need;
}

Bytes held_by(const SchedulingGroup& group) noexcept {
  return std::max(group.memory.load(kRelaxed), group.tenant.memory.load(kRelaxed));
}

Bytes held_by_all(const SchedulingGroup& group) noexcept {
  return group.tenant.memory_of_all->load(kRelaxed);
}

// Light groups go on in the margin too.
bool is_light(const SchedulingGroup& group, Bytes need, Room room) noexcept {
  const Bytes part = std::max(room.free, room.margin) / kLightPart;
  return need < part && group.memory.load(kRelaxed) < 4 * part;
}

bool is_exempt(const Pause& job, Bytes need, Room room) noexcept {
  return is_light(*job.group, need, room) ||
         (job.has_started && (need == 0 || (job.promise->bytes.load(kRelaxed) > 0 && need <= room.free)));
}

bool is_within_shares(const Pause& job, Room room) noexcept {
  return held_by(*job.group) <= kMaxShares * room.free &&
         held_by_all(*job.group) <= 2 * kMaxShares * room.free;
}

}  // namespace

bool MemoryQueue::may_pass(const Pause& job, Room room) noexcept {
  const Bytes need = need_of(job);
  return is_exempt(job, need, room) ||
         (held_by(*job.group) <= room.free && held_by_all(*job.group) <= kMaxShares * room.free &&
          need <= room.free / 2 && !has_paused(*job.group));
}

bool MemoryQueue::has_lost_room(const Pause& resumed, Room room) noexcept {
  return !resumed.is_forced && need_of(resumed) > room.free;
}

bool MemoryQueue::is_over_share(const SchedulingGroup& group, Room room) noexcept {
  return held_by(group) > room.free && !is_light(group, 0, room);
}

bool MemoryQueue::is_too_long(int line, Room room) noexcept {
  return line * kRequestBytes > std::max(room.free, room.margin / 8);
}

void MemoryQueue::add(Pause& pause, TimePoint now) noexcept {
  SchedulingGroup::Paused& paused = pause.group->paused_;
  if (!paused.is_any.exchange(true, kRelaxed)) {
    groups_.push_back(paused.link);
    ++group_count_;
    paused.moved_at = now;
  }
  unstarted_count_ += pause.has_started ? 0 : 1;
  pause.has_started ? insert_by_arrival(paused.started, pause) : paused.unstarted.add_by_arrival(pause);
}

void MemoryQueue::remove(Pause& pause) noexcept {
  SchedulingGroup::Paused& paused = pause.group->paused_;
  unstarted_count_ -= pause.has_started ? 0 : 1;
  pause.has_started ? paused.started.remove(pause) : paused.unstarted.remove(pause);
  if (!paused.started.empty() || !paused.unstarted.empty()) return;
  groups_.remove(paused.link);
  --group_count_;
  paused.is_any.store(false, kRelaxed);
}

Pause* MemoryQueue::overdue(SchedulingGroup& group, Room room, TimePoint now) const noexcept {
  WaitingLine<Pause>& line = group.paused_.unstarted;
  const Pause* any = line.next(now);
  if (!any || !any->max_wait) return nullptr;
  const bool must_shrink =
      is_too_long(unstarted_count_, room) && line.size() * group_count_ >= unstarted_count_;
  return line.overdue(now, must_shrink ? Duration{} : *any->max_wait);
}

// Only some are resumed before any has run, so that those can correct a need that is too low.
bool MemoryQueue::fits(const Pause& pause, Room room) const noexcept {
  const Bytes need = need_of(pause);
  if (pause.promise->bytes.load(kRelaxed) > 0) return is_exempt(pause, need, room);
  if (fresh_promises_ >= 4 * kFew) return false;
  if (is_exempt(pause, need, room)) return true;
  if (need > 0 && (promised_ + need > room.free / 2 ||
                   (!pause.group->usual_peak().is_known() && guessed_promises_ >= kFew)))
    return false;
  return is_within_shares(pause, room) || (pause.has_started && promise_count_ < kFew &&
                                           held_by_all(*pause.group) <= 3 * kMaxShares * room.free);
}

// The need may be wrong, or those that hold the memory may be waiting for this job.
Verdict MemoryQueue::judge_stuck(const Pause& pause, Room room, TimePoint now) const noexcept {
  const Duration stuck = now - pause.group->paused_.moved_at;
  if (room.is_short() || pause.steady_growth > room.free) {
    const bool is_hopeless = stuck >= 2 * policy::kTrial && promises_.empty();
    return pause.has_started && is_hopeless ? Verdict::kRefused : Verdict::kWait;
  }
  const bool is_due =
      stuck >= policy::kTrial && forced_at_ <= now - policy::kNoticeable && promise_count_ < kFew;
  return is_due && (pause.has_started || is_within_shares(pause, room)) ? Verdict::kGo : Verdict::kWait;
}

MemoryQueue::Decision MemoryQueue::decide(Room room, TimePoint now) noexcept {
  Pause* best = nullptr;
  for (Link<SchedulingGroup>* link = groups_.front(); link; link = link->list_next) {
    SchedulingGroup& group = *link->item;
    if (Pause* late = overdue(group, room, now)) return take(*late, Verdict::kRefused, now);
    const SchedulingGroup::Paused& paused = group.paused_;
    Pause& first = paused.started.empty() ? *paused.unstarted.next(now) : *paused.started.front();
    const Verdict verdict = fits(first, room) ? Verdict::kGo : judge_stuck(first, room, now);
    if (verdict == Verdict::kRefused) return take(first, verdict, now);
    if (verdict == Verdict::kGo && (!best || held_by(group) < held_by(*best->group))) best = &first;
  }
  if (!best) return {};
  best->is_forced = !fits(*best, room);
  if (best->is_forced) forced_at_ = now;
  if (best->promise->bytes.load(kRelaxed) == 0) make_promise(*best, now);
  return take(*best, Verdict::kGo, now);
}

MemoryQueue::Decision MemoryQueue::take(Pause& pause, Verdict verdict, TimePoint now) noexcept {
  if (verdict == Verdict::kGo || pause.has_started) pause.group->paused_.moved_at = now;
  remove(pause);
  return {&pause, verdict};
}

void MemoryQueue::count(Promise& promise, int change) noexcept {
  promised_ += change * promise.bytes.load(kRelaxed);
  promise_count_ += change;
  fresh_promises_ += promise.is_fresh ? change : 0;
  guessed_promises_ += promise.guessed ? change : 0;
  change > 0 ? promises_.push_back(promise) : promises_.remove(promise);
}

void MemoryQueue::make_promise(const Pause& pause, TimePoint now) noexcept {
  Promise& promise = *pause.promise;
  promise.bytes.store(std::max<Bytes>(need_of(pause), 1), kRelaxed);
  promise.expires = now + policy::kTrial;
  promise.is_fresh = true;
  UsualPeak& usual = pause.group->usual_peak();
  promise.guessed = usual.is_known() ? nullptr : &usual;
  count(promise, 1);
}

void MemoryQueue::note_growth(Promise& promise, Bytes growth, TimePoint now) noexcept {
  const Bytes before = promise.bytes.load(kRelaxed);
  if (before == 0 || (growth == 0 && !promise.is_fresh)) return;
  end_promise(promise);
  if (growth == 0) return;
  promise.bytes.store(std::max<Bytes>(before - growth, 1), kRelaxed);
  promise.expires = now + policy::kTrial;
  promise.is_fresh = false;
  count(promise, 1);
}

void MemoryQueue::end_promise(Promise& promise) noexcept {
  if (promise.bytes.load(kRelaxed) == 0) return;
  count(promise, -1);
  promise.bytes.store(0, kRelaxed);
}

// They are in the order in which they expire.
void MemoryQueue::expire_promises(TimePoint now) noexcept {
  while (!promises_.empty() && promises_.front()->expires <= now) {
    Promise& promise = *promises_.front();
    if (promise.guessed && !promise.is_fresh) promise.guessed->note_settled();
    end_promise(promise);
  }
}

}  // namespace weft::detail

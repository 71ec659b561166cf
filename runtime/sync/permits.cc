#include "runtime/sync/permits.h"

#include <algorithm>
#include <mutex>
#include <tuple>

#include "runtime/account/job.h"
#include "runtime/base/section.h"
#include "runtime/context/wait.h"
#include "runtime/sched/fiber.h"

namespace weft::detail {

Permits::Party& Permits::callers_party() {
  const Fiber* const fiber = Waiter::current().fiber();
  const Job* const job = fiber ? fiber->job : nullptr;
  const TenantSlot* const tenant = job ? job->tenant() : nullptr;
  const void* const key = tenant ? static_cast<const void*>(tenant) : job ? &job->group() : nullptr;
  Party& party = parties_[key];
  party.key = key;
  party.weight = tenant ? tenant->weight.load(kRelaxed) : 1;
  return party;
}

// The last party stays, so that a single one allocates nothing.
void Permits::forget_if_unused(Party& party) noexcept {
  if (party.held + party.callers == 0 && parties_.size() > 1) parties_.erase(party.key);
}

Permits::Permit Permits::try_acquire() {
  const std::scoped_lock guard{mutex_};
  if (free_ == 0) return {};
  Party& party = callers_party();
  --free_;
  ++party.held;
  return {*this, party, false};
}

Permits::Permit Permits::acquire(Duration max_wait, std::source_location where, TimePoint deadline) {
  Waiter& self = begin_interruptible();
  std::unique_lock lock{mutex_};
  Party& party = callers_party();
  if (free_ > 0) {
    --free_;
    ++party.held;
    return {*this, party, false};
  }

  Place place{.waiter = self, .arrived = now(), .max_wait = max_wait};
  party.line.add(place);
  ++party.callers;
  ++waiting_;
  // The line is reviewed at the two times at which its rules may first refuse this caller.
  WaitEnd end = WaitEnd::kTimeout;
  for (const Duration review : {std::min(max_wait, policy::kWaitInOverload), max_wait, Duration::max()}) {
    lock.unlock();
    end = Wait{self, WaitKind::kSemaphore, where, Interruptible::kYes,
               std::min(later(place.arrived, review), deadline)}
              .until([&] { return place.state != Place::State::kWaiting; });
    lock.lock();
    if (end == WaitEnd::kTimeout) refuse_overdue(party, now());
    if (end != WaitEnd::kTimeout || now() >= deadline) break;
  }
  --party.callers;

  const bool is_unwanted = end == WaitEnd::kInterrupted || is_interrupted(self);
  if (place.state == Place::State::kGranted && !is_unwanted) return {*this, party, true};
  if (place.state != Place::State::kRefused) party.line.note_outcome(true, now());
  if (place.state == Place::State::kWaiting) {
    party.line.remove(place);
    --waiting_;
  }
  place.state == Place::State::kGranted ? pass_on(party) : forget_if_unused(party);
  lock.unlock();
  if (is_unwanted) throw_interruption(self);
  return {};
}

// The waiter takes the mutex before it leaves, so it is still there.
void Permits::settle(Party& party, Place& place, Place::State state) noexcept {
  party.line.remove(place);
  --waiting_;
  place.state = state;
  const RuntimeSection section;
  place.waiter.notify();
}

void Permits::refuse_overdue(Party& party, TimePoint time) noexcept {
  while (const Place* any = party.line.next(time)) {
    Place* const overdue = party.line.overdue(time, any->max_wait);
    if (!overdue) return;
    settle(party, *overdue, Place::State::kRefused);
  }
}

void Permits::release(Party& party, bool has_waited) noexcept {
  const bool is_abandoned = has_waited && end_of_context(Waiter::current());
  const std::scoped_lock guard{mutex_};
  party.line.note_outcome(is_abandoned, is_abandoned ? now() : TimePoint{});
  pass_on(party);
}

void Permits::pass_on(Party& from) noexcept {
  --from.held;
  if (waiting_ == 0) {
    ++free_;
  } else {
    const auto rank = [](const auto& each) {
      const Party& party = each.second;
      return std::tuple{party.line.empty(), static_cast<double>(party.held) / party.weight,
                        party.last_served};
    };
    Party& next = std::ranges::min_element(parties_, {}, rank)->second;
    ++next.held;
    next.last_served = ++grants_;
    settle(next, *next.line.next(now()), Place::State::kGranted);
  }
  forget_if_unused(from);
}

}  // namespace weft::detail

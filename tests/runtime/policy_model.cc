#include "tests/runtime/policy_model.h"

#include <algorithm>
#include <utility>

namespace weft::detail::model {
namespace {

using End = Request::End;

constexpr Duration kStep = 1ms;
constexpr Duration kTick = 4ms;

}  // namespace

Duration Request::cpu() const noexcept {
  Duration sum{};
  for (const Step& step : steps) sum += step.cpu;
  return sum;
}

Server::Server(Capacity capacity) : capacity_(capacity) {
  queue_.set_capacity(capacity);
  if (capacity.cpus < capacity.procs) pacer_.set_limit({.cpus = capacity.cpus});
}

std::deque<Request> Server::run(std::deque<Request> requests, TimePoint from, TimePoint until) {
  requests_ = std::move(requests);
  std::ranges::sort(requests_, {}, &Request::arrived);
  const std::size_t planned = requests_.size();
  std::vector<Fiber*> turns(capacity_.procs);
  pacer_.set_period_start(from);
  TimePoint busy_at = from;
  std::size_t next = 0;
  for (now_ = from; now_ < until; now_ += kStep) {
    if (fresh_.empty() && due_.empty()) backlog_since_ = now_;
    for (; next < planned && requests_[next].arrived <= now_; ++next)
      due_.emplace_back([this, &request = requests_[next]] { arrive(request); });
    for (; !events_.empty() && events_.top().time <= now_; events_.pop())
      due_.push_back(events_.top().action);
    pacer_.update({.now = now_,
                   .cpu_time = cpu_time_,
                   .procs = capacity_.procs,
                   .is_background_running = std::ranges::any_of(turns, std::identity{}),
                   .is_background_waiting = queue_.has_next()});
    if (now_.time_since_epoch() % kTick == Duration{}) {
      queue_.review(
          now_, [] { return Duration{}; },
          [this](QueueEntry& entry) {
            events_.push(
                {now_, [this, live = static_cast<Fiber&>(entry).live] { finish(*live, End::kRefused); }});
            static_cast<Fiber&>(entry).live->request->end = End::kRefused;
          });
    }
    bool is_busy = !queue_.has_unstarted() || queue_.has_next();
    for (Fiber*& turn : turns) is_busy |= run_processor(turn);
    if (is_busy) busy_at = now_;
    longest_idling_ = std::max(longest_idling_, now_ - busy_at);
  }
  return std::move(requests_);
}

void Server::arrive(Request& request) {
  Live& live = lives_.emplace_back();
  live.request = &request;
  Job& job = live.job;
  job.begin(tenants_.workload("/", request.method, kBound), request.arrived);
  job.flags.is_timed = true;
  if (!request.tenant.empty())
    job.current_group = job.held = &tenants_.acquire(request.tenant, {}, *job.workload);
  if (request.patience) events_.push({request.arrived + *request.patience, [this, &live] { hang_up(live); }});
  live.fibers.resize(std::ranges::max(request.steps, {}, &Step::fibers).fibers);
  for (Fiber& fiber : live.fibers) fiber.live = &live;

  SchedulingGroup& group = job.group();
  if (group.try_run_in_place(std::max(group.history.run(), policy::kTrivial), backlog_since_, now_) &&
      queue_.has_room(group, now_)) {
    start(live);
    begin_step(live, false);
    return;
  }
  Fiber& first = live.fibers.front();
  static_cast<QueueEntry&>(first) = {
      .group = &group, .kind = QueueEntry::Kind::kUnstarted, .arrived = request.arrived, .max_wait = kBound};
  queue_.add(first, now_);
}

// A handler that computes notices only at its next wait.
void Server::hang_up(Live& live) {
  live.has_client = false;
  if (live.request->end != End::kNone || live.busy > 0) return;
  if (live.job.is_managed()) {
    live.job.note_active(clock());
  } else {
    queue_.remove(live.fibers.front(), now_);
    FairQueue::note_outcome(live.job.group(), true, now_);
  }
  finish(live, End::kAbandoned);
}

void Server::start(Live& live) {
  live.request->started = now_;
  queue_.start(live.job.group(), live.job.slot, now_);
  live.job.begin_managed(now_);
}

// With `has_turn`, the caller runs the first fiber.
void Server::begin_step(Live& live, bool has_turn) {
  const Step& step = live.request->steps[live.step];
  Job& job = live.job;
  live.busy = step.fibers;
  for (int i = 0; i < step.fibers; ++i) {
    Fiber& fiber = live.fibers[i];
    fiber.left = step.cpu / step.fibers;
    fiber.is_background = false;
    if (i > 0) job.note_active(clock());
    if (i == 0 && has_turn) continue;
    if ((i == 0 && live.step == 0) ||
        job.group().try_run_in_place(job.expected_run(), backlog_since_, now_)) {
      fresh_.push_back(&fiber);
      continue;
    }
    job.describe(fiber, job.expected_run(), now_);
    fiber.holds_thread = false;
    queue_.add(fiber, now_);
  }
}

void Server::end_run(Fiber& fiber) {
  Live& live = *fiber.live;
  if (--live.busy > 0) return live.job.note_inactive(clock());
  const Duration wait = live.request->steps[live.step].wait;
  if (!live.has_client) return finish(live, End::kAbandoned);
  if (++live.step == live.request->steps.size()) return finish(live, End::kServed);
  live.job.note_inactive(clock());
  events_.push({now_ + wait, [this, &live] {
                  if (live.request->end != End::kNone) return;
                  live.job.note_active(clock());
                  begin_step(live, false);
                }});
}

void Server::finish(Live& live, End end) {
  Job& job = live.job;
  Request& request = *live.request;
  request.end = end;
  request.ended = now_;
  if (job.is_managed()) {
    const bool was_starved = end == End::kAbandoned && job.has_mostly_waited_for_cpu(now_);
    job.note_finished(now_, was_starved);
    FairQueue::note_outcome(job.group(), was_starved, now_);
    queue_.finish(job.group(), job.slot, now_);
  }
  if (job.held) TenantSlot::release(*job.held);
  if (now_ >= request.repeats_until) return;
  Request& again = requests_.emplace_back(request);
  again.arrived = now_ + kStep;
  again.end = End::kNone;
  again.started = again.ended = kNever;
  events_.push({again.arrived, [this, &again] { arrive(again); }});
}

// Returns whether it has done anything. A turn ends only at a kernel tick.
bool Server::run_processor(Fiber*& on_turn) {
  const bool is_tick = now_.time_since_epoch() % kTick == Duration{};
  const bool is_held = pacer_.holds_background(now_);
  if (on_turn && is_tick && (is_held || on_turn->run >= kLongSlice)) preempt(on_turn);

  Duration budget = kStep;
  while (budget > Duration{}) {
    if (!fresh_.empty() && now_ >= pacer_.pause_end(now_)) {
      Fiber* fiber = fresh_.front();
      fresh_.pop_front();
      compute(fiber, budget);
      if (fiber && fiber->run >= kSlice) preempt(fiber);
      if (fiber) fresh_.push_front(fiber);
    } else if (!due_.empty() && fresh_.empty()) {
      due_.front()();
      due_.pop_front();
    } else {
      if (!on_turn && !is_held) on_turn = take_turn();
      if (!on_turn) break;
      compute(on_turn, budget);
    }
  }
  return budget < kStep || !fresh_.empty();
}

Server::Fiber* Server::take_turn() {
  auto* fiber = static_cast<Fiber*>(queue_.next(now_));
  if (!fiber) return nullptr;
  queue_.remove(*fiber, now_);
  if (fiber->kind == QueueEntry::Kind::kUnstarted) {
    start(*fiber->live);
    begin_step(*fiber->live, true);
  }
  fiber->is_background = true;
  fiber->live->job.flags.was_queued = true;
  return fiber;
}

// Clears `fiber` when its run ends.
void Server::compute(Fiber*& fiber, Duration& budget) {
  const Duration time = std::min(budget, fiber->left);
  budget -= time;
  cpu_time_ += time;
  fiber->left -= time;
  fiber->run += time;
  if (now_ >= measured_.first && now_ < measured_.second) fiber->live->request->measured += time;
  Job& job = fiber->live->job;
  if (fiber->is_background || job.flags.was_queued) pacer_.add_background(time);
  if (fiber->left > Duration{}) return;
  job.charge(std::exchange(fiber->run, {}), {}, false);
  end_run(*std::exchange(fiber, nullptr));
}

void Server::preempt(Fiber*& fiber) {
  Job& job = fiber->live->job;
  job.charge(std::exchange(fiber->run, {}), {}, false);
  job.note_preemption(*fiber);
  fiber->holds_thread = true;
  queue_.add(*std::exchange(fiber, nullptr), now_);
}

}  // namespace weft::detail::model

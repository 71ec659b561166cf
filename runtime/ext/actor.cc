#include "runtime/ext/actor.h"

#include "runtime/base/futex.h"
#include "runtime/base/section.h"
#include "runtime/sched/worker.h"

namespace weft::detail {
namespace {

constexpr Duration kPollRetry = 100ms;

}  // namespace

// A wait inside act() may consume the notification that came with an event, but not the event's bit.
Fiber::Then Actor::run() noexcept {
  if (act(take_events()) == Next::kExit) {
    disarm();
    leave_home();
    on_exit();
    return Then::kExit;
  }
  if (has_events()) {
    const RuntimeSection section;
    notify();
  }
  return Then::kHibernate;
}

void Actor::post() noexcept {
  const RuntimeSection section;
  post_event(kMessage);
}

[[gnu::noinline]] void Actor::move_alarm(TimePoint time) noexcept {
  const RuntimeSection section;
  disarm();
  Worker::current()->start_timer(*this, time);
}

std::error_code Actor::watch(Socket& socket) noexcept {
  const RuntimeSection section;
  if (timer_polls_socket) {
    disarm();
    timer_polls_socket = false;
  }
  socket.record().set_idle_waiter(this);
  return socket.record().add_to_poller(scheduler().poller());
}

// The timer is due already, so it fires as soon as this processor looks for other work.
void Actor::poll_own_socket_if_slow() noexcept {
  timer_polls_socket = true;
  const RuntimeSection section;
  Worker& worker = *Worker::current();
  worker.start_timer(*this, worker.recent_time(), Worker::Urgency::kLazy);
}

TimePoint Actor::fire(TimePoint now) noexcept {
  if (timer_polls_socket) {
    const KeepErrno keep;
    return own_socket()->record().add_to_poller(scheduler().poller()) ? now + kPollRetry : kNever;
  }
  mark_expired();  // Before the event, so that the act() which sees it can set the alarm again.
  post_event(kAlarm);
  return kNever;
}

}  // namespace weft::detail

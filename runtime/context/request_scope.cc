#include "runtime/context/request_scope.h"

#include <algorithm>

#include "runtime/base/section.h"
#include "runtime/context/wait.h"
#include "runtime/sched/worker.h"

namespace weft::detail {

RequestScope::RequestScope(Scope& parent) noexcept : Scope(&parent, {}) {
  request_ = this;
  detached_ = false;
  job_.id = &id_;
}

Owned<RequestScope> RequestScope::make(Scope& parent) {
  Owned<RequestScope> scope{new RequestScope(parent)};
  scope->link();
  return scope;
}

void RequestScope::begin(Waiter& self, CpuAccount& account, TimePoint deadline, std::string_view given_id,
                         OnHangUp on_hang_up) noexcept {
  self.scope = this;
  hung_up_at_.store(kNever, std::memory_order_relaxed);
  on_hang_up_.store(on_hang_up, std::memory_order_relaxed);
  const Critical critical{lock_};
  job_.account.store(&account, std::memory_order_release);
  if (Worker* worker = Worker::current()) worker->ledger().work_for(account);
  // A parent that ends now has either stored its cause already, or has yet to take this lock.
  cause_.store(parent_->cause_.load(std::memory_order_acquire), std::memory_order_relaxed);
  deadline = std::min(deadline, parent_->deadline());
  deadline_.store(deadline, std::memory_order_relaxed);
  end_time_.store(deadline, std::memory_order_relaxed);
  owner_ = &self;
  id_.advance(given_id);
  trace_.span.span_id = 0;
}

void RequestScope::set_trace(const SpanContext& span, std::string_view state) {
  trace_.state = state;
  const Critical critical{lock_};
  trace_.span = span;
}

// Waits are notified, so that they set their timers again.
template <class Choose>
void RequestScope::move_deadline(Choose choose) noexcept {
  const RuntimeSection section;
  walk([&](Scope& scope) {
    if (scope.cause_.load(std::memory_order_relaxed) != kLive) return false;
    if (&scope == this) {
      deadline_.store(choose(), std::memory_order_relaxed);
      end_time_.store(deadline(), std::memory_order_relaxed);
    } else {
      scope.inherit_deadline();
    }
    if (scope.owner_) scope.owner_->notify();
    scope.notify_members();
    return true;
  });
}

void RequestScope::lift_deadline() noexcept {
  if (deadline() == kNever) return;
  move_deadline([this] { return std::min(parent_->deadline(), time_to_finish_by()); });
}

TimePoint RequestScope::time_to_finish_by() const noexcept {
  return on_hang_up() == OnHangUp::kLetFinish ? later(hung_up_at_.load(), kTimeToFinish) : kNever;
}

void RequestScope::hang_up() noexcept {
  TimePoint unset = kNever;
  hung_up_at_.compare_exchange_strong(unset, now());
  if (const OnHangUp action = on_hang_up(); action == OnHangUp::kCancel) {
    cancel(Cause::kClientGone);
  } else if (action == OnHangUp::kLetFinish) {
    move_deadline([this] { return std::min(deadline(), time_to_finish_by()); });
  }
}

void RequestScope::set_on_hang_up(OnHangUp action) noexcept {
  on_hang_up_.store(action);
  if (has_hung_up()) hang_up();
}

void RequestScope::note_end() noexcept {
  end_time_.store(std::min(end_time(), now()), std::memory_order_relaxed);
}

void RequestScope::remove_child() noexcept {
  if (children_.fetch_sub(1, std::memory_order_acq_rel) > 1) return;
  const Critical critical{lock_};
  if (joiner_) joiner_->notify();
}

bool RequestScope::join_children(TimePoint deadline) noexcept {
  Waiter& self = Waiter::current();
  const auto set_joiner = [this](Waiter* joiner) {
    const Critical critical{lock_};
    joiner_ = joiner;
  };
  set_joiner(&self);
  Wait wait{self, WaitKind::kJoin, std::source_location::current(), Interruptible::kNo, deadline};
  const WaitEnd end = wait.until([this] { return !has_children(); });
  set_joiner(nullptr);
  return end == WaitEnd::kReady;
}

std::string current_request_id() {
  const Scope* scope = Waiter::current().scope;
  return scope && scope->request() ? scope->request()->id().to_string() : std::string{};
}

}  // namespace weft::detail

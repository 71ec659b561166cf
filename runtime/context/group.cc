#include "runtime/context/group.h"

#include "runtime/base/fatal.h"
#include "runtime/context/queued_wait.h"
#include "runtime/context/root_scope.h"
#include "runtime/context/spawn.h"
#include "runtime/sched/fiber.h"

namespace weft::detail {
namespace {

unsigned shields_around(const Waiter& self) noexcept { return self.scope ? self.scope->shield_depth() : 0; }

}  // namespace

Owned<Group> Group::make(Kind kind, Scope* parent) {
  Waiter& self = Waiter::current();
  const CurrentScope current{self};
  Options options = parent ? Options{} : scope_options(self, kNever);
  if (kind == Kind::kTask) options.owner = nullptr;
  Owned<Group> group{new Group(kind, parent ? parent : current.get(), options)};
  group->link();
  if (kind == Kind::kTaskGroup) {
    group->retain();
    group->owner_depth_ = shields_around(self);
    group->next_owned_ = std::exchange(self.groups, group.get());
  }
  return group;
}

void Group::spawn(Closure closure, std::source_location where) {
  if (room_) room_->acquire(where);
  try {
    spawn_in(this, {.group = this}, closure, where);
  } catch (...) {
    if (room_) room_->release();
    throw;
  }
}

void Group::cancel_on_request() noexcept {
  if (!has_ended()) asked_to_stop_ = true;
  cancel(Cause::kExplicit);
}

WaitEnd Group::join(Interruptible interruptible, std::source_location where) noexcept {
  while (!is_done()) {
    if (const Fiber* caller = Waiter::current().fiber(); caller && caller->joined_in() == this) {
      fatal(
          "a fiber waited for, or destroyed, its own Task or TaskGroup. Keep that out of what the fiber "
          "owns.");
    }
    is_awaited.store(true, std::memory_order_relaxed);
    Wait wait{Waiter::current(), WaitKind::kJoin, where, interruptible};
    if (const WaitEnd end = wait_in(joiners_, wait, [this] { return is_done(); }); end != WaitEnd::kReady)
      return end;
  }
  return WaitEnd::kReady;
}

void Group::throw_unless_successful() {
  if (failed_) {
    interrupts_owner_ = false;
    rethrow_failure();
  }
  if (cut_short_ && (kind_ == Kind::kTask || !asked_to_stop_)) throw Cancelled{cause()};
}

void Group::rethrow_failure() {
  failure_seen_ = true;
  std::rethrow_exception(failure_);
}

void Group::close() noexcept {
  interrupts_owner_ = false;
  if (kind_ == Kind::kTaskGroup) interrupter_of(Waiter::current());
  if (is_shared()) end(Cause::kExplicit);
  join(Interruptible::kNo, std::source_location::current());
  // The last child holds no reference, but holds this lock until it has finished with the group.
  if (joiners_.lock.is_held()) {
    const Critical critical{joiners_.lock};
  }
  if (!failed_) return;
  if (!failure_seen_)
    report_unhandled(*this, failure_, "a task failed, and nobody waited for it", failure_site_);
  failure_ = nullptr;  // Here, rather than on whichever thread drops the last reference.
}

// If the group is still live, the Cancelled came from the child's own Timeout. That is a failure, like any
// other exception.
void Group::child_cancelled(const std::exception_ptr& cancelled, std::source_location spawn_site) noexcept {
  if (!has_ended()) return child_failed(cancelled, spawn_site);
  cut_short_ = true;
}

void Group::child_failed(const std::exception_ptr& failure, std::source_location spawn_site) noexcept {
  if (failing_.exchange(true)) return;
  failure_ = failure;
  failure_site_ = spawn_site;
  failed_ = true;
  if (kind_ == Kind::kTask) return;
  cancel(Cause::kSiblingFailed);
  notify_owner();
}

void Group::child_ended() noexcept {
  if (kind_ == Kind::kTask) end(Cause::kExplicit);
  if (room_) room_->release();
  for (std::size_t active = active_.load(std::memory_order_relaxed); active > 1;) {
    if (active_.compare_exchange_weak(active, active - 1, std::memory_order_acq_rel)) return;
  }
  const Critical critical{joiners_.lock};
  if (active_.fetch_sub(1, std::memory_order_acq_rel) == 1) wake_all(joiners_);
}

Group* Group::interrupter_of(Waiter& self) noexcept {
  for (Group** link = &self.groups; Group* group = *link;) {
    if (!group->interrupts_owner_) {
      unlist(*link);
    } else if (group->failed_ && group->owner_depth_ >= shields_around(self)) {
      return group;
    } else {
      link = &group->next_owned_;
    }
  }
  return nullptr;
}

[[gnu::noinline]] void Group::disown_all(Waiter& self) noexcept {
  while (self.groups) unlist(self.groups);
}

void Group::unlist(Group*& link) noexcept {
  Group* group = std::exchange(link, link->next_owned_);
  group->disown();
  group->release();
}

}  // namespace weft::detail

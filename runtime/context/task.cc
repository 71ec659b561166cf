#include <stdexcept>

#include <weft/task.h>

#include "runtime/context/group.h"
#include "runtime/context/thread_ties.h"

namespace weft {

using detail::Group;
using detail::Interruptible;
using detail::WaitEnd;

TaskGroup::TaskGroup() : group_(Group::make(Group::Kind::kTaskGroup, nullptr).release()) {}

TaskGroup::TaskGroup(std::size_t limit) : TaskGroup() {
  if (limit == 0) throw std::invalid_argument("a TaskGroup's limit must be at least 1");
  group_->set_limit(limit);
}

TaskGroup::~TaskGroup() {
  group_->close();
  group_->release();
}

void TaskGroup::spawn_closure(detail::Closure closure, std::source_location where) {
  group_->spawn(closure, where);
}

void TaskGroup::wait(std::source_location where) {
  detail::Waiter& self = detail::Waiter::current();
  detail::checkpoint(self);
  const bool interrupted =
      detail::is_interrupted(self) || group_->join(Interruptible::kYes, where) == WaitEnd::kInterrupted;
  if (interrupted) {
    group_->end(self.scope && self.scope->has_ended() ? self.scope->cause() : Cause::kSiblingFailed);
    detail::Fiber* const fiber = self.fiber();
    if (fiber) fiber->ties |= detail::Tie::kAboutToThrow;
    group_->join(Interruptible::kNo, where);
    if (fiber) fiber->ties &= static_cast<std::uint8_t>(~detail::Tie::kAboutToThrow);
    // Another group's failure is the reason why this one's children were cancelled, so it comes first.
    if (Group* other = Group::interrupter_of(self); other && other != group_) other->rethrow_failure();
  }
  group_->throw_unless_successful();
  if (interrupted) throw_if_cancelled();
}

void TaskGroup::cancel() noexcept { group_->cancel_on_request(); }

namespace detail {

TaskHandle::TaskHandle(Scope* parent, Closure closure, std::source_location where) {
  Owned<Group> group = Group::make(Group::Kind::kTask, parent);
  group->spawn(closure, where);
  group_ = group.release();
}

TaskHandle& TaskHandle::operator=(TaskHandle&& other) noexcept {
  TaskHandle taken{std::move(other)};
  std::swap(group_, taken.group_);
  return *this;
}

TaskHandle::~TaskHandle() {
  if (!group_) return;
  group_->close();
  group_->release();
}

bool TaskHandle::done() const noexcept { return !group_ || group_->is_done(); }

void TaskHandle::cancel() noexcept {
  if (group_) group_->cancel_on_request();
}

void TaskHandle::finish(std::source_location where) {
  if (!group_) throw std::logic_error("this Task was moved from, or its result was already taken");
  Waiter& self = begin_interruptible();
  if (group_->join(Interruptible::kYes, where) == WaitEnd::kInterrupted) throw_interruption(self);
  const TaskHandle finished{std::move(*this)};
  finished.group_->throw_unless_successful();
}

}  // namespace detail
}  // namespace weft

#include "runtime/context/scope.h"

#include <algorithm>

#include "runtime/base/section.h"
#include "runtime/context/request_scope.h"
#include "runtime/sched/scheduler.h"

namespace weft::detail {

struct Scope::Value {
  const void* key;
  std::shared_ptr<const void> value;
  std::shared_ptr<const Value> outer;
};

Scope::Scope(Scope* parent, const Options& options) noexcept
    : shielded_(options.shielded),
      own_deadline_(options.deadline),
      deadline_(options.deadline),
      parent_(parent),
      owner_(options.owner) {
  shield_depth_ = shielded_ ? 1 : 0;
  if (!parent) return;
  parent->retain();
  shield_depth_ += parent->shield_depth_;
  scheduler_ = parent->scheduler_;
  request_ = parent->request_;
  detached_ = parent->detached_;
  values_ = parent->values_;
}

Scope::~Scope() {
  if (holds_request_) request_->release();
}

void Scope::link() noexcept {
  if (!parent_) return;
  const Critical critical{parent_->lock_};
  if (!shielded_) cause_.store(parent_->cause_.load(std::memory_order_relaxed), std::memory_order_relaxed);
  inherit_deadline();
  parent_->children_.push_back(*this);
}

void Scope::inherit_deadline() noexcept {
  if (!shielded_) deadline_.store(std::min(own_deadline_, parent_->deadline()), std::memory_order_relaxed);
}

void Scope::release() noexcept {
  for (Scope* scope = this; scope && scope->references_.fetch_sub(1, std::memory_order_acq_rel) == 1;) {
    scope->values_.reset();
    std::exchange(scope, scope->parent_)->free_unless_pinned();
  }
}

void Scope::free_unless_pinned() noexcept {
  if (parent_) {
    const Critical critical{parent_->lock_};
    if (std::exchange(is_pinned_, false)) return;
    if (parent_->children_.contains(*this)) parent_->children_.remove(*this);
  }
  delete this;
}

Scope& Scope::source_of_end() noexcept {
  Scope* source = this;
  while (source->ends_with_parent && source->parent_) source = source->parent_;
  return *source;
}

bool Scope::expire_if_due() noexcept {
  const TimePoint due = deadline();
  if (now() < due) return false;
  Scope* source = this;
  while (!source->shielded_ && source->parent_ && source->parent_->deadline() == due)
    source = source->parent_;
  const bool is_for_hang_up = source == source->request_ && source->request_->time_to_finish_by() == due;
  source->cancel(is_for_hang_up ? Cause::kClientGone : Cause::kDeadline);
  mark_subtree(source->cause());  // Another thread's cancellation may not have come this far yet.
  return true;
}

[[gnu::noinline]] void Scope::cancel(Cause cause) noexcept {
  const RuntimeSection section;
  if (mark_subtree(cause).has_value() && scheduler_) scheduler_->count(cancellations(cause));
}

[[gnu::noinline]] void Scope::end(Cause cause) noexcept {
  const RuntimeSection section;
  if (mark_subtree(cause).value_or(false) && scheduler_) scheduler_->count(cancellations(cause));
}

std::optional<bool> Scope::mark_subtree(Cause cause) noexcept {
  std::optional<bool> had_fibers;
  if (cause_.load(std::memory_order_acquire) != kLive) return had_fibers;
  const RuntimeSection section;
  walk([&](Scope& scope) {
    if ((scope.shielded_ && &scope != this) || scope.cause_.load(std::memory_order_relaxed) != kLive)
      return false;
    scope.cause_.store(cause, std::memory_order_release);
    if (scope.request_ == &scope) scope.request_->note_end();
    had_fibers = had_fibers.value_or(false) || !scope.members_.empty();
    if (scope.owner_) scope.owner_->notify();
    scope.notify_members();
    return true;
  });
  return had_fibers;
}

void Scope::notify_subtree() noexcept {
  const RuntimeSection section;
  walk([](Scope& scope) {
    scope.notify_members();
    return true;
  });
}

void Scope::notify_members() noexcept {
  for (Waiter* member = members_.front(); member; member = List<Waiter>::next(*member))
    member->post_event(Waiter::kContextEvent);
}

void Scope::notify_owner() noexcept {
  const Critical critical{lock_};
  if (owner_) owner_->notify();
}

void Scope::add_member(Waiter& member) noexcept {
  retain();
  if (request_ && !detached_) request_->add_child();
  const Critical critical{lock_};
  members_.push_back(member);
}

void Scope::remove_member(Waiter& member) noexcept {
  {
    const Critical critical{lock_};
    if (walk_next_ == &member) walk_next_ = member.list_previous;
    members_.remove(member);
  }
  if (request_ && !detached_) request_->remove_child();
}

void Scope::disown() noexcept {
  const Critical critical{lock_};
  owner_ = nullptr;
}

void Scope::add_value(const void* key, std::shared_ptr<const void> value) {
  values_ = std::make_shared<const Value>(Value{key, std::move(value), values_});
}

void Scope::detach_from(const Scope& origin, bool keeps_request) noexcept {
  values_ = origin.values_;
  detached_ = true;
  holds_request_ = keeps_request && origin.request_;
  request_ = holds_request_ ? origin.request_ : nullptr;
  if (holds_request_) request_->retain();
}

const void* Scope::find_value(const void* key) const noexcept {
  const Value* entry = values_.get();
  while (entry && entry->key != key) entry = entry->outer.get();
  return entry ? entry->value.get() : nullptr;
}

std::stop_source Scope::adopt_stop_source(const std::stop_source& candidate) noexcept {
  const Critical critical{lock_};
  if (!stop_source_.stop_possible()) stop_source_ = candidate;
  return stop_source_;
}

}  // namespace weft::detail

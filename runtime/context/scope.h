#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <utility>

#include <weft/context.h>
#include <weft/detail/list.h>
#include <weft/detail/lock.h>

#include "runtime/sched/waiter.h"

namespace weft::detail {

class RequestScope;
class Scheduler;

/// A context: one node of a runtime's tree, which also lists every fiber.
///
/// A fiber is a *member* of the scope that it was spawned in, for life, and the *owner* of the scopes that it
/// makes for its own blocks. Cancelling marks a subtree and notifies its members and owners, so a wait need
/// not register anywhere. A deadline needs no timer of its own: every wait ends by the deadline, and the
/// first fiber to find that it has passed cancels the scope.
///
/// A scope is reference-counted. Its children, its members and its creator each hold a reference. Locks are
/// taken from parent to child.
class Scope : public ListNode<Scope> {
 public:
  struct Options {
    TimePoint deadline = kNever;
    /// It ignores its parent's end and deadline.
    bool shielded = false;
    Waiter* owner = nullptr;
  };

  /// The caller holds the one reference, and calls link() once it is fully made. `parent` may be null.
  Scope(Scope* parent, const Options& options) noexcept;
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

  void link() noexcept;
  void retain() noexcept { references_.fetch_add(1, std::memory_order_relaxed); }
  /// It may free, so it is not for runtime code.
  void release() noexcept;
  bool is_shared() const noexcept { return references_.load(std::memory_order_acquire) > 1; }

  /// Null for a scope that a plain thread made while no runtime was alive.
  Scheduler* scheduler() const noexcept { return scheduler_; }
  TimePoint deadline() const noexcept { return deadline_.load(std::memory_order_relaxed); }
  /// How many shields lie between it and the root.
  unsigned shield_depth() const noexcept { return shield_depth_; }
  /// The request that it serves, or was detached from.
  RequestScope* request() const noexcept { return request_; }
  bool is_detached() const noexcept { return detached_; }

  bool has_ended() noexcept {
    return cause_.load(std::memory_order_acquire) != kLive || (deadline() != kNever && expire_if_due());
  }
  /// No valid cause until it has ended.
  Cause cause() const noexcept { return cause_.load(std::memory_order_acquire); }

  /// Ends it and all below it, unless it has ended already.
  void cancel(Cause cause) noexcept;
  /// The same for the ordinary end of a block, which counts as a cancellation only if it cuts a fiber short.
  void end(Cause cause) noexcept;

  /// Wakes the members of this scope and its descendants, so that they check their wait conditions again.
  void notify_subtree() noexcept;

  void add_member(Waiter& member) noexcept;
  void remove_member(Waiter& member) noexcept;
  void disown() noexcept;

  // Before link():
  void add_value(const void* key, std::shared_ptr<const void> value);
  /// Takes the values of `origin`, and its request if `keeps_request`, but nothing of its lifetime.
  void detach_from(const Scope& origin, bool keeps_request) noexcept;

  const void* find_value(const void* key) const noexcept;
  bool has_values() const noexcept { return values_ != nullptr; }
  bool has_values_of(const Scope& other) const noexcept { return values_ == other.values_; }

  /// The nearest scope, this one or an ancestor, that is ended explicitly. This scope ends when that one
  /// does.
  Scope& source_of_end() noexcept;

  /// Returns the scope's stop source, which is `candidate` if it had none.
  std::stop_source adopt_stop_source(const std::stop_source& candidate) noexcept;
  std::stop_source stop_source() noexcept { return adopt_stop_source(std::stop_source{std::nostopstate}); }

  /// Calls `visit(scope)` on it and its descendants, with that scope and its ancestors locked. A visit that
  /// returns false skips the children. It is runtime code, and a loop so that no depth overflows the stack.
  template <class Visit>
  void walk(Visit visit) noexcept;

  // During a walk:
  const List<Waiter>& members() const noexcept { return members_; }
  Waiter* owner() const noexcept { return owner_; }

  /// A fiber is joining the members, so those that have not started run before older work.
  std::atomic<bool> is_awaited{false};
  /// The scope ends only when its parent does. Set before link().
  bool ends_with_parent = false;
  /// For its owner: how many exceptions were in flight when it was made.
  int exceptions_at_entry = 0;
  /// For its owner, to tell its own scopes from inherited ones without the lock.
  const Waiter* maker = nullptr;

 protected:
  static constexpr Cause kLive{};

  virtual ~Scope();

  /// Returns whether any fiber was there, or nothing if it had already ended.
  std::optional<bool> mark_subtree(Cause cause) noexcept;
  void notify_owner() noexcept;

 private:
  friend class RequestScope;
  friend class RootScope;
  friend class FiberWalk;
  friend struct DebuggerMap;

  struct Value;

  bool expire_if_due() noexcept;
  /// With it locked.
  void notify_members() noexcept;
  /// With the parent locked.
  void inherit_deadline() noexcept;
  /// Frees the scope, unless a FiberWalk has pinned it. In that case this is called twice, by the walk and
  /// for the last reference: the first call only clears the pin, and the second frees.
  void free_unless_pinned() noexcept;

  std::atomic<std::uint32_t> references_{1};
  std::atomic<Cause> cause_{kLive};
  bool shielded_;
  bool detached_ = false;  // From `request_`, which does not wait for its members.
  bool holds_request_ = false;
  bool is_pinned_ = false;  // Set by a FiberWalk, under the parent's lock.
  unsigned shield_depth_ = 0;
  const TimePoint own_deadline_;
  // The earlier of `own_deadline_` and the parent's deadline. It changes only under the lock, and only within
  // a request.
  std::atomic<TimePoint> deadline_;
  Scope* const parent_;
  Scheduler* scheduler_ = nullptr;
  RequestScope* request_ = nullptr;
  std::shared_ptr<const Value> values_;

  Lock lock_;
  Waiter* owner_;
  List<Scope> children_;
  List<Waiter> members_;
  Waiter* walk_next_ = nullptr;  // The member that a FiberWalk visits next.
  std::stop_source stop_source_{std::nostopstate};
};

template <class Visit>
void Scope::walk(Visit visit) noexcept {
  const auto enter = [&](Scope& scope) {
    scope.lock_.lock();
    return visit(scope) ? scope.children_.front() : nullptr;
  };
  Scope* at = this;
  for (Scope* child = enter(*at);;) {
    if (child) {
      at = child;
      child = enter(*at);
    } else if (at == this) {
      return lock_.unlock();
    } else {
      child = List<Scope>::next(*at);
      std::exchange(at, at->parent_)->lock_.unlock();
    }
  }
}

struct ReleaseScope {
  void operator()(Scope* scope) const noexcept { scope->release(); }
};

/// One reference to a scope.
template <class T = Scope>
using Owned = std::unique_ptr<T, ReleaseScope>;

}  // namespace weft::detail

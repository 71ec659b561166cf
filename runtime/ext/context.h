#pragma once

#include <optional>
#include <source_location>

#include <weft/context.h>
#include <weft/runtime.h>

#include "runtime/context/spawn.h"
#include "runtime/context/wait.h"
#include "runtime/sched/fiber.h"

namespace weft::detail {

/// A reference to a context, with the right to end it and to start fibers in it. Thread-safe.
class ContextHandle {
 public:
  /// Refers to no context. Only assignment and has_ended() may be used.
  ContextHandle() noexcept = default;

  /// The caller must have a context, as every fiber does.
  static ContextHandle of_caller() noexcept;
  /// The root of the caller's runtime, or of the oldest one. If there is none, spawn() throws
  /// std::logic_error.
  static ContextHandle of_runtime() noexcept;
  static ContextHandle of_runtime(Runtime& runtime) noexcept;
  /// A new context that ends with this one. Throws std::bad_alloc.
  ContextHandle make_child() const;
  /// The same, but with the caller's ContextValues in place of this context's.
  ContextHandle make_child_with_callers_values() const;
  /// Whether the caller has no ContextValues but this context's.
  bool has_callers_values() const noexcept { return scope_->has_values_of(*Waiter::current().scope); }

  /// Whether it refers to a context.
  explicit operator bool() const noexcept { return scope_.get() != nullptr; }
  bool has_ended() const noexcept { return scope_ && scope_->has_ended(); }
  /// Why it has ended, or nothing if it has not.
  std::optional<Cause> cause() const noexcept {
    return has_ended() ? std::optional{scope_->cause()} : std::nullopt;
  }
  /// Ends it and the contexts below it.
  void end(Cause cause) const noexcept { scope_->end(cause); }
  /// Makes every fiber in it and below it look again at what it waits for. Actors get Actor::kContext.
  void notify_all() const noexcept { scope_->notify_subtree(); }

  /// Starts a fiber in it, and moves `fn` there. Throws std::bad_alloc, and then leaves `fn` as it was.
  template <class Fn>
  void spawn(SpawnOptions options, Fn&& fn,
             std::source_location where = std::source_location::current()) const {
    options.is_weft_code = true;
    spawn_in(scope_.get(), options, Closure::of(fn), where);
  }

 private:
  friend class Actor;
  friend class ChildContext;
  friend class DelayedTask;
  friend class RequestContext;

  explicit ContextHandle(Scope* owned) noexcept : scope_(owned) {}

  Owned<> scope_;
};

/// Until the end of the block, the caller's context is a new child of `parent`, which may be any context of
/// its runtime. The caller must start no fiber meanwhile.
class ChildContext {
 public:
  /// Throws std::bad_alloc.
  explicit ChildContext(const ContextHandle& parent);
  ChildContext(const ChildContext&) = delete;
  ChildContext& operator=(const ChildContext&) = delete;
  ~ChildContext();

  const ContextHandle& handle() const noexcept { return child_; }

 private:
  const ContextHandle child_;
  Scope* outer_;
};

/// The caller has just locked a Mutex that only its own request wants. Until the end of the block, that does
/// not count as holding a lock, which would keep the caller from being queued or paused.
class RequestsOwnLock {
 public:
  RequestsOwnLock() noexcept { --self_.mutexes_held; }
  RequestsOwnLock(const RequestsOwnLock&) = delete;
  RequestsOwnLock& operator=(const RequestsOwnLock&) = delete;
  ~RequestsOwnLock() { ++self_.mutexes_held; }

 private:
  Waiter& self_ = Waiter::current();
};

/// Whether the caller is a fiber, and not a plain thread.
inline bool is_on_fiber() noexcept { return Waiter::current().fiber() != nullptr; }

/// Whether no stack could be allocated for the calling fiber, so that it runs on a shared reserve one. It
/// must then fail its work quickly, and wait for no client.
inline bool is_on_reserve_stack() noexcept { return Waiter::current().fiber()->is_on_reserve_stack(); }

/// Whether a wait of this kind would end at once.
inline bool is_caller_interrupted(Interruptible interruptible = Interruptible::kYes) noexcept {
  Waiter& self = Waiter::current();
  return is_interrupted(self) && interruption_time(self, interruptible) == kLongAgo;
}

/// For a caller whose wait has just been interrupted.
[[noreturn]] inline void throw_callers_interruption() { throw_interruption(Waiter::current()); }

/// Why the caller's context has ended, or nothing if it has not.
inline std::optional<Cause> callers_cause() noexcept { return end_of_context(Waiter::current()); }

}  // namespace weft::detail

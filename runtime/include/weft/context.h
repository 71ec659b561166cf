// Every fiber has a context, like Go's context.Context but implicit. A context *ends* when it is cancelled or
// its deadline passes. Child fibers inherit the context, and waits throw Cancelled once it has ended.
// Timeout, Shield and ContextValue each derive a new context for the rest of a block.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <type_traits>
#include <utility>

#include <weft/detail/function.h>
#include <weft/time.h>

namespace weft {

/// Why a context ended. Later versions may add causes.
enum class Cause : std::uint8_t {
  kClientGone = 1,
  kDeadline,
  kRequestDone,
  kSiblingFailed,
  kShutdown,
  kExplicit,    ///< A call of cancel(), or the end of the block or task that the context belonged to.
  kOverloaded,  ///< The server lacks something that the request needs to go on, such as a thread.
};

/// The cause as its metric label spells it, such as "client_gone".
const char* to_string(Cause cause) noexcept;

/// Thrown by every wait in a context that has ended.
///
/// Cancelled does not derive from std::exception, so `catch (const std::exception&)` cannot swallow it.
/// During stack unwinding, waits keep working for five more seconds so that destructors can roll back. After
/// that, waits in destructors throw too.
class Cancelled {
 public:
  explicit Cancelled(Cause cause) noexcept : cause_(cause) {}

  Cause cause() const noexcept { return cause_; }
  const char* what() const noexcept { return to_string(cause_); }

 private:
  Cause cause_;
};

/// Throws what a wait would throw now, without waiting. Call it regularly in CPU-bound loops.
void throw_if_cancelled();

namespace detail {

class Scope;

/// Makes a scope the caller's context until the end of a block.
class ScopeGuard {
 public:
  ScopeGuard(const ScopeGuard&) = delete;
  ScopeGuard& operator=(const ScopeGuard&) = delete;

 protected:
  struct Shielded {};

  explicit ScopeGuard(TimePoint deadline);
  explicit ScopeGuard(Shielded);
  ScopeGuard(const void* key, std::shared_ptr<const void> value);
  ~ScopeGuard();

 private:
  void enter(Scope& scope) noexcept;

  Scope* scope_ = nullptr;
  Scope* outer_ = nullptr;
  bool ends_children_ = true;
};

}  // namespace detail

/// A read-only handle to a context. Any thread may copy, keep and read it.
class Context {
 public:
  /// The caller's context.
  static Context current() noexcept;

  Context(const Context& other) noexcept;
  Context& operator=(const Context& other) noexcept;
  ~Context();

  /// Why the context ended, or nullopt if it has not.
  std::optional<Cause> cause() const noexcept;
  [[nodiscard]] bool cancelled() const noexcept { return cause().has_value(); }

  /// The earliest deadline among the request's and those of the enclosing Timeouts.
  std::optional<TimePoint> deadline() const noexcept;

  /// The value of the innermost ContextValue<T>, or null. The value lives as long as this context.
  template <class T>
  const T* value() const noexcept {
    return static_cast<const T*>(find(&detail::kTypeKey<std::remove_cv_t<T>>));
  }

  /// A std::stop_token that is stopped just after the context ends, for code that does not know weft. Stop
  /// callbacks run on a separate fiber; a callback that is registered after the stop runs immediately in the
  /// registering code. A callback may block its thread, but must not call a weft function that waits, because
  /// ~stop_callback identifies a running callback by its thread. The context's values may be invisible to a
  /// callback, so capture what it needs.
  ///
  /// Outside any context the token never stops. Throws std::logic_error if there is no runtime to run the
  /// callbacks.
  std::stop_token stop_token() const;

 private:
  explicit Context(detail::Scope* scope) noexcept;
  const void* find(const void* key) const noexcept;

  detail::Scope* scope_;  // Null on a plain thread, outside any block that makes a context.
};

// Use Timeout, Shield and ContextValue only as local variables. Destroying one out of order, or on another
// fiber, aborts.

/// Like Go's context.WithTimeout: sets a deadline for every wait in the rest of the block, including the
/// waits of child fibers. It cannot extend an outer deadline. Fibers that `go` started in the block are
/// cancelled when the block ends.
class Timeout : detail::ScopeGuard {
 public:
  [[nodiscard("name it, or it ends at once")]] explicit Timeout(Duration limit);
  [[nodiscard("name it, or it ends at once")]] explicit Timeout(TimePoint deadline) : ScopeGuard(deadline) {}
};

/// What with_timeout throws. If it leaves an HTTP handler, the client gets 504.
class TimedOut : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace detail {
/// In a handler for `cancelled`: throws TimedOut if `deadline` alone is the reason, and otherwise Cancelled.
[[noreturn]] void throw_after_timeout(const Cancelled& cancelled, TimePoint deadline);
}  // namespace detail

/// Returns `fn()`, which it calls under a Timeout. If that time runs out it throws TimedOut, which ordinary
/// error handling catches. If the caller's own context ends, it still throws Cancelled.
template <class Fn>
decltype(auto) with_timeout(Duration limit, Fn&& fn) {
  const TimePoint deadline = detail::deadline_after(limit);
  try {
    const Timeout timeout{deadline};
    return std::forward<Fn>(fn)();
  } catch (const Cancelled& cancelled) {
    detail::throw_after_timeout(cancelled, deadline);
  }
}

/// Like Go's context.WithoutCancel: ignores the outer context's cancellation and deadline for the rest of the
/// block. Use it for clean-up that must wait, and around steps that cancellation must not interrupt. To limit
/// how long those take, put a Timeout inside the Shield. Fibers that `go` started in the block are cancelled
/// when the block ends.
class Shield : detail::ScopeGuard {
 public:
  [[nodiscard("name it, or it ends at once")]] Shield() : ScopeGuard(Shielded{}) {}
};

/// Like Go's context.WithValue: adds a value to the context for the rest of the block, with the type T as its
/// key. Fibers started in the block, even detached fibers, keep the value alive, and so does a Context
/// handle. If an unjoined fiber is the last holder, that fiber destroys the value after the block, in the
/// runtime's root context. If T's destructor waits, it needs a Shield.
template <class T>
class ContextValue : detail::ScopeGuard {
 public:
  [[nodiscard("name it, or it ends at once")]] explicit ContextValue(T value)
      : ScopeGuard(&detail::kTypeKey<std::remove_cv_t<T>>, std::make_shared<T>(std::move(value))) {}
};

}  // namespace weft

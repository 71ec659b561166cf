// Every fiber has a context, which says when its work should stop. Children inherit it, every wait observes
// it, and Timeout, Shield and ContextValue refine it for the rest of a block.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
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
  kExplicit,  ///< A call of cancel(), or the end of the block or task that the context belonged to.
};

/// The cause as its metric label spells it, such as "client_gone".
const char* to_string(Cause cause) noexcept;

/// Thrown by a wait whose context has ended, and by every later one.
///
/// It is no std::exception, so that a routine catch cannot swallow it. While a fiber unwinds, its waits go on
/// for five seconds more, so that destructors can roll back; after that they throw there too.
class Cancelled {
 public:
  explicit Cancelled(Cause cause) noexcept : cause_(cause) {}

  Cause cause() const noexcept { return cause_; }
  const char* what() const noexcept { return to_string(cause_); }

 private:
  Cause cause_;
};

/// Throws what a wait would throw now, without waiting. For loops that compute.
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

/// A view of one context. It may be copied, kept and read on any thread.
class Context {
 public:
  /// The caller's context.
  static Context current() noexcept;

  Context(const Context& other) noexcept;
  Context& operator=(const Context& other) noexcept;
  ~Context();

  /// Why it ended, or nothing while it goes on.
  std::optional<Cause> cause() const noexcept;
  [[nodiscard]] bool cancelled() const noexcept { return cause().has_value(); }

  /// The earliest deadline of the request and the Timeouts around it.
  std::optional<TimePoint> deadline() const noexcept;

  /// The innermost ContextValue<T>, or null. It lives as long as this context.
  template <class T>
  const T* value() const noexcept {
    return static_cast<const T*>(find(&detail::kTypeKey<std::remove_cv_t<T>>));
  }

  /// A token for code that knows only the standard library. The stop is requested, and its callbacks run, on
  /// a fiber of their own just after the context ends; one that is registered after that runs in place. A
  /// callback may block its thread, but must not wait in weft: ~stop_callback knows it by its thread. It may
  /// not see the context's values, so capture what it needs.
  ///
  /// Outside any context the token never stops. Throws std::logic_error if there is no runtime for the fiber.
  std::stop_token stop_token() const;

 private:
  explicit Context(detail::Scope* scope) noexcept;
  const void* find(const void* key) const noexcept;

  detail::Scope* scope_;  // Null on a plain thread, outside any block that makes a context.
};

// The three below are local variables. One that ends out of order, or on another fiber, aborts.

/// Bounds every wait for the rest of the block, children's included. It cannot put off an outer deadline.
/// Fibers that `go` started in the block are cancelled at its end.
class Timeout : detail::ScopeGuard {
 public:
  [[nodiscard("name it, or it ends at once")]] explicit Timeout(Duration limit);
  [[nodiscard("name it, or it ends at once")]] explicit Timeout(TimePoint deadline) : ScopeGuard(deadline) {}
};

/// Hides the context's end, and its deadline, for the rest of the block: for clean-up that must wait, and for
/// steps that must not be parted. A Timeout inside it works as usual, and is the way to bound it.
/// Fibers that `go` started in the block are cancelled at its end.
class Shield : detail::ScopeGuard {
 public:
  [[nodiscard("name it, or it ends at once")]] Shield() : ScopeGuard(Shielded{}) {}
};

/// Adds a value to the context for the rest of the block. Its type is its key. Fibers started in the block,
/// detached ones too, keep it for as long as they live, and so does a Context. If one that was not joined is
/// the last, it destroys the value after the block, in the runtime's own context. A destructor that waits
/// needs a Shield.
template <class T>
class ContextValue : detail::ScopeGuard {
 public:
  [[nodiscard("name it, or it ends at once")]] explicit ContextValue(T value)
      : ScopeGuard(&detail::kTypeKey<std::remove_cv_t<T>>, std::make_shared<T>(std::move(value))) {}
};

}  // namespace weft

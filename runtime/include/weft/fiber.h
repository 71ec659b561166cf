// Starting fibers that nobody joins. To borrow locals or get a result, see task.h.
//
// On a plain thread these use the oldest Runtime alive, and throw std::logic_error if there is none. They do
// not wait, and start the fiber even if its context has ended.
#pragma once

#include <source_location>

#include <weft/detail/errno.h>
#include <weft/detail/function.h>

namespace weft {

namespace detail {

enum class Lifetime { kContext, kDetached, kDaemon };
void spawn(Lifetime lifetime, Closure closure, std::source_location where);

struct Daemon {
  explicit Daemon() = default;
};

}  // namespace detail

/// Runs `fn` on a new fiber, which is cancelled when the caller's context ends. It may outlive the caller's
/// locals, so it must own its captures. An exception that escapes it is logged.
template <class Fn>
void go(Fn fn, std::source_location where = std::source_location::current()) {
  detail::spawn(detail::Lifetime::kContext, detail::Closure::of(fn), where);
}
void go(auto, detail::Argument auto, auto...) = delete;  // Capture the arguments in a lambda.

/// Like `go`, but only the end of the runtime cancels it. It keeps the context's values. If it is alive a
/// second after the request that started it has ended, it is counted as an orphan.
template <class Fn>
void detach(Fn fn, std::source_location where = std::source_location::current()) {
  detail::spawn(detail::Lifetime::kDetached, detail::Closure::of(fn), where);
}
void detach(auto, detail::Argument auto, auto...) = delete;  // Capture the arguments in a lambda.

/// The tag of the overload below.
inline constexpr detail::Daemon daemon{};

/// Like `detach`, for a fiber that is meant to live on: it is never an orphan.
template <class Fn>
void detach(detail::Daemon, Fn fn, std::source_location where = std::source_location::current()) {
  detail::spawn(detail::Lifetime::kDaemon, detail::Closure::of(fn), where);
}

/// Waits until the other runnable fibers of this processor have had a turn.
void yield();

}  // namespace weft

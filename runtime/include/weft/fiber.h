// Starting fibers that nobody joins. To borrow locals or get a result, see task.h.
//
// On a plain thread, `go` and `detach` use the oldest live Runtime, and throw std::logic_error if there is
// none. They do not wait, and they start the fiber even if its context has already ended.
#pragma once

#include <source_location>
#include <utility>

#include <weft/detail/errno.h>
#include <weft/detail/function.h>
#include <weft/time.h>

namespace weft {

namespace detail {

enum class Lifetime { kContext, kDetached, kDaemon };
void spawn(Lifetime lifetime, Closure closure, std::source_location where);

void run_periodically(Ticker ticker, FunctionRef job, std::source_location where);

struct Daemon {
  explicit Daemon() = default;
};

}  // namespace detail

/// Runs `fn` on a new fiber, which is cancelled when the caller's context ends. The fiber may outlive the
/// caller's locals, so `fn` must capture by value. An exception that escapes `fn` is logged.
template <class Fn>
void go(Fn fn, std::source_location where = std::source_location::current()) {
  detail::spawn(detail::Lifetime::kContext, detail::Closure::of(fn), where);
}
void go(auto, detail::Argument auto, auto...) = delete;  // Capture the arguments in a lambda.

/// Like `go`, but the fiber is cancelled only when the runtime shuts down. The fiber keeps the context's
/// values. If it is still alive a second after its request has ended, it is reported as an orphan (a leaked
/// fiber).
template <class Fn>
void detach(Fn fn, std::source_location where = std::source_location::current()) {
  detail::spawn(detail::Lifetime::kDetached, detail::Closure::of(fn), where);
}
void detach(auto, detail::Argument auto, auto...) = delete;  // Capture the arguments in a lambda.

/// The tag of the overload below.
inline constexpr detail::Daemon daemon{};

/// Like `detach`, for a long-lived background fiber, which is never reported as an orphan.
template <class Fn>
void detach(detail::Daemon, Fn fn, std::source_location where = std::source_location::current()) {
  detail::spawn(detail::Lifetime::kDaemon, detail::Closure::of(fn), where);
}

/// Calls `fn` on a daemon once each period, from one period from now until the runtime shuts down. Runs never
/// overlap, and each has a context of its own. A run that throws or times out is logged and counted, and the
/// next one still comes. Throws std::invalid_argument unless the period is positive.
template <class Fn>
void every(Duration period, Fn fn, std::source_location where = std::source_location::current()) {
  auto loop = [ticker = Ticker{period}, job = std::move(fn), where]() mutable {
    detail::run_periodically(ticker, job, where);
  };
  detach(daemon, std::move(loop), where);
}

/// Like Go's runtime.Gosched: waits while the other runnable fibers of this processor run.
void yield();

}  // namespace weft

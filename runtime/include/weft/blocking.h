// For foreign code that blocks its thread, or that is tied to one.
#pragma once

#include <source_location>

#include <weft/detail/errno.h>
#include <weft/detail/function.h>

namespace weft {

namespace detail {
class Fiber;
void run_blocking(FunctionRef fn, std::source_location where);
}  // namespace detail

/// Runs `fn` on one of a bounded pool of threads, in the caller's context, and waits for its result or its
/// exception. Cancellation ends the wait only while the call is queued, so `fn` may borrow locals. To
/// interrupt the call itself, use Context::stop_token. On a plain thread it runs in place.
///
/// A blocking call is safe without this, but costs a worker thread each. This bounds how many run at once.
template <class Fn>
detail::ResultOf<Fn> blocking(Fn fn, std::source_location where = std::source_location::current()) {
  detail::Result<detail::ResultOf<Fn>> result;
  detail::run_blocking([&] { result.store(fn); }, where);
  return result.take();
}
void blocking(auto, detail::Argument auto, auto...) = delete;  // Capture the arguments in a lambda.

/// Keeps the calling fiber on its thread, and other fibers off it, for the rest of the block. Use it to wait
/// while holding a `std::` lock or a `thread_local`. The thread counts against `max_threads`. It nests.
class ThreadLock {
 public:
  [[nodiscard("name it, or it ends at once")]] ThreadLock() noexcept;
  ThreadLock(const ThreadLock&) = delete;
  ThreadLock& operator=(const ThreadLock&) = delete;
  ~ThreadLock();

 private:
  detail::Fiber* fiber_;  // Null if there was nothing to do.
};

}  // namespace weft

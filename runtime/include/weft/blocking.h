// For third-party code that blocks its thread, or that must stay on one thread.
#pragma once

#include <source_location>

#include <weft/detail/errno.h>
#include <weft/detail/function.h>

namespace weft {

namespace detail {
class Fiber;
void run_blocking(FunctionRef fn, std::source_location where);
}  // namespace detail

/// Runs `fn` on a bounded thread pool, in the caller's context, and waits for its result or exception.
/// Cancellation ends the wait only while the call is still queued, so `fn` may borrow locals. To interrupt a
/// running call, use Context::stop_token. On a plain thread, `fn` runs on the calling thread.
///
/// Blocking directly in a fiber is also safe, but each such call occupies a worker thread. `blocking` limits
/// how many calls run at once. Further calls wait as at a Pool, and in a request they throw Overloaded after
/// `max_queue_time`.
template <class Fn>
detail::ResultOf<Fn> blocking(Fn fn, std::source_location where = std::source_location::current()) {
  detail::Result<detail::ResultOf<Fn>> result;
  detail::run_blocking([&] { result.store(fn); }, where);
  return result.take();
}
void blocking(auto, detail::Argument auto, auto...) = delete;  // Capture the arguments in a lambda.

/// Like Go's runtime.LockOSThread: pins the calling fiber to its thread, and keeps other fibers off that
/// thread, for the rest of the block. weft does this by itself for `std::` locks and thread_locals, so use it
/// for other state of a thread, such as a lock inside a shared library. The thread counts against
/// `max_threads`. ThreadLocks may be nested.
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

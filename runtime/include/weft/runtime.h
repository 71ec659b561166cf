#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <source_location>
#include <utility>

#include <weft/sync.h>
#include <weft/task.h>

namespace weft {

namespace detail {
class RuntimeState;
}  // namespace detail

struct RuntimeOptions {
  /// How many fibers run at once. Zero follows the affinity mask and the CPU limit, as they change.
  int procs = 0;
  /// The CPU limit, for one that the process cannot see. By default it is the cgroup's.
  std::optional<double> cpu_limit{};
  /// Spend the CPU limit evenly, rather than be frozen by the kernel for the rest of each period.
  bool pacing = true;
  /// Take the processor from a fiber that computes for longer than its slice. This uses SIGURG.
  bool preemption = true;
  /// The most worker threads. Each preempted or blocked fiber keeps one.
  int max_threads = 10'000;
  /// The most calls of `blocking` that run at once.
  int blocking_threads = 64;
  /// The address space of each fiber's stack. Only pages that are touched use memory.
  std::size_t stack_size = std::size_t{256} * 1024;
};

/// A scheduler and its threads, for a program that has other things to do on its own. Several may coexist.
/// A child of fork() may only exec.
class Runtime {
 public:
  /// Throws std::invalid_argument for a bad option, and std::system_error if it cannot start.
  explicit Runtime(const RuntimeOptions& options = {});
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  /// Cancels every fiber and waits for them all. None of them may be the caller. From now on, a spawn from
  /// outside the runtime throws std::logic_error.
  ~Runtime();

  /// Runs `fn` on a new fiber of this runtime, in a context of its own. Any thread may call it, and the
  /// Task may outlive the runtime.
  template <class Fn>
  Task<detail::ResultOf<Fn>> async(Fn fn, std::source_location where = std::source_location::current()) {
    return {root(), fn, where};
  }

  /// Runs `fn` as `async` does, waits for it, and returns its result or rethrows its exception.
  template <class Fn>
  detail::ResultOf<Fn> run(Fn fn, std::source_location where = std::source_location::current()) {
    return async(std::move(fn), where).get(where);
  }

  /// How many fibers may run at once, now.
  int procs() const noexcept;

 private:
  friend class detail::RuntimeState;

  detail::Scope* root() const noexcept;

  std::unique_ptr<detail::RuntimeState> state_;
};

namespace detail {
void run(const RuntimeOptions& options, FunctionRef fn, std::source_location where);
}  // namespace detail

/// Starts a runtime, runs `fn` on its first fiber, then cancels and waits for the fibers that are left.
/// Returns the result of `fn` or rethrows its exception. If every fiber waits and nothing can wake one, it
/// cancels them and throws Deadlock, which names them all.
///
/// Throws what Runtime's constructor does, and std::logic_error on a fiber.
template <class Fn>
detail::ResultOf<Fn> run(const RuntimeOptions& options, Fn fn,
                         std::source_location where = std::source_location::current()) {
  detail::Result<detail::ResultOf<Fn>> result;
  detail::run(options, [&] { result.store(fn); }, where);
  return result.take();
}

template <class Fn>
detail::ResultOf<Fn> run(Fn fn, std::source_location where = std::source_location::current()) {
  return run(RuntimeOptions{}, std::move(fn), where);
}

}  // namespace weft

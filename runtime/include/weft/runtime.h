#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <source_location>
#include <string>
#include <utility>
#include <vector>

#include <weft/sync.h>
#include <weft/task.h>

namespace weft {

namespace detail {
class RuntimeState;

/// The largest value of RuntimeOptions::procs.
inline constexpr int kMaxProcessors = 1024;
inline constexpr std::size_t kDefaultStackSize = std::size_t{8} << 20;
}  // namespace detail

struct RuntimeOptions {
  /// How many fibers run at once, like GOMAXPROCS. Zero tracks the affinity mask and the CPU limit as they
  /// change.
  int procs = 0;
  /// The CPU limit in cores. By default weft reads it from the cgroup; set it if the process cannot see its
  /// limit.
  std::optional<double> cpu_limit{};
  /// Spreads CPU use over each quota period, so that the kernel does not throttle the process.
  bool pacing = true;
  /// Preempts a fiber that computes past its time slice. Preemption uses SIGURG.
  bool preemption = true;
  /// The maximum number of worker threads. Each preempted or blocked fiber occupies one.
  int max_threads = 10'000;
  /// The size of the thread pool for `blocking`.
  int blocking_threads = 64;
  /// The address space of each fiber's stack. Only pages that are touched use memory. Where address space is
  /// scarce, weft reduces this default and logs that.
  std::size_t stack_size = detail::kDefaultStackSize;
  /// The names of thread_locals in which no value has to outlast a wait, such as a random number generator.
  /// Using any other makes a fiber keep its thread while it waits.
  std::vector<std::string> shared_thread_locals{};
};

/// A scheduler and its threads, for a program that keeps control of its main thread. A process may have
/// several Runtimes. After fork(), the child process may only call exec.
class Runtime {
 public:
  /// Throws std::invalid_argument for a bad option, and std::system_error if it cannot start.
  explicit Runtime(const RuntimeOptions& options = {});
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  /// Cancels every fiber and waits for all to end, so it must not run on one of this runtime's fibers. Once
  /// destruction has begun, spawning from outside the runtime throws std::logic_error.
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

  /// The current number of processors: how many fibers may run at once.
  int procs() const noexcept;

 private:
  friend class detail::RuntimeState;

  detail::Scope* root() const noexcept;

  std::unique_ptr<detail::RuntimeState> state_;
};

namespace detail {
void run(const RuntimeOptions& options, FunctionRef fn, std::source_location where);
}  // namespace detail

/// Starts a runtime, runs `fn` on its first fiber, then cancels and joins the remaining fibers. Returns the
/// result of `fn` or rethrows its exception. If every fiber is waiting and nothing can wake any of them,
/// `run` cancels them and throws Deadlock, which lists them all.
///
/// Throws the same exceptions as Runtime's constructor, and std::logic_error if called on a fiber.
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

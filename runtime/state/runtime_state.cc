#include "runtime/state/runtime_state.h"

#include <pthread.h>

#include <atomic>
#include <cmath>
#include <stdexcept>

#include "runtime/base/fatal.h"
#include "runtime/base/sanitizer.h"
#include "runtime/context/request_scope.h"
#include "runtime/context/signals.h"
#include "runtime/log/control.h"
#include "runtime/sched/monitor.h"
#include "runtime/stack/layout.h"
#include "runtime/tracing/spans.h"

namespace weft::detail {

namespace {

constexpr int kResolverThreads = 64;
constexpr std::size_t kMinStack = std::size_t{16} * 1024;
constexpr std::size_t kMaxStack = std::size_t{1} << 30;

RuntimeOptions validated(RuntimeOptions options) {
  const auto require = [](bool holds, const char* sentence) {
    if (!holds) throw std::invalid_argument(sentence);
  };
  require(options.procs >= 0 && options.procs <= kMaxProcessors,
          "procs must be from 1 to 1024, or 0 for automatic");
  require(!options.cpu_limit || (std::isfinite(*options.cpu_limit) && *options.cpu_limit >= 0.001),
          "cpu_limit must be at least 0.001");
  require(options.max_threads >= 1, "max_threads must be at least 1");
  require(options.blocking_threads >= 1, "blocking_threads must be at least 1");
  require(options.stack_size >= kMinStack && options.stack_size <= kMaxStack,
          "stack_size must be from 16 KiB to 1 GiB");
  if (!WEFT_TSAN && is_linked_with_tsan()) {
    throw std::logic_error(
        "ThreadSanitizer needs weft to be built with it too: configure the program with "
        "-DWEFT_SANITIZE=thread");
  }
  if (options.stack_size != kDefaultStackSize) return options;
  options.stack_size = affordable_stack_size(kDefaultStackSize);
  if (static std::atomic<bool> is_logged;
      options.stack_size < kDefaultStackSize && !is_logged.exchange(true)) {
    log::warn(
        "address space is scarce, so fibers get smaller stacks than threads; --stack-size overrides that",
        {{"stack_size", options.stack_size}, {"address_space", address_space()}});
  }
  return options;
}

}  // namespace

RuntimeState::RuntimeState(const RuntimeOptions& options, decltype(Scheduler::place_of_wait) place_of_wait)
    : root_(new RootScope(validated(options), Scheduler::Mode::kThreads)),
      blocking_pool_(options.blocking_threads, "weft-blocking"),
      resolver_pool_(kResolverThreads, "weft-resolver") {
  scheduler().blocking_executor = &blocking_pool_;
  scheduler().resolver_executor = &resolver_pool_;
  scheduler().place_of_wait = place_of_wait;
  log::set_id_source([] {
    const TraceContext* trace = current_trace();
    return log::LineIds{current_request_id(), trace ? trace->span.trace_id.to_string() : ""};
  });
  install_signal_handlers();
  try {
    housekeeper_.emplace(*root_);
    monitor_thread_ = std::thread{[monitor = std::make_unique<Monitor>(scheduler())] {
      pthread_setname_np(pthread_self(), "weft-monitor");
      monitor->run();
    }};
    housekeeper_thread_ = std::thread{[this] {
      pthread_setname_np(pthread_self(), "weft-keeper");
      housekeeper_->run();
    }};
  } catch (...) {
    stop_threads();
    throw;
  }
  root_->register_as_default();
}

RuntimeState::~RuntimeState() {
  if (const Fiber* caller = Waiter::current().fiber(); caller && &caller->scheduler() == &scheduler()) {
    fatal("a Runtime was destroyed by one of its own fibers. Destroy it on the thread that made it.");
  }
  root_->deregister();
  root_->close_to_foreign_spawns();
  cancel_and_join(kNever);
  stop_threads();
}

bool RuntimeState::cancel_and_join(TimePoint deadline) noexcept {
  root_->end(Cause::kShutdown);
  Event& idle = scheduler().dispatcher().watch_idleness();
  while (scheduler().live_fibers() > 0) {
    if (!idle.wait(deadline) || now() >= deadline) return scheduler().live_fibers() == 0;
  }
  return true;
}

void RuntimeState::stop_threads() noexcept {
  scheduler().dispatcher().stop();
  if (monitor_thread_.joinable()) monitor_thread_.join();
  if (housekeeper_thread_.joinable()) housekeeper_thread_.join();
  housekeeper_.reset();
  blocking_pool_.stop();
  resolver_pool_.stop();
}

}  // namespace weft::detail

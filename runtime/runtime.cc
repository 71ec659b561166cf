
#include <exception>
#include <stdexcept>

#include <weft/runtime.h>

#include "runtime/base/fatal.h"
#include "runtime/context/wait.h"
#include "runtime/diag/deadlock.h"
#include "runtime/diag/symbols.h"
#include "runtime/state/runtime_state.h"

namespace weft {
namespace detail {

void run(const RuntimeOptions& options, FunctionRef fn, std::source_location where) {
  if (Waiter::current().fiber()) {
    throw std::logic_error(
        "weft::run starts a runtime of its own; on a fiber, call the function itself, or use weft::async");
  }
  Runtime runtime{options};
  RuntimeState& state = RuntimeState::of(runtime);
  DeadlockDetector detector{state};

  Event ended;
  // Kept here, because the Task would mistake a Cancelled from `fn` for the shutdown's.
  std::exception_ptr failure;
  const Task<void> main = runtime.async(
      [&] {
        try {
          fn();
        } catch (...) {
          failure = std::current_exception();
        }
        ended.set();
      },
      where);

  std::optional<std::string> report;
  while (!report && !ended.wait(detector.next_check())) report = detector.check();
  while (!state.cancel_and_join(detector.next_check())) {
    if (const auto stuck = detector.check()) fatal("cancelling did not end a " + *stuck);
  }
  if (report) throw Deadlock{*report};
  if (failure) std::rethrow_exception(failure);
}

}  // namespace detail

Runtime::Runtime(const RuntimeOptions& options)
    : state_(std::make_unique<detail::RuntimeState>(options, detail::place_of_wait)) {}

Runtime::~Runtime() = default;

int Runtime::procs() const noexcept { return state_->scheduler().procs(); }

detail::Scope* Runtime::root() const noexcept { return &state_->root(); }

}  // namespace weft

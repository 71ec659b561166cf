// The methods of Fiber that put it in its context, and take it out.
#include "runtime/base/fatal.h"
#include "runtime/base/section.h"
#include "runtime/context/request_scope.h"
#include "runtime/context/root_scope.h"
#include "runtime/sched/fiber.h"
#include "runtime/sched/scheduler.h"
#include "runtime/sched/worker.h"

namespace weft::detail {

void Fiber::start(Scope& home) noexcept {
  if (const Fiber* parent = Waiter::current().fiber()) parent_id_ = parent->id_;
  start_without_parent(home);
}

void Fiber::start_without_parent(Scope& home) noexcept {
  scheduler_ = home.scheduler();
  scope = &home;
  if (RequestScope* request = home.request(); request && request->job().workload) job = &request->job();
  simulated = scheduler_->is_simulated();

  const RuntimeSection section;
  id_ = scheduler_->admit_fiber();
  home.add_member(*this);
  scheduler_->ready(*this, Placement::kNext);
}

bool Fiber::is_on_reserve_stack() const noexcept { return stack->reserve; }

// A fiber that nobody joins may hold the last reference to a ContextValue. That value's destructor is user
// code and needs a context, so the fiber moves to the root scope to run it.
void Fiber::leave_home() noexcept {
  Scope& home = remove_from_scope();
  if (!home.has_values() || joined_in()) return home.release();
  scope = &RootScope::above(home);
  scope->add_member(*this);
  home.release();
  remove_from_scope().release();
}

Scope& Fiber::remove_from_scope() noexcept {
  end_task(*this);
  if (mutexes_held != 0) fatal("a fiber ended while it held a weft::Mutex. Lock it with std::scoped_lock.");
  if (job) {
    const RuntimeSection section;
    Worker& worker = *Worker::current();
    worker.ledger().end_helper();
    worker.end_turn();
  }
  Scope& home = *std::exchange(scope, nullptr);
  was_awaited = home.is_awaited.load(std::memory_order_relaxed);
  home.remove_member(*this);
  return home;
}

}  // namespace weft::detail

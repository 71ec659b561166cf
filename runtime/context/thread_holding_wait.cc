#include "runtime/context/thread_holding_wait.h"

#include <mutex>

#include "runtime/base/section.h"

namespace weft::detail {

namespace {

Lock holding_waits_lock;
List<ThreadHoldingWait> holding_waits;
std::uint64_t holding_waits_begun = 0;

}  // namespace

ThreadHoldingWait::ThreadHoldingWait(Fiber& fiber) noexcept : fiber_(fiber) {
  const std::scoped_lock guard{holding_waits_lock};
  holding_waits.push_back(*this);
  ++holding_waits_begun;
}

ThreadHoldingWait::~ThreadHoldingWait() {
  const std::scoped_lock guard{holding_waits_lock};
  holding_waits.remove(*this);
}

ThreadHoldingWait::Totals ThreadHoldingWait::totals(const Scheduler& scheduler) noexcept {
  const Critical critical{holding_waits_lock};
  Totals found{.waits = holding_waits_begun};
  for (ThreadHoldingWait* each = holding_waits.front(); each; each = List<ThreadHoldingWait>::next(*each)) {
    if (&each->fiber_.scheduler() == &scheduler && each->fiber_.is_asleep()) ++found.asleep;
  }
  return found;
}

}  // namespace weft::detail

#include <exception>

#include <weft/context.h>
#include <weft/fiber.h>

#include "runtime/base/section.h"
#include "runtime/context/spawn.h"
#include "runtime/context/wait.h"
#include "runtime/sched/scheduler.h"

namespace weft::detail {

void run_periodically(Ticker ticker, FunctionRef job, std::source_location where) {
  Waiter& self = Waiter::current();
  for (;;) {
    ticker.wait(where);
    try {
      const Timeout run{kNever};  // Its end cancels the fibers that the run has started.
      job();
    } catch (...) {
      throw_if_cancelled();
      log_failure("a periodic job failed", std::current_exception(), where);
      const RuntimeSection section;
      self.scope->scheduler()->count(Count::kFailedJobs);
    }
  }
}

}  // namespace weft::detail

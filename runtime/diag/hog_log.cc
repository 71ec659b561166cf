#include "runtime/diag/hog_log.h"

#include <weft/log.h>

#include "runtime/base/interval.h"
#include "runtime/diag/symbols.h"
#include "runtime/diag/thread_report.h"
#include "runtime/state/runtime_state.h"

namespace weft::detail {
namespace {

constexpr Duration kTooLong = 100ms;
constexpr Duration kHogLogInterval = 10s;

void log_hog(const ThreadReport& report, bool is_blocked) {
  const log::Field route{"route", report.account ? report.account->name() : ""};
  const log::Field fiber{"fiber", report.fiber_id};
  if (is_blocked) {
    log::warn("a handler blocks its thread; weft::blocking or a call of weft's own would cost less",
              {route, fiber, {"held_ms", report.held / 1ms}, {"system_call", report.system_call}});
  } else {
    log::warn("a handler computes for long without waiting",
              {route, fiber, {"cpu_ms", report.cpu_time / 1ms}, {"stack", name_functions(report.stack)}});
  }
}

}  // namespace

void log_hogs(RuntimeState& runtime) {
  static Interval computing_lines{kHogLogInterval};
  static Interval blocking_lines{kHogLogInterval};
  for (Worker* worker : runtime.workers()) {
    if (worker->ledger().meter().long_since() > now() - kTooLong) continue;
    const bool is_blocked =
        runtime.scheduler().dispatcher().state_of(worker->record()) == WorkerState::kBlocked;
    Interval& lines = is_blocked ? blocking_lines : computing_lines;
    // Asking the kernel about a thread costs some microseconds, and there may be thousands.
    if (!lines.is_due(now())) continue;
    const std::optional<ThreadReport> report = report_thread(runtime, *worker);
    const bool is_hog = report && (is_blocked ? !report->system_call.empty() : report->cpu_time >= kTooLong);
    if (is_hog && lines.try_claim(now())) log_hog(*report, is_blocked);
  }
}

}  // namespace weft::detail

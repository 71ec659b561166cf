#include "runtime/diag/deadlock.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "runtime/base/sanitizer.h"
#include "runtime/context/thread_holding_wait.h"
#include "runtime/diag/fiber_report.h"
#include "runtime/sched/scheduler.h"

namespace weft::detail {
namespace {

constexpr Duration kMaxInterval = 1s;

// The detector's caller, the monitor and the housekeeper, plus ThreadSanitizer's own thread.
constexpr int kHelperThreads = 3 + WEFT_TSAN;

bool is_quiescent(Scheduler& scheduler, const WorkerCounts& workers, int asleep) noexcept {
  const auto has_work = [](const Processor& each) { return each.runnable() > 0 || each.timers.size() > 0; };
  return workers.spare + asleep == workers.threads && scheduler.global_queue().empty() &&
         std::ranges::none_of(scheduler.processors(), has_work);
}

bool waits_for_outside(const FiberInfo& fiber) noexcept {
  return fiber.wait_kind == WaitKind::kNone || fiber.wait_kind == WaitKind::kRead ||
         fiber.wait_kind == WaitKind::kWrite || fiber.wait_kind == WaitKind::kBlockingCall;
}

/// The threads of the process, but for the log's. Zero if they cannot be listed.
int count_threads() {
  int count = 0;
  std::error_code error;
  for (std::filesystem::directory_iterator task{"/proc/self/task", error}, end; task != end;
       task.increment(error)) {
    std::string name;
    std::ifstream{task->path() / "comm"} >> name;
    if (name != "weft-log") ++count;
  }
  return count;
}

}  // namespace

std::optional<std::string> DeadlockDetector::check() {
  interval_ = std::min(2 * interval_, kMaxInterval);
  Scheduler& scheduler = runtime_.scheduler();
  const std::optional<std::uint64_t> before = std::exchange(steps_when_quiescent_, std::nullopt);
  const ThreadHoldingWait::Totals holding = ThreadHoldingWait::totals(scheduler);
  const std::uint64_t steps = scheduler.total(Count::kSwitches) + holding.waits;
  const WorkerCounts workers = scheduler.dispatcher().counts();
  if (!is_quiescent(scheduler, workers, holding.asleep)) return std::nullopt;

  const int ours = kHelperThreads + workers.threads + runtime_.blocking_pool().threads() +
                   runtime_.resolver_pool().threads();
  if (count_threads() != ours) return std::nullopt;
  const std::vector<FiberInfo> fibers = list_fibers(runtime_.root());
  if (fibers.empty() || std::ranges::any_of(fibers, waits_for_outside)) return std::nullopt;

  steps_when_quiescent_ = steps;
  if (before != steps) return std::nullopt;
  return "deadlock: every fiber waits, and nothing can wake one:" + describe(fibers);
}

}  // namespace weft::detail

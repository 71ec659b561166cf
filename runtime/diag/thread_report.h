// Reports on fibers that are on a thread, whose stacks a FiberWalk cannot read.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/account/call_stack.h"
#include "runtime/account/cpu_account.h"
#include "runtime/sched/dispatcher.h"

namespace weft::detail {

class RuntimeState;

struct ThreadReport {
  std::uint64_t fiber_id = 0;
  const CpuAccount* account = nullptr;
  WorkerState state = WorkerState::kActive;
  bool has_crashed = false;
  /// Both are zero for a run that has never lost its processor.
  Duration held{};
  Duration cpu_time{};
  /// What its own code is blocked in, as "read". Empty if it is not, or the kernel does not tell.
  std::string system_call;
  /// Where it is blocked, or else where it was last preempted.
  CallStack stack;
};

/// Returns nothing if the worker has no fiber, or switches to another during the call.
std::optional<ThreadReport> report_thread(RuntimeState& runtime, Worker& worker);
std::vector<ThreadReport> report_threads(RuntimeState& runtime);

/// Brings every CpuAccount up to date with the runs that are still going.
void settle_accounts(RuntimeState& runtime);

}  // namespace weft::detail

#pragma once

#include <cstddef>
#include <optional>

#include "runtime/sched/scheduler.h"

namespace weft::detail {

/// Sleeps for `length`, which can be cancelled, and returns the scheduler's events. Returns nothing if
/// another trace is being recorded.
std::optional<Trace> record_events(Scheduler& scheduler, Duration length, std::size_t max_events);

}  // namespace weft::detail

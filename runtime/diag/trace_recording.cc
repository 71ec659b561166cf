#include "runtime/diag/trace_recording.h"

#include <algorithm>

#include <weft/time.h>

namespace weft::detail {
namespace {

// A run is recorded when it ends, so these would be missing.
void add_unfinished_runs(Scheduler& scheduler, Trace& trace) {
  for (const Processor& processor : scheduler.processors()) {
    WorkerRecord* worker = processor.holder.load(std::memory_order_acquire);
    if (!worker || !processor.running.load(std::memory_order_relaxed)) continue;
    trace.events.push_back({.processor = static_cast<std::int16_t>(processor.id),
                            .begin = processor.clock.load(std::memory_order_relaxed),
                            .end = trace.end,
                            .fiber = worker->ledger.meter().fiber_id(),
                            .account = worker->ledger.meter().account()});
  }
}

// The start of a run that began before the trace is only the processor's last clock reading. So events are
// clamped to the trace, and to the end of the processor's previous span.
void clip(Trace& trace) {
  std::vector<TimePoint> free_since(trace.processors, trace.begin);
  for (TraceEvent& event : trace.events) {
    const bool occupies = event.kind == TraceEvent::Kind::kRun || event.kind == TraceEvent::Kind::kPause;
    event.begin = std::clamp(event.begin, occupies ? free_since[event.processor] : trace.begin, trace.end);
    event.end = std::clamp(event.end, event.begin, trace.end);
    if (occupies) free_since[event.processor] = event.end;
  }
}

}  // namespace

std::optional<Trace> record_events(Scheduler& scheduler, Duration length, std::size_t max_events) {
  Tracer& tracer = scheduler.tracer();
  if (tracer.is_on()) return std::nullopt;
  // Half of the events are runs, so each of those has room for a generated id, and most for a UUID.
  Trace trace{.events = std::vector<TraceEvent>(max_events),
              .request_ids = std::string(16 * max_events, '\0')};
  if (!tracer.try_start(trace)) return std::nullopt;
  try {
    sleep_for(length);
  } catch (...) {
    tracer.stop(trace);
    throw;
  }
  tracer.stop(trace);
  if (trace.dropped == 0) {
    add_unfinished_runs(scheduler, trace);
  } else if (!trace.events.empty()) {
    trace.end = std::max({trace.begin, trace.events.back().begin, trace.events.back().end});
  }
  trace.processors = static_cast<int>(scheduler.processors().size());
  clip(trace);
  return trace;
}

}  // namespace weft::detail

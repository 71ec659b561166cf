// GET /demo/cpu?ms=: a loop that never calls weft. It is preempted, but it cannot be cancelled.

#include <ctime>

#include <weft/time.h>

#include "handlers/parameters.h"
#include "handlers/report.h"
#include "handlers/routes.h"

namespace weft::handlers {

namespace {

/// A fiber changes threads only where it waits, so between waits its thread's clock is its own.
Duration thread_cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec};
}

/// Some tens of microseconds of xorshift, beside which reading the clock, a system call, is little.
std::uint32_t churn(std::uint32_t state) {
  for (int i = 0; i < 20'000; ++i) {
    state ^= state << 13;
    state ^= state >> 17;
    state ^= state << 5;
  }
  return state;
}

}  // namespace

void cpu(http::Request& request, http::Response& response) {
  const auto budget = duration_parameter(request, "ms");
  const TimePoint start = now();
  if (request.query("wait")) sleep_for(duration_parameter(request, "wait"));

  std::uint32_t state = 1;
  for (const Duration end = thread_cpu_time() + budget; thread_cpu_time() < end;) state = churn(state);

  report(response, {{"cpu_ms", budget.count()},
                    {"elapsed_ms", milliseconds_since(start)},
                    {"result", std::uint64_t{state}}});
}

}  // namespace weft::handlers

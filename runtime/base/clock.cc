#include "runtime/base/clock.h"

#include <algorithm>

#include "runtime/base/thread_local.h"

namespace weft {

WEFT_THREAD_LOCAL_ACCESSOR TimePoint now() noexcept {
  if (const TimePoint* time = detail::on_this_thread(&detail::weft_thread)->virtual_time) [[unlikely]] {
    return *time;
  }
  return std::chrono::steady_clock::now();
}

namespace detail {

TimePoint deadline_after(Duration duration) noexcept {
  return duration == Duration::max() ? kNever : later(now(), duration);
}

void use_virtual_time(const TimePoint* time) noexcept { weft_thread.virtual_time = time; }

Duration kernel_tick() noexcept {
  timespec resolution{};
  clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
  return std::clamp<Duration>(Duration{resolution.tv_nsec}, 1ms, 10ms);
}

Duration read_clock(clockid_t clock) noexcept {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds{time.tv_sec} + Duration{time.tv_nsec};
}

}  // namespace detail
}  // namespace weft

#include "runtime/account/cpu_meter.h"

#include <algorithm>

namespace weft::detail {

Duration CpuMeter::begin_long(TimePoint now, Duration used) noexcept {
  const Duration cpu_time = thread_.cpu_time();
  // `used` is wall time, which includes time that the thread spent descheduled. Cap it at the CPU time used
  // since the last reading.
  used = std::min(used, cpu_time >= last_reading_ ? cpu_time - last_reading_ : cpu_time);
  if (CpuAccount* payer = account()) payer->charge(0, used);
  began_at_ = cpu_time - used;
  paid_until_ = cpu_time;
  long_since_ = now;
  return used;
}

void CpuMeter::end_long() noexcept {
  settle();
  last_reading_ = paid_until_.exchange(kNotCounting);
  long_since_ = kNever;
  last_seen.store({});
  set_account(nullptr);
}

// The CPU clock only increases, so a successful exchange proves that the same run is still in progress.
Duration CpuMeter::settle() noexcept {
  Duration paid = paid_until_;
  if (paid == kNotCounting) return {};
  CpuAccount* const payer = account();
  const Duration began = began_at_;
  const Duration cpu_time = thread_.cpu_time();
  if (cpu_time > paid && paid_until_.compare_exchange_strong(paid, cpu_time) && payer)
    payer->charge(0, cpu_time - paid);
  return cpu_time - began;
}

}  // namespace weft::detail

#include "runtime/account/cpu_meter.h"

#include <algorithm>

namespace weft::detail {

// A run that loses its processor needs the time at several steps in a row. Over so short a span, the thread
// can be taken to have run.
Duration CpuMeter::cpu_time(TimePoint now) noexcept {
  constexpr Duration kShortSpan = 20us;
  if (read_at_ <= now - kShortSpan) {
    read_at_ = now;
    reading_ = thread_.cpu_time();
  }
  return reading_ + (now - read_at_);
}

Duration CpuMeter::begin_long(TimePoint now, Duration used) noexcept {
  const Duration cpu_time = this->cpu_time(now);
  // `used` is wall time, which includes time that the thread spent descheduled. Cap it at the CPU time used
  // since the last reading.
  used = std::min(used, cpu_time >= last_reading_ ? cpu_time - last_reading_ : cpu_time);
  if (CpuAccount* payer = account()) payer->charge(0, used);
  began_at_ = cpu_time - used;
  paid_until_ = cpu_time;
  long_since_ = now;
  return used;
}

void CpuMeter::end_long(TimePoint now) noexcept {
  settle(now);
  last_reading_ = paid_until_.exchange(kNotCounting);
  long_since_ = kNever;
  last_seen.store({});
  set_account(nullptr);
}

Duration CpuMeter::settle() noexcept {
  return settle_by([this] { return thread_.cpu_time(); });
}

Duration CpuMeter::settle(TimePoint now) noexcept {
  return settle_by([this, now] { return cpu_time(now); });
}

// A later run starts at a later CPU time, so a successful exchange shows that the same run is in progress.
template <class Read>
Duration CpuMeter::settle_by(Read read) noexcept {
  Duration paid = paid_until_;
  if (paid == kNotCounting) return {};
  CpuAccount* const payer = account();
  const Duration began = began_at_;
  const Duration cpu_time = std::max(read(), paid);
  if (cpu_time > paid && paid_until_.compare_exchange_strong(paid, cpu_time) && payer)
    payer->charge(0, cpu_time - paid);
  return cpu_time - began;
}

}  // namespace weft::detail

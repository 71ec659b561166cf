#include "runtime/account/call_clocks.h"

#include <pthread.h>

#include "runtime/base/section.h"

namespace weft::detail {

void CallClocks::start(Call& call) noexcept {
  pthread_getcpuclockid(pthread_self(), &call.clock);
  call.began = read_clock(call.clock);
  const Critical critical{lock_};
  calls_.push_back(call);
}

Duration CallClocks::stop(Call& call) noexcept {
  const Duration used = read_clock(call.clock) - call.began;
  const Critical critical{lock_};
  calls_.remove(call);
  finished_ += used;
  return used;
}

Duration CallClocks::total() noexcept {
  const Critical critical{lock_};
  Duration sum = finished_;
  for (const Call* call = calls_.front(); call; call = call->list_next)
    sum += read_clock(call->clock) - call->began;
  return sum;
}

}  // namespace weft::detail

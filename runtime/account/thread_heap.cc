#include "runtime/account/thread_heap.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "runtime/account/thread_probe.h"
#include "runtime/base/thread_local.h"

namespace weft::detail {
namespace {

// Every processor reads what a report writes.
constexpr Bytes kWorthReporting = 32 * kKiB;

}  // namespace

void ThreadHeap::attach(MemoryPressure& pressure) noexcept {
  pressure_ = &pressure;
  thread_ = pthread_self();
  counters_ = allocator::Counters::of_this_thread();
  allocator::take_peak();
  allocated_at_run_start_ = counters_.allocated();
  total_at_run_start_ = allocated_at_run_start_ + counters_.freed();
  net_at_run_start_ = net_reported_ = net_charged_ = net_at_peak_reset_ = highest_since_peak_reset_ =
      counters_.net();
  pressure.attach(*this);
  weft_thread.heap = this;
}

void ThreadHeap::detach() noexcept {
  weft_thread.heap = nullptr;
  set_unfilled(0);
  pressure_->detach(*this);
  if (const auto timer = std::exchange(timer_, std::nullopt)) timer_delete(*timer);
  is_watched = false;
}

void ThreadHeap::charge(Holding* holding, Bytes net, Bytes highest) noexcept {
  if (holding) holding->add(net - net_charged_, highest - net_charged_);
  net_charged_ = net;
  if (std::abs(net - net_reported_.load(kRelaxed)) >= kWorthReporting) pressure_->note(take_unreported());
}

void ThreadHeap::charge_so_far(Holding* holding) noexcept {
  if (is_charging_.exchange(true)) return;
  const Bytes net = counters_.net();
  charge(holding, net, net);
  is_charging_ = false;
}

// Asking for the peak costs as much as a few allocations, so it is done only if it can matter, or has gone
// stale.
[[gnu::noinline]] void ThreadHeap::charge_run(Holding* holding) noexcept {
  is_charging_.store(true, kRelaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  const Bytes allocated = counters_.allocated();
  const Bytes net = counters_.net();
  const Bytes gross = allocated - std::exchange(allocated_at_run_start_, allocated);
  Bytes highest = net;
  highest_since_peak_reset_ = std::max(highest_since_peak_reset_, net);
  if (std::max(gross, highest_since_peak_reset_ - net) >= allocator::kPeakGrain) {
    const Bytes peak = std::exchange(net_at_peak_reset_, net) + allocator::take_peak();
    highest = std::clamp(peak, net, net_at_run_start_.load(kRelaxed) + gross);
    highest_since_peak_reset_ = net;
  }
  charge(holding, net, highest);
  total_at_run_start_ = allocated + counters_.freed();
  net_at_run_start_.store(net, kRelaxed);
  set_unfilled(0);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  is_charging_.store(false, kRelaxed);
}

void ThreadHeap::signal_after(Duration delay, int value) noexcept {
  if (!timer_) timer_ = make_signal_timer(CLOCK_MONOTONIC, gettid(), value);
  slept_before_ = times_slept();
  const itimerspec once{.it_interval = {}, .it_value = to_timespec(delay)};
  is_watched = timer_ && timer_settime(*timer_, 0, &once, nullptr) == 0;
}

bool ThreadHeap::has_blocked() const noexcept { return times_slept() != slept_before_; }

bool ThreadHeap::has_computed() noexcept {
  clockid_t clock{};
  pthread_getcpuclockid(thread_, &clock);
  const Duration before = std::exchange(cpu_seen_, read_clock(clock));
  return before != Duration{} && cpu_seen_ > before;
}

}  // namespace weft::detail

// What a worker does when it has to give up its processor and keep its fiber. Most of this also runs in the
// signal handler, with the fiber stopped at an arbitrary instruction.
#include "runtime/sched/worker.h"

namespace weft::detail {

[[gnu::noinline]] void Worker::on_interrupt() noexcept {
  const bool in_runtime = depth_.load(std::memory_order_relaxed) > 0;
  interrupted_.store(in_runtime, std::memory_order_relaxed);
  if (in_runtime) return;

  const KeepErrno keep;
  // The thread may be inside the C library, so it must be possible to let it go on without a processor.
  depth_.store(1, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  Processor* const held = processor_;
  std::uint64_t expected = lease_ | Processor::kInUserCode;
  Dispatcher& dispatcher = scheduler_.dispatcher();
  if (!held->lease.compare_exchange_strong(expected, lease_, std::memory_order_acquire)) {
    if (dispatcher.is_hog(*this)) join_background();
    dispatcher.park_until_granted(*this, Dispatcher::Parked::kInSignal);
  } else if (must_stop()) {
    join_background();
    dispatcher.yield_processor(*this, Dispatcher::Parked::kInSignal);
  }

  if (processor_) {
    processor_->lease.store(lease_ | Processor::kInUserCode, std::memory_order_release);
  } else {
    processor_ = held;  // The lease is stale, so the next signal or runtime call parks the worker again.
  }
  std::atomic_signal_fence(std::memory_order_seq_cst);
  depth_.store(0, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (interrupted_.load(std::memory_order_relaxed)) thread_.interrupt();
}

[[gnu::noinline]] void Worker::regain_processor() noexcept {
  const KeepErrno keep;
  if (scheduler_.dispatcher().is_hog(*this)) join_background();
  scheduler_.dispatcher().park_until_granted(*this, Dispatcher::Parked::kInRuntime);
}

void Worker::yield_processor() noexcept {
  const KeepErrno keep;
  if (background_) leave_background();
  scheduler_.dispatcher().yield_processor(*this, Dispatcher::Parked::kInRuntime);
}

void Worker::end_turn_early() noexcept {
  preempt_lease_.store(lease_ | Processor::kInUserCode, std::memory_order_relaxed);
  interrupted_.store(true, std::memory_order_relaxed);
}

bool Worker::park_with_thread(TimePoint deadline, bool stay_background, bool must) noexcept {
  const KeepErrno keep;
  if (background_ && !stay_background) leave_background();
  Dispatcher& dispatcher = scheduler_.dispatcher();
  if (must) {
    dispatcher.block(*this);
  } else if (!dispatcher.block_unless_last(*this)) {
    return false;
  }
  fiber_->block_thread(deadline);
  dispatcher.park_until_granted(*this, Dispatcher::Parked::kInRuntime);
  return true;
}

// Without preemption nothing would end the turn, so the request runs as fresh work.
void Worker::begin_turn(bool is_guaranteed) noexcept {
  if (!scheduler_.options().preemption || background_) return;
  if (!meter_.is_long()) begin_long_run(*processor_, false);
  join_background();
  scheduler_.dispatcher().begin_turn(
      *this, is_guaranteed ? ProcessorGrant::kGuaranteed : ProcessorGrant::kBackground);
}

void Worker::wait_for_turn() noexcept {
  if (!scheduler_.options().preemption || background_) return;
  const KeepErrno keep;
  join_background();
  scheduler_.dispatcher().yield_processor(*this, Dispatcher::Parked::kInRuntime);
}

// The monitor cannot be relied on for this: it is the first to be throttled when the quota runs low.
void Worker::watch_quota(TimePoint now) noexcept {
  if (const TimePoint last_chance = scheduler_.pacer().last_chance_to_stop(); last_chance != kNever)
    thread_.interrupt_after(last_chance - now);
}

bool Worker::must_stop() noexcept {
  if (is_slice_over()) return true;
  if (!background_) return false;
  const TimePoint time = now();
  if (scheduler_.pacer().holds_background(time)) return true;
  watch_quota(time);
  return false;
}

void Worker::join_background() noexcept {
  background_ = true;
  fiber_->background_worker.store(this);  // Sequentially consistent, against Dispatcher::boost().
}

[[gnu::noinline]] void Worker::leave_background() noexcept {
  background_ = false;
  fiber_->background_worker.store(nullptr, std::memory_order_relaxed);
  scheduler_.dispatcher().end_background_turn(*processor_);
}

}  // namespace weft::detail

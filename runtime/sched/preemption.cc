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
  Processor* const held = record_.processor;
  std::uint64_t expected = record_.lease | Processor::kInUserCode;
  Dispatcher& dispatcher = scheduler_.dispatcher();
  if (!held->lease.compare_exchange_strong(expected, record_.lease, std::memory_order_acquire)) {
    come_back(Dispatcher::Parked::kInSignal);
  } else if (must_stop()) {
    join_background();
    dispatcher.yield_processor(record_, Dispatcher::Parked::kInSignal);
  }

  if (record_.processor) {
    record_.processor->lease.store(record_.lease | Processor::kInUserCode, std::memory_order_release);
  } else {
    record_.processor =
        held;  // The lease is stale, so the next signal or runtime call parks the worker again.
  }
  std::atomic_signal_fence(std::memory_order_seq_cst);
  depth_.store(0, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (interrupted_.load(std::memory_order_relaxed)) record_.thread.interrupt();
}

[[gnu::noinline]] void Worker::regain_processor() noexcept {
  const KeepErrno keep;
  come_back(Dispatcher::Parked::kInRuntime);
}

void Worker::come_back(Dispatcher::Parked how) noexcept {
  // The monitor could not have used a shorter absence.
  constexpr Duration kShortestBlock = 50us;
  const bool is_hog = scheduler_.dispatcher().is_hog(record_);
  if (Workload* workload = std::exchange(expected_to_block_, nullptr);
      workload && (is_hog || now() - handed_off_at_ < kShortestBlock))
    workload->blocking_score.fetch_sub(Workload::kBlocksUsually / 2, std::memory_order_relaxed);
  if (is_hog) join_background();
  scheduler_.dispatcher().park_until_granted(record_, how);
}

// The worker revokes its own lease, as the monitor would. It stays in the runtime meanwhile, so that the
// signal does not park it with the dispatcher's lock.
[[gnu::noinline]] void Worker::hand_off_in_advance(Workload& workload) noexcept {
  const KeepErrno keep;
  enter_runtime();
  if (record_.is_background) return leave_runtime();
  expected_to_block_ = &workload;
  const std::uint64_t lease = record_.lease | Processor::kInUserCode;
  record_.processor->lease.store(lease, std::memory_order_release);
  scheduler_.dispatcher().take_away(*record_.processor, lease, {Dispatcher::Loss::kBlocked});
  handed_off_at_ = now();
  std::atomic_signal_fence(std::memory_order_seq_cst);
  depth_.store(0, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (interrupted_.load(std::memory_order_relaxed)) on_interrupt();
}

void Worker::yield_processor() noexcept {
  const KeepErrno keep;
  if (record_.is_background) leave_background();
  scheduler_.dispatcher().yield_processor(record_, Dispatcher::Parked::kInRuntime);
}

void Worker::end_turn_early() noexcept {
  record_.preempt_lease.store(record_.lease | Processor::kInUserCode, std::memory_order_relaxed);
  interrupted_.store(true, std::memory_order_relaxed);
}

bool Worker::park_with_thread(TimePoint deadline, bool stay_background, bool must) noexcept {
  const KeepErrno keep;
  if (record_.is_background && !stay_background) leave_background();
  Dispatcher& dispatcher = scheduler_.dispatcher();
  if (must) {
    dispatcher.block(record_);
  } else if (!dispatcher.block_unless_last(record_)) {
    return false;
  }
  record_.fiber->block_thread(deadline);
  dispatcher.park_until_granted(record_, Dispatcher::Parked::kInRuntime);
  return true;
}

// Without preemption nothing would end the turn, so the job runs as fresh work.
void Worker::begin_turn(bool is_guaranteed) noexcept {
  if (!scheduler_.options().preemption || record_.is_background) return;
  ledger().begin_long_run();
  join_background();
  scheduler_.dispatcher().begin_turn(
      record_, is_guaranteed ? ProcessorGrant::kGuaranteed : ProcessorGrant::kBackground);
}

void Worker::wait_for_turn() noexcept {
  if (!scheduler_.options().preemption || record_.is_background) return;
  const KeepErrno keep;
  join_background();
  scheduler_.dispatcher().yield_processor(record_, Dispatcher::Parked::kInRuntime);
}

bool Worker::must_stop() noexcept {
  if (is_slice_over()) return true;
  if (!record_.is_background) return false;
  const TimePoint time = now();
  if (scheduler_.pacer().holds_background(time)) return true;
  scheduler_.dispatcher().watch_quota(record_, time);
  return false;
}

void Worker::join_background() noexcept {
  record_.is_background = true;
  record_.fiber->background_worker.store(&record_);  // Sequentially consistent, against Dispatcher::boost().
}

[[gnu::noinline]] void Worker::leave_background() noexcept {
  record_.is_background = false;
  record_.fiber->background_worker.store(nullptr, std::memory_order_relaxed);
  scheduler_.dispatcher().end_background_turn(*record_.processor);
}

void Worker::note_position(const void* context) noexcept {
  if (is_in_user_code())
    ledger().meter().last_seen.store(CallStack::interrupted(context, fiber()->stack->memory));
}

void Worker::halt_at(const void* context) noexcept {
  CpuMeter& meter = ledger().meter();
  if (meter.has_crashed.exchange(true)) return;
  depth_.fetch_add(1, std::memory_order_relaxed);
  meter.last_seen.store(CallStack::crashed(context, fiber()->stack->memory));
}

}  // namespace weft::detail

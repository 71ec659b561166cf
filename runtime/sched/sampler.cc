#include "runtime/sched/sampler.h"

#include <unistd.h>

#include <array>
#include <atomic>

#include "runtime/sched/worker.h"

namespace weft::detail {
namespace {

///   kFree -> kWriting -> kFull   by the signal handler that claims it
///   kFull -> kFree               by the collector
struct SampleSlot {
  enum State : std::uint8_t { kFree, kWriting, kFull };

  std::atomic<State> state{kFree};
  CpuSample sample{.periods = 0};  // All zero, so that the slots take no memory until a profile uses them.
};

// Static, because a signal may arrive after its profile has ended.
constinit std::array<SampleSlot, 512> sample_slots;
constinit std::atomic<std::size_t> samples_taken{0};

CpuSample sample_this_thread(const void* context) noexcept {
  Worker* worker = Worker::current();
  const Fiber* fiber = worker ? worker->fiber() : nullptr;
  const Stack* stack = fiber ? fiber->stack : nullptr;
  if (!stack) return {.stack = CallStack::interrupted(context, {})};
  const Job* job = worker->is_in_user_code() ? fiber->job : nullptr;
  return {.stack = CallStack::interrupted(context, stack->memory),
          .account = worker->ledger().meter().account(),
          .tenant = job ? job->tenant() : nullptr,
          .is_on_fiber = true};
}

}  // namespace

void take_cpu_sample(const siginfo_t& info, const void* context) noexcept {
  SampleSlot& slot =
      sample_slots[samples_taken.fetch_add(1, std::memory_order_relaxed) % sample_slots.size()];
  auto expected = SampleSlot::kFree;
  if (!slot.state.compare_exchange_strong(expected, SampleSlot::kWriting)) return;
  slot.sample = sample_this_thread(context);
  slot.sample.thread = gettid();
  slot.sample.periods += info.si_overrun;
  slot.state = SampleSlot::kFull;
}

void collect_cpu_samples(const std::function<void(const CpuSample&)>& visit) {
  for (SampleSlot& slot : sample_slots) {
    if (slot.state != SampleSlot::kFull) continue;
    const CpuSample sample = slot.sample;
    slot.state = SampleSlot::kFree;
    visit(sample);
  }
}

}  // namespace weft::detail

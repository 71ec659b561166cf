#include "runtime/state/housekeeper.h"

#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>
#include <memory>
#include <system_error>
#include <utility>

#include <weft/log.h>

#include "runtime/context/signals.h"

namespace weft::detail {
namespace {

constexpr Duration kRound = 1s;
constexpr Duration kThreadRetry = 20ms;
// The runtime needs a few threads to make any progress, and so to free memory.
constexpr int kThreadsAlwaysAllowed = 8;

// Fewer cannot have made stacks deep enough to matter.
constexpr long kFaultsPerEpoch = 256;

}  // namespace

Housekeeper::Housekeeper(RootScope& root)
    : scheduler_(*root.scheduler()), memory_warden_(root, scheduler_.dispatcher().housekeeper_event()) {
  follow_limits();
  if (scheduler_.dispatcher().take_thread_request()) start_worker();
}

Housekeeper::~Housekeeper() {
  for (WorkerThread& slot : taken_) slot.thread.join();
}

Sizing Housekeeper::sizing() const {
  const std::scoped_lock guard{mutex_};
  return sizing_;
}

std::vector<Worker*> Housekeeper::workers() const {
  const std::scoped_lock guard{mutex_};
  return workers_;
}

void Housekeeper::run() noexcept {
  Dispatcher& dispatcher = scheduler_.dispatcher();
  for (TimePoint next_round = now() + kRound; !dispatcher.is_stopping();) {
    const bool filled = start_requested_threads();
    find_period_start();
    if (now() >= next_round) {
      next_round = now() + kRound;
      try {
        follow_limits();
        join_ended_threads();
        give_memory_back();
      } catch (const std::bad_alloc&) {
        // The next round does the same again.
      }
    }
    const TimePoint next_check = memory_warden_.check();
    // One slab at a time, so that a request for a thread does not wait while many slabs are trimmed.
    if (scheduler_.stacks().trim_one()) continue;
    dispatcher.housekeeper_event().wait(
        std::min({filled ? next_round : now() + kThreadRetry, period_probe_.next_look(), next_check}));
  }
}

void Housekeeper::find_period_start() noexcept try {
  if (const std::optional<TimePoint> start = period_probe_.look())
    scheduler_.pacer().set_period_start(*start);
} catch (const std::bad_alloc&) {
  // It looks again in a moment.
}

void Housekeeper::start_worker() {
  MemoryPressure& memory = scheduler_.memory();
  if (std::ssize(taken_) >= 2 * scheduler_.procs() + kThreadsAlwaysAllowed &&
      memory.headroom() < memory.margin())
    throw std::system_error(ENOMEM, std::generic_category(), "the memory limit is nearly reached");
  memory.note(kThreadBytes);
  if (free_.empty()) {
    Worker& made = free_.emplace_back(scheduler_).worker;
    const std::scoped_lock guard{mutex_};
    workers_.push_back(&made);
  }
  WorkerThread& slot = free_.front();
  slot.thread = std::thread{[&slot, signal_stack = std::make_unique<SignalStack>()] {
    const SignalStack::Use use_signal_stack{*signal_stack};
    pthread_setname_np(pthread_self(), "weft-worker");
    slot.worker.run();
    slot.ended = true;
  }};
  taken_.splice(taken_.end(), free_, free_.begin());
}

bool Housekeeper::start_requested_threads() noexcept {
  try {
    while (scheduler_.dispatcher().take_thread_request()) {
      start_worker();
      if (scheduler_.memory().is_stale()) memory_warden_.check();
    }
    return true;
  } catch (const std::exception& error) {
    scheduler_.dispatcher().thread_failed();
    static log::RateLimiter limiter{10s};
    if (limiter.admit())
      log::warn("cannot start a worker thread, so work waits for one", {{"error", error.what()}});
    return false;
  }
}

void Housekeeper::join_ended_threads() {
  for (auto next = taken_.begin(); next != taken_.end();) {
    const auto slot = next++;
    if (!slot->ended.exchange(false)) continue;
    slot->thread.join();
    free_.splice(free_.end(), taken_, slot);
  }
}

void Housekeeper::follow_limits() {
  scheduler_.memory().follow_limits();
  const RuntimeOptions& options = scheduler_.options();
  Sizing sizing{.cpus = cgroup::affinity_cpus(),
                .cgroup_limit = cgroup::refresh_cpu_limit(sizing_.cgroup_limit)};
  if (sizing.cgroup_limit) sizing.cpu_limit = sizing.cgroup_limit->cpus;
  if (options.cpu_limit) sizing.cpu_limit = options.cpu_limit;
  sizing.procs = std::min(
      options.procs > 0 ? options.procs : cgroup::procs_for(sizing.cpus, sizing.cpu_limit), kMaxProcessors);

  // A limit that the affinity mask cannot reach never throttles.
  const bool paced = options.pacing && sizing.cpu_limit && *sizing.cpu_limit < sizing.cpus;
  Pacer::Limit limit{.cpus = paced ? *sizing.cpu_limit : 0};
  if (paced && sizing.cgroup_limit) {
    limit.period = sizing.cgroup_limit->period;
    limit.burst = cgroup::read_burst(*sizing.cgroup_limit);
    const std::uint64_t total = cgroup::read_throttling(*sizing.cgroup_limit).throttled_periods;
    const std::uint64_t before = std::exchange(throttled_periods_, total).value_or(total);
    scheduler_.pacer().note_throttled(total - std::min(before, total));
  }
  scheduler_.pacer().set_limit(limit);
  period_probe_.follow(paced ? sizing.cgroup_limit : std::nullopt);
  scheduler_.dispatcher().set_threads_left(cgroup::find_pids_left(pids_, cgroup::read_file));
  if (const int before = scheduler_.procs(); before == 0 || sizing.procs != sizing_.procs) {
    scheduler_.resize(sizing.procs);
    if (before != 0) log::info("resized the scheduler", {{"procs", sizing.procs}, {"was", before}});
  }

  const std::scoped_lock guard{mutex_};
  sizing_ = std::move(sizing);
}

void Housekeeper::give_memory_back() {
  scheduler_.stacks().age();
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  if (usage.ru_minflt - page_faults_ >= kFaultsPerEpoch) {
    page_faults_ = usage.ru_minflt;
    scheduler_.stacks().begin_epoch();
    scheduler_.dispatcher().flush_idle_stacks();
  }
  allocator::decay();
}

}  // namespace weft::detail

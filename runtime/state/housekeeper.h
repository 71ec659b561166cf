#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "runtime/cgroup/pids.h"
#include "runtime/sched/worker.h"
#include "runtime/state/memory_warden.h"
#include "runtime/state/period_probe.h"
#include "runtime/state/sizing.h"

namespace weft::detail {

/// The thread for what the runtime needs but may not do, since it allocates or blocks: making workers,
/// following the CPU limit, and watching memory. Nothing in the runtime ever waits for it.
class Housekeeper {
 public:
  /// Sizes the scheduler and starts its first worker. Throws std::system_error if it cannot.
  explicit Housekeeper(RootScope& root);
  /// Joins the workers. The dispatcher must have been stopped, and run() must have returned.
  ~Housekeeper();

  /// Returns once the dispatcher is stopped.
  void run() noexcept;

  Sizing sizing() const;
  const MemoryWarden& memory_warden() const noexcept { return memory_warden_; }
  /// Every worker ever created. They live as long as the Housekeeper.
  std::vector<Worker*> workers() const;

 private:
  struct WorkerThread {
    explicit WorkerThread(Scheduler& scheduler) noexcept : worker(scheduler) {}

    Worker worker;
    std::thread thread;
    std::atomic<bool> ended{false};
  };

  void start_worker();
  bool start_requested_threads() noexcept;
  void join_ended_threads();
  void follow_limits();
  void find_period_start() noexcept;
  void give_memory_back();

  Scheduler& scheduler_;
  const cgroup::Hierarchy pids_ = cgroup::find_hierarchy("pids", cgroup::read_file);
  PeriodProbe period_probe_;
  MemoryWarden memory_warden_;
  std::optional<std::uint64_t> throttled_periods_;
  // The monitor may still read a worker whose thread has ended, so these are reused and never freed.
  std::list<WorkerThread> taken_;
  std::list<WorkerThread> free_;
  long page_faults_ = 0;

  mutable Mutex mutex_;
  Sizing sizing_;
  std::vector<Worker*> workers_;
};

}  // namespace weft::detail

#pragma once

#include <optional>
#include <thread>

#include <weft/runtime.h>

#include "runtime/context/root_scope.h"
#include "runtime/state/debugger_map.h"
#include "runtime/state/housekeeper.h"
#include "runtime/sync/blocking_pool.h"

namespace weft::detail {

/// What a Runtime owns: the root scope with its scheduler, the helper threads and the blocking pools.
class RuntimeState {
 public:
  RuntimeState(const RuntimeOptions& options, decltype(Scheduler::place_of_wait) place_of_wait);
  RuntimeState(const RuntimeState&) = delete;
  RuntimeState& operator=(const RuntimeState&) = delete;
  ~RuntimeState();

  static RuntimeState& of(Runtime& runtime) noexcept { return *runtime.state_; }

  RootScope& root() const noexcept { return *root_; }
  Scheduler& scheduler() const noexcept { return *root_->scheduler(); }
  BlockingPool& blocking_pool() noexcept { return blocking_pool_; }
  BlockingPool& resolver_pool() noexcept { return resolver_pool_; }
  Sizing sizing() const { return housekeeper_->sizing(); }
  bool needs_restart() const noexcept { return housekeeper_->memory_warden().needs_restart(); }
  std::vector<Worker*> workers() const { return housekeeper_->workers(); }

  /// Cancels every fiber and blocks the thread until they have ended. False at the deadline.
  bool cancel_and_join(TimePoint deadline) noexcept;

 private:
  void stop_threads() noexcept;

  Owned<RootScope> root_;
  DebuggerEntry debugger_entry_{*root_};
  BlockingPool blocking_pool_;
  BlockingPool resolver_pool_;  // Separate, so that users' blocking calls cannot starve name lookups.
  std::optional<Housekeeper> housekeeper_;
  std::thread housekeeper_thread_;
  std::thread monitor_thread_;
};

}  // namespace weft::detail

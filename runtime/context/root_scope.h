#pragma once

#include <atomic>
#include <cstdint>

#include <weft/runtime.h>

#include "runtime/context/scope.h"
#include "runtime/sched/scheduler.h"

namespace weft::detail {

/// The top of a runtime's contexts. It owns the scheduler, so that a Context may outlive its Runtime.
class RootScope final : public Scope {
 public:
  RootScope(const RuntimeOptions& options, Scheduler::Mode mode);

  static RootScope& above(Scope& scope) noexcept;

  /// Plain threads spawn fibers and wait for sockets on the oldest runtime that is registered.
  void register_as_default() noexcept;
  void deregister() noexcept;

  /// Held by a thread outside the runtime while it starts a fiber there. The runtime stops once it has no
  /// fibers, so it must first know that no such spawn is in progress.
  class ForeignSpawnGuard {
   public:
    explicit ForeignSpawnGuard(RootScope& root) noexcept;
    ForeignSpawnGuard(const ForeignSpawnGuard&) = delete;
    ForeignSpawnGuard& operator=(const ForeignSpawnGuard&) = delete;
    ~ForeignSpawnGuard();

    /// Admits the calling thread even after close_to_foreign_spawns(). For a thread of a blocking pool: it
    /// works
    /// for a fiber, and that fiber keeps the runtime from stopping.
    static void exempt_this_thread(const Scheduler& scheduler) noexcept;

    bool is_admitted() const noexcept { return root_ != nullptr; }

   private:
    RootScope* root_ = nullptr;
  };

  /// Refuses further spawns from outside, and blocks the thread until those in progress have finished.
  void close_to_foreign_spawns() noexcept;

 private:
  friend class CurrentScope;

  static constexpr std::uint32_t kClosed = std::uint32_t{1} << 31;

  ~RootScope() override = default;

  Scheduler owned_scheduler_;
  RootScope* next_registered_ = nullptr;
  std::atomic<std::uint32_t> foreign_spawns_{0};  // The number of guards, plus kClosed.
};

/// The parent for a waiter's new scopes: its current scope or, for a plain thread that has none, the root of
/// the oldest runtime. Null if there is neither.
class CurrentScope {
 public:
  explicit CurrentScope(Waiter& self) noexcept : scope_(self.scope) {
    if (!scope_) [[unlikely]] {
      borrow_root();
    }
  }

  Scope* get() const noexcept { return scope_; }
  Scheduler* scheduler() const noexcept { return scope_ ? scope_->scheduler() : nullptr; }

 private:
  void borrow_root() noexcept;

  Scope* scope_;
  Owned<> root_;
};

}  // namespace weft::detail

#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <source_location>
#include <utility>

#include "runtime/account/ledger.h"
#include "runtime/sched/waiter.h"

namespace weft::detail {

class Scheduler;
struct Stack;
struct WorkerRecord;

/// A task with an identity. It has a stack only from when it starts to run until it exits or hibernates.
///
/// The methods that put it in a context are defined there, in context/fiber_home.cc.
class Fiber : public Waiter, public Payer {
 public:
  enum class Then {
    kExit,       ///< The runtime deletes it, later and on any thread.
    kHibernate,  ///< It gives back its stack. The next notification calls run() again.
  };

  virtual ~Fiber() = default;

  /// Its work, as user code. Before it returns kExit it calls leave_home().
  virtual Then run() noexcept = 0;

  /// The group that waits for it, if any.
  virtual const Scope* joined_in() const noexcept { return nullptr; }

  /// Whether a fiber is joining its home. It is runtime code, for a fiber that has not begun to run.
  virtual bool is_awaited() const noexcept { return false; }

  /// For the dump: the route that a hibernating fiber serves, or null. It is runtime code.
  virtual const char* hibernates_for() const noexcept { return nullptr; }

  /// Adds the fiber to `home`, which becomes its context, and makes it runnable. The fiber may have exited by
  /// the time that this returns.
  void start(Scope& home) noexcept;
  /// The same, but it records no parent, so any runtime code may call it.
  void start_without_parent(Scope& home) noexcept;

  Scheduler& scheduler() const noexcept { return *scheduler_; }
  std::uint64_t id() const noexcept { return id_; }
  std::uint64_t parent_id() const noexcept { return parent_id_; }
  std::source_location spawn_site() const noexcept { return spawn_site_; }

  /// Whether no stack could be allocated, so that run() is on a reserve stack. It must then fail its work
  /// quickly.
  bool is_on_reserve_stack() const noexcept;

  /// A daemon is meant to live on, so it counts as neither an orphan nor a leak. Set before start().
  bool daemon = false;
  /// A fresh fiber waits for a Mutex that this one holds.
  std::atomic<bool> boosted{false};

  // Only the thread that has the right to run the fiber next may touch these.
  bool hibernating = false;
  std::uint8_t ties = 0;            // To its thread: a set of Tie.
  bool timer_polls_socket = false;  // An Actor's. It is here because this is padding.
  bool was_awaited = false;         // Its parent was joining it when it ended.
  Fiber* next_runnable = nullptr;
  Stack* stack = nullptr;
  TimePoint parked_at{};
  TimePoint ready_since = kLongAgo;  // Set for the sample that measures scheduling latency.

  /// The worker that it keeps while it is in the background.
  std::atomic<WorkerRecord*> background_worker{nullptr};

 protected:
  explicit Fiber(std::source_location spawn_site) noexcept : Waiter(true), spawn_site_(spawn_site) {}

  /// Destroys the fiber's FiberLocals and leaves its scope. The fiber must not wait afterwards.
  void leave_home() noexcept;

 private:
  friend struct DebuggerMap;

  /// The caller then holds the fiber's reference on the scope.
  Scope& remove_from_scope() noexcept;

  Scheduler* scheduler_ = nullptr;
  std::uint64_t id_ = 0;
  std::uint64_t parent_id_ = 0;
  std::source_location spawn_site_;
};

/// Runnable fibers in order, linked through themselves.
class FiberQueue {
 public:
  bool empty() const noexcept { return size_ == 0; }
  std::size_t size() const noexcept { return size_; }

  void push(Fiber& fiber) noexcept {
    (empty() ? front_ : back_->next_runnable) = &fiber;
    back_ = &fiber;
    ++size_;
  }

  /// Leaves `other` empty.
  void append(FiberQueue& other) noexcept {
    if (other.empty()) return;
    (empty() ? front_ : back_->next_runnable) = other.front_;
    back_ = other.back_;
    size_ += std::exchange(other.size_, 0);
  }

  Fiber* pop() noexcept {
    if (empty()) return nullptr;
    --size_;
    return std::exchange(front_, front_->next_runnable);
  }

 private:
  Fiber* front_ = nullptr;
  Fiber* back_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace weft::detail

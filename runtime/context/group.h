#pragma once

#include <atomic>
#include <cstddef>
#include <exception>
#include <optional>
#include <source_location>

#include <weft/sync.h>

#include "runtime/context/scope.h"
#include "runtime/context/wait.h"

namespace weft::detail {

/// The context of fibers that are joined: a TaskGroup's children, or a Task's one fiber.
class Group final : public Scope {
 public:
  enum class Kind { kTaskGroup, kTask };

  /// Under `parent`, or under the caller's context if that is null.
  static Owned<Group> make(Kind kind, Scope* parent);

  void set_limit(std::size_t limit) noexcept { room_.emplace(limit); }
  void spawn(Closure closure, std::source_location where);
  void cancel_on_request() noexcept;
  bool is_done() const noexcept { return active_.load(std::memory_order_acquire) == 0; }

  WaitEnd join(Interruptible interruptible, std::source_location where) noexcept;
  /// Call it once the group is done. Rethrows a child's failure, or throws Cancelled if a child was cut short
  /// by a cancellation that the owner did not request.
  void throw_unless_successful();
  /// Cancels and joins, and reports a failure that nobody saw.
  void close() noexcept;

  // From the children.
  void child_started() noexcept { active_.fetch_add(1, std::memory_order_relaxed); }
  void child_cancelled(const std::exception_ptr& cancelled, std::source_location spawn_site) noexcept;
  void child_failed(const std::exception_ptr& failure, std::source_location spawn_site) noexcept;
  /// The child's last use of the group, which close() keeps alive until then.
  void child_ended() noexcept;

  // A waiter keeps a list of the TaskGroups that it made, with a reference to each. Only that waiter touches
  // the list, so a group that another fiber closes stays listed until the waiter next walks it.

  /// A group whose failure interrupts the waiter now, if any.
  static Group* interrupter_of(Waiter& self) noexcept;
  static void disown_all(Waiter& self) noexcept;
  [[noreturn]] void rethrow_failure();

 private:
  Group(Kind kind, Scope* parent, const Options& options) noexcept : Scope(parent, options), kind_(kind) {}
  ~Group() override = default;

  static void unlist(Group*& link) noexcept;

  const Kind kind_;
  std::atomic<bool> failing_{false};  // Claims `failure_`.
  std::atomic<bool> failed_{false};   // Publishes it.
  std::atomic<bool> failure_seen_{false};
  std::atomic<bool> interrupts_owner_{true};
  std::atomic<bool> cut_short_{false};
  std::atomic<bool> asked_to_stop_{false};
  std::atomic<std::size_t> active_{0};
  unsigned owner_depth_ = 0;  // Shields around the owner when it made the group.
  std::exception_ptr failure_;
  std::source_location failure_site_;
  Group* next_owned_ = nullptr;
  WaitQueue joiners_;
  std::optional<Semaphore> room_;
};

}  // namespace weft::detail

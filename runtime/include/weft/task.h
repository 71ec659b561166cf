// Fibers that end before the block that started them does, and so may borrow its earlier locals.
//
// On a plain thread these use the oldest Runtime alive. Starting one throws std::logic_error if there is
// none.
#pragma once

#include <cstddef>
#include <memory>
#include <source_location>
#include <utility>

#include <weft/context.h>
#include <weft/detail/function.h>

namespace weft {

namespace detail {

class Group;

/// The part of a Task that does not depend on its result.
class TaskHandle {
 public:
  /// Starts the fiber under `parent`, or under the caller's context if that is null.
  TaskHandle(Scope* parent, Closure closure, std::source_location where);
  TaskHandle(TaskHandle&& other) noexcept : group_(std::exchange(other.group_, nullptr)) {}
  TaskHandle& operator=(TaskHandle&& other) noexcept;
  ~TaskHandle();

  bool done() const noexcept;
  void cancel() noexcept;
  /// Waits for the fiber, lets go of it and rethrows its failure.
  void finish(std::source_location where);

 private:
  Group* group_;
};

}  // namespace detail

/// A set of fibers that succeed or fail together.
///
/// The first exception that escapes a child cancels the others. Until `wait` is called, it also interrupts
/// the waits of the fiber that made the group, which rethrow it.
class TaskGroup {
 public:
  TaskGroup();
  /// At most `limit` children run at once. Throws std::invalid_argument if it is zero.
  explicit TaskGroup(std::size_t limit);
  TaskGroup(const TaskGroup&) = delete;
  TaskGroup& operator=(const TaskGroup&) = delete;
  /// Cancels the children, waits for them whatever the context, and logs a failure that nobody saw.
  ~TaskGroup();

  /// Runs `fn` on a new fiber, in the context in which the group was made. Any fiber may call it. In a group
  /// with a limit it waits for room.
  template <class Fn>
  void spawn(Fn fn, std::source_location where = std::source_location::current()) {
    spawn_closure(detail::Closure::of(fn), where);
  }
  void spawn(auto, detail::Argument auto, auto...) = delete;  // Capture the arguments in a lambda.

  /// Waits for every child, then rethrows the first failure. If the caller's context ends first, it cancels
  /// the children, waits for them and throws Cancelled. No child is running when it returns or throws,
  /// so a child must not call it.
  void wait(std::source_location where = std::source_location::current());

  /// Cancels the children, later ones too. That is no failure: `wait` returns normally.
  void cancel() noexcept;

 private:
  void spawn_closure(detail::Closure closure, std::source_location where);

  detail::Group* group_;
};

template <class T>
class Task;

/// Runs `fn` on a new fiber, in a context that ends with the caller's, with the Task, or when `fn` returns.
template <class Fn>
Task<detail::ResultOf<Fn>> async(Fn fn, std::source_location where = std::source_location::current());
void async(auto, detail::Argument auto, auto...) = delete;  // Capture the arguments in a lambda.

/// A fiber and its result. Dropping it cancels the fiber, waits for it, and logs a failure that nobody saw.
/// So does assigning to it. One that was moved from has no fiber: it is done, and `get` throws.
template <class T>
class [[nodiscard("dropping a Task cancels it: keep it, or use weft::go")]] Task {
 public:
  Task(Task&&) noexcept = default;
  Task& operator=(Task&& other) noexcept {
    handle_ = std::move(other.handle_);  // First, since the old fiber writes to the old result.
    result_ = std::move(other.result_);
    return *this;
  }

  /// Waits for the fiber, and returns its result or rethrows its exception. If only the caller's wait was
  /// cancelled, it may be called again; otherwise a second call throws std::logic_error.
  T get(std::source_location where = std::source_location::current()) {
    handle_.finish(where);
    return result_->take();
  }

  /// Whether the fiber has ended.
  [[nodiscard]] bool done() const noexcept { return handle_.done(); }

  /// Ends the fiber's context, without waiting. `get` then throws Cancelled, if that stopped the fiber.
  void cancel() noexcept { handle_.cancel(); }

 private:
  template <class Fn>
  friend Task<detail::ResultOf<Fn>> async(Fn fn, std::source_location where);
  friend class Runtime;

  template <class Fn>
  Task(detail::Scope* parent, Fn& fn, std::source_location where) : handle_(start(parent, fn, where)) {}

  template <class Fn>
  detail::TaskHandle start(detail::Scope* parent, Fn& fn, std::source_location where) {
    auto body = [result = result_.get(), fn = std::move(fn)]() mutable { result->store(fn); };
    return {parent, detail::Closure::of(body), where};
  }

  std::unique_ptr<detail::Result<T>> result_ = std::make_unique<detail::Result<T>>();
  detail::TaskHandle handle_;
};

template <class Fn>
Task<detail::ResultOf<Fn>> async(Fn fn, std::source_location where) {
  return {nullptr, fn, where};
}

}  // namespace weft

#pragma once

#include <cstdint>
#include <source_location>
#include <system_error>

#include "runtime/ext/context.h"
#include "runtime/ext/socket.h"
#include "runtime/poll/timer_queue.h"
#include "runtime/sched/fiber.h"

namespace weft::detail {

/// A fiber that runs act() once for each batch of events, and hibernates in between: it then holds no stack.
///
/// It guarantees three things:
///
/// - Calls of act() never overlap, and each is ordinary fiber code, which may allocate, lock and wait.
/// - No event is lost. An event that is posted while act() runs, or while it waits for something else, causes
///   another call. What the poster wrote before it posted is visible in that call.
/// - Events of one kind are merged, so an actor has no queue that could grow.
///
/// An actor is made with `new`. The runtime deletes it after act() has returned Next::kExit, later and on any
/// thread, so its destructor must not touch anything that it does not own.
class Actor : private Fiber, private Timer {
 public:
  using Events = std::uint8_t;
  /// The watched socket has new input, or its peer has hung up.
  static constexpr Events kInput = kInputEvent;
  /// Its context has ended, or ContextHandle::notify_all() was called on it.
  static constexpr Events kContext = kContextEvent;
  /// The alarm has rung, and is no longer set.
  static constexpr Events kAlarm = 4;
  /// Somebody has called post().
  static constexpr Events kMessage = 8;

  /// Calls act() soon, with `home` as its context. The actor may be gone by the time that this returns.
  void start(const ContextHandle& home) noexcept { Fiber::start(*home.scope_); }

  /// Causes another call of act(), behind the fibers that are already runnable. Thread-safe, but the caller
  /// must know that the actor has not exited.
  void post() noexcept;
  bool is_caller() const noexcept { return &Waiter::current() == this; }

  // Only act() may call the rest.

  /// Makes the alarm ring at `time`, unless it is set to ring sooner. So most calls are one comparison. After
  /// each ring, act() must set it again for every time that still matters.
  void set_alarm(TimePoint time) noexcept {
    if (time < armed_for()) move_alarm(time);
  }

  bool is_alarm_set_by(TimePoint time) const noexcept { return armed_for() <= time; }

  /// From now on, input on the socket that no fiber is waiting to read posts kInput. It lasts until the
  /// socket is closed, or until Socket::wake_nobody().
  std::error_code watch(Socket& socket) noexcept;
  /// Adds own_socket() to the poller only if this call of act() waits or runs long, so that a hang-up is
  /// seen. That saves a connection with one quick request a system call. Call watch() before set_alarm()
  /// afterwards.
  void poll_own_socket_if_slow() noexcept;

 protected:
  enum class Next : bool { kExit, kHibernate };

  /// A daemon is meant to live on, so reports count it as neither an orphan nor a leak.
  explicit Actor(std::source_location where, bool is_daemon = false) noexcept : Fiber(where) {
    daemon = is_daemon;
  }

  /// `events` is empty only in the first call, or after a spurious wake-up.
  virtual Next act(Events events) noexcept = 0;
  /// Called last, once the actor has left its context. It must not wait.
  virtual void on_exit() noexcept {}
  /// Only for poll_own_socket_if_slow(). It must be a plain getter, because a timer calls it.
  virtual Socket* own_socket() noexcept { return nullptr; }

  /// The route that the fiber dump shows while it hibernates, or null. It must be a plain getter too.
  const char* hibernates_for() const noexcept override { return nullptr; }

  bool has_context_ended() noexcept { return scope->has_ended(); }
  /// Call it before closing own_socket().
  void clear_alarm() noexcept { disarm(); }

 private:
  Then run() noexcept final;
  TimePoint fire(TimePoint now) noexcept final;
  void move_alarm(TimePoint time) noexcept;
};

}  // namespace weft::detail

#include "runtime/context/thread_ties.h"

#include <array>
#include <exception>
#include <functional>
#include <memory>
#include <new>
#include <string>
#include <thread>
#include <tuple>

#include <weft/blocking.h>
#include <weft/log.h>

#include "runtime/base/section.h"
#include "runtime/context/root_scope.h"
#include "runtime/context/spawn.h"

namespace weft::detail {
namespace {

// Far longer than a new thread takes to start, except on a host that is starved.
constexpr Duration kTimeToMove = 10ms;
// For a fiber that would be wrong, and not only slow, where it is.
constexpr Duration kTimeToMoveBack = 2s;

// Spawn sites that share an entry lose only speed.
ThreadUse& use_of(const Fiber& fiber) noexcept {
  if (const RequestScope* request = fiber.scope->request()) return request->account()->threads;
  static constinit std::array<ThreadUse, 1021> by_site;
  const std::source_location site = fiber.spawn_site();
  return by_site[(std::hash<const void*>{}(site.file_name()) + site.line()) % by_site.size()];
}

KeepThread choice_of(const Fiber& fiber) noexcept {
  const RequestScope* request = fiber.scope->request();
  return request ? request->keep_thread : KeepThread::kIfNeeded;
}

bool is_on_used_thread() noexcept { return Worker::current()->marks().has_used_locals; }

void move_to_thread(Dispatcher& dispatcher, bool is_used, Duration patience) noexcept {
  if (is_on_used_thread() == is_used) return;
  for (const TimePoint limit = now() + patience; dispatcher.find_spare(is_used);) {
    {
      const RuntimeSection section;
      Worker::current()->move_to_other_kind();
    }
    if (is_on_used_thread() == is_used || now() >= limit) return;
    std::this_thread::yield();  // The new thread may need this CPU.
  }
}

// Only a run of this fiber can have made the change, because every run of the program's code ends here.
void look_for_changed_locals(Fiber& self) noexcept {
  const ThreadLocals& locals = self.scheduler().thread_locals();
  if (is_on_used_thread() || !locals.have_changed()) return;
  Worker::current()->marks().has_used_locals = true;
  if (choice_of(self) == KeepThread::kIfNeeded) self.ties |= Tie::kLocals;
  ThreadUse& use = use_of(self);
  if (use.locals) return;
  try {
    auto names = std::make_unique<const std::string>(locals.name_changed());
    if (const std::string* none = nullptr; use.locals.compare_exchange_strong(none, names.get()))
      std::ignore = names.release();
  } catch (const std::bad_alloc&) {
    // The next fiber to change them names them.
  }
}

// Finding the program's own line is slow, and the caller is in the middle of a wait, so a fiber does this.
void log_keeping(Fiber& self, KeepCause cause, std::source_location where) noexcept try {
  const RequestScope* request = self.scope->request();
  auto write = [cause, where, stack = CallStack::walk(__builtin_frame_address(0), self.stack->memory),
                owner = request ? std::string{request->name()} : to_string(self.spawn_site()),
                key = request ? "route" : "spawned_at", locals = use_of(self).locals.load(),
                place_of = self.scheduler().place_of_wait] {
    if (cause == KeepCause::kLock) {
      return log::warn(
          "a fiber waits while it holds a std:: lock, so it keeps its thread; for speed, unlock first or use "
          "weft::Mutex",
          {{key, owner}, {"waits_at", place_of(where, stack)}});
    }
    log::warn(
        "fibers use a thread_local, so they keep their threads while they wait; for speed, use "
        "weft::FiberLocal, or list the variable in --shared-thread-locals if no value must outlast a wait",
        {{key, owner}, {"variable", locals ? *locals : ""}});
  };
  spawn_in(&RootScope::above(*self.scope), {.daemon = true, .is_weft_code = true}, Closure::of(write),
           std::source_location::current());
} catch (const std::exception&) {
  use_of(self).is_logged[static_cast<std::size_t>(cause)] = false;
}

// Admission refuses such requests long before this, but it cannot foresee what those that it has admitted
// will need. Their helpers must still find a thread.
void cancel_if_threads_are_gone(Fiber& self) noexcept {
  RequestScope* request = self.scope->request();
  if (!request || self.scheduler().dispatcher().spare_threads() > 0 || request->has_ended()) return;
  request->job().flags.refusal = Job::Refusal::kThreads;
  request->cancel(Cause::kOverloaded);
}

// It may see another's thread_locals from now on, so whatever it answers is not to be trusted.
void fail_for_lost_thread(RequestScope& request) noexcept {
  request.job().flags.refusal = Job::Refusal::kLostThread;
  request.cancel(Cause::kOverloaded);
}

// A request that fails still joins its helpers, which would never run if it took the last thread for that.
bool must_free_last_thread(Fiber& self) noexcept {
  const bool is_failing = std::uncaught_exceptions() > 0 || (self.ties & Tie::kAboutToThrow) != 0;
  RequestScope* const request = self.scope->request();
  if (!is_failing || !request || !self.scheduler().dispatcher().has_only_last_threads()) return false;
  fail_for_lost_thread(*request);
  return true;
}

}  // namespace

void begin_watching(Fiber& self) noexcept {
  if (self.simulated) return;
  if (choice_of(self) == KeepThread::kAlways) self.ties |= Tie::kRoute;
  if (self.scheduler().thread_locals().empty()) return;
  self.ties |= Tie::kWatched;
  choose_thread(self, false);
  // Other routes need the last unused threads, and this request would be cancelled at its first wait anyway.
  if ((self.ties & Tie::kLocals) != 0 && !is_on_used_thread() && use_of(self).has_waited)
    cancel_if_threads_are_gone(self);
}

void end_watching(Fiber& self) noexcept {
  end_task(self);  // The destructors of its FiberLocals are the program's code too.
  if ((self.ties & Tie::kWatched) != 0) look_for_changed_locals(self);
  self.ties &= Tie::kThreadLock;
}

void choose_thread(Fiber& self, bool is_resuming) noexcept {
  if ((self.ties & Tie::kWatched) == 0) return;
  const ThreadUse& use = use_of(self);
  const bool is_automatic = choice_of(self) == KeepThread::kIfNeeded;
  // It has left the initial values behind, and may have written them itself, so it must find them again.
  const bool expects_initial = is_resuming && is_automatic;
  const bool uses_locals = use.locals != nullptr && !expects_initial;
  // A fiber outside a request may live for ever, so it gets no chance to be taken by surprise.
  const bool may_wait = use.has_waited.load(std::memory_order_relaxed) || !self.scope->request();
  const bool is_free =
      (self.ties & ~(Tie::kWatched | Tie::kRoute)) == 0 && Worker::current()->marks().locks_held == 0;
  if (is_free && (uses_locals || (is_automatic && may_wait)))
    move_to_thread(self.scheduler().dispatcher(), uses_locals,
                   expects_initial ? kTimeToMoveBack : kTimeToMove);
  if (is_automatic && (uses_locals || is_on_used_thread()))
    self.ties |= uses_locals ? Tie::kLocals : Tie::kUnknown;
  if (RequestScope* request = self.scope->request();
      request && expects_initial && use.locals && is_on_used_thread())
    fail_for_lost_thread(*request);
}

bool decide_to_keep_thread(Fiber& self, std::source_location where) noexcept {
  if (self.simulated) return false;  // A simulation has only the one thread, which it cannot give away.
  const KeepErrno keep;
  ThreadUse& use = use_of(self);
  if ((self.ties & Tie::kWatched) != 0) {
    look_for_changed_locals(self);
    if (!use.has_waited.load(std::memory_order_relaxed)) use.has_waited = true;
  }
  const bool holds_lock = Worker::current()->marks().locks_held > 0;
  const bool is_explicit = (self.ties & (Tie::kThreadLock | Tie::kRoute)) != 0;
  if (!holds_lock && !is_explicit) {
    if ((self.ties & (Tie::kLocals | Tie::kUnknown)) == 0 || must_free_last_thread(self)) return false;
    if ((self.ties & Tie::kLocals) == 0) {
      if (self.scheduler().dispatcher().has_only_last_threads()) cancel_if_threads_are_gone(self);
      return true;
    }
  }

  const KeepCause cause = is_explicit  ? KeepCause::kExplicit
                          : holds_lock ? KeepCause::kLock
                                       : KeepCause::kThreadLocal;
  const auto index = static_cast<std::size_t>(cause);
  use.keeping_waits[index].add_shared();
  if (!is_explicit && !use.is_logged[index].load(std::memory_order_relaxed) &&
      !use.is_logged[index].exchange(true))
    log_keeping(self, cause, where);
  if ((self.ties & Tie::kThreadLock) == 0) cancel_if_threads_are_gone(self);
  return true;
}

}  // namespace weft::detail

namespace weft {

ThreadLock::ThreadLock() noexcept : fiber_(detail::Waiter::current().fiber()) {
  if (fiber_ && (fiber_->ties & detail::Tie::kThreadLock) != 0) fiber_ = nullptr;
  if (fiber_) fiber_->ties |= detail::Tie::kThreadLock;
}

ThreadLock::~ThreadLock() {
  if (fiber_) fiber_->ties &= static_cast<std::uint8_t>(~detail::Tie::kThreadLock);
}

}  // namespace weft

// Code that is right on a thread must be right on a fiber. So a fiber that depends on its thread keeps that
// thread while it waits.
//
// Locks are counted as they are taken (lock_wrappers.cc). The use of a thread_local shows only as a change of
// its bytes, and only the first use on a thread is sure to change them: a string that is overwritten may not.
// So a thread is either *unused* or *used*, and:
//
//   - A fiber that waits on an unused thread has changed no thread_local, and lets go of the thread.
//   - If it has made the thread a used one, it keeps it, and so do all later fibers of its route.
//   - Any other fiber that may wait is moved to an unused thread before it runs. If that fails, or nobody
//     expected it to wait, nothing can be known of it, and it keeps its thread too.
//   - Fibers that are known to use thread_locals start on used threads, so that unused ones remain.
//
// A program without thread_locals pays for none of this. All of it is user code.
#pragma once

#include <cstdint>
#include <source_location>

#include "runtime/context/request_scope.h"
#include "runtime/sched/worker.h"

namespace weft::detail {

/// The bits of Fiber::ties.
struct Tie {
  static constexpr std::uint8_t kThreadLock = 1;
  /// Its route has KeepThread::kAlways.
  static constexpr std::uint8_t kRoute = 2;
  static constexpr std::uint8_t kLocals = 4;
  /// It has run on a used thread.
  static constexpr std::uint8_t kUnknown = 8;
  /// It is running the program's code, in a program that has thread_locals. This alone does not tie it.
  static constexpr std::uint8_t kWatched = 16;
  /// It will throw when its present wait ends. This does not tie it either.
  static constexpr std::uint8_t kAboutToThrow = 32;
};

/// The slow paths of the functions below.
void begin_watching(Fiber& self) noexcept;
void end_watching(Fiber& self) noexcept;
bool decide_to_keep_thread(Fiber& self, std::source_location where) noexcept;
void choose_thread(Fiber& self, bool is_resuming) noexcept;

/// The calling fiber is about to run the program's code. It may be on another thread afterwards.
inline void begin_program_code(Fiber& self) noexcept {
  const RequestScope* request = self.scope->request();
  if (!self.scheduler().thread_locals().empty() || (request && request->keep_thread == KeepThread::kAlways))
      [[unlikely]] {
    begin_watching(self);
  }
}

inline void end_program_code(Fiber& self) noexcept {
  if (self.ties != 0) [[unlikely]] {
    end_watching(self);
  }
}

/// For a fiber that is about to wait or yield. If threads have run out, it also cancels the fiber's request.
inline bool must_keep_thread(Worker& worker, std::source_location where) noexcept {
  Fiber& self = *worker.fiber();
  return (self.ties | worker.marks().locks_held) != 0 && decide_to_keep_thread(self, where);
}

/// For a fiber that has resumed after it let go of its thread.
inline void resume_program_code(Fiber& self) noexcept {
  if (self.ties != 0) [[unlikely]] {
    choose_thread(self, true);
  }
}

}  // namespace weft::detail

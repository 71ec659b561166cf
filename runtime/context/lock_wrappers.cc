// Counts the pthread locks that a fiber holds, which is what every `std::` lock is made of. weft's CMake
// targets have the linker send calls of `f` to `__wrap_f`, and `__real_f` is the original. Those are weak, so
// that a program which is linked without the option still links.
#include <pthread.h>

#include <cerrno>
#include <source_location>

#include "runtime/context/thread_ties.h"
#include "runtime/context/wait.h"

namespace weft::detail {
namespace {

constexpr Duration kLockRetry = 1ms;

int note_taken(int result) noexcept {
  if (Worker* worker = result == 0 || result == EOWNERDEAD ? Worker::current() : nullptr)
    ++worker->marks().locks_held;
  return result;
}

// A library that is not counted may have taken the lock.
int note_released(int result) noexcept {
  if (Worker* worker = result == 0 ? Worker::current() : nullptr; worker && worker->marks().locks_held > 0)
    --worker->marks().locks_held;
  return result;
}

// Taking a lock is no wait that code expects, so it may rely on any thread_local that is not watched.
bool may_change_thread(const Fiber& fiber) noexcept {
  const RequestScope* request = fiber.scope ? fiber.scope->request() : nullptr;
  return (fiber.ties & ~Tie::kWatched) == 0 && !fiber.simulated &&
         fiber.scheduler().thread_locals().are_all_watched() &&
         (!request || request->keep_thread == KeepThread::kIfNeeded);
}

// If the last threads blocked on a lock, none would be left for the fiber that its holder waits for.
template <class Lock>
[[gnu::noinline]] int take_without_blocking(Lock* lock, int (*try_take)(Lock*), int (*take)(Lock*)) noexcept {
  for (;;) {
    Worker& worker = *Worker::current();
    const bool is_free =
        worker.is_in_user_code() && worker.marks().locks_held == 0 && may_change_thread(*worker.fiber());
    if (!is_free || worker.scheduler().dispatcher().spare_threads() > 0) return take(lock);
    if (const int result = try_take(lock); result != EBUSY) return result;
    Wait wait{*worker.fiber(), WaitKind::kSharedMutex, std::source_location::current(), Interruptible::kNo,
              now() + kLockRetry};
    wait.until([] { return false; });
  }
}

template <class Lock>
int take_and_note(Lock* lock, int (*try_take)(Lock*), int (*take)(Lock*)) noexcept {
  const Worker* worker = Worker::current();
  if (worker && worker->scheduler().dispatcher().spare_threads() <= 0) [[unlikely]] {
    return note_taken(take_without_blocking(lock, try_take, take));
  }
  return note_taken(take(lock));
}

}  // namespace
}  // namespace weft::detail

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses, readability-identifier-naming)
#define WEFT_WRAP(name, parameters, result)              \
  extern "C" [[gnu::weak]] int __real_##name parameters; \
  extern "C" [[gnu::used]] int __wrap_##name parameters { return weft::detail::result; }

#define WEFT_WRAP_LOCK(Lock, prefix, kind)                                                    \
  WEFT_WRAP(prefix##_try##kind, (Lock * lock), note_taken(__real_##prefix##_try##kind(lock))) \
  WEFT_WRAP(prefix##_##kind, (Lock * lock),                                                   \
            take_and_note(lock, __real_##prefix##_try##kind, __real_##prefix##_##kind))       \
  WEFT_WRAP(prefix##_timed##kind, (Lock * lock, const timespec* limit),                       \
            note_taken(__real_##prefix##_timed##kind(lock, limit)))                           \
  WEFT_WRAP(prefix##_clock##kind, (Lock * lock, clockid_t clock, const timespec* limit),      \
            note_taken(__real_##prefix##_clock##kind(lock, clock, limit)))

WEFT_WRAP_LOCK(pthread_mutex_t, pthread_mutex, lock)
WEFT_WRAP_LOCK(pthread_rwlock_t, pthread_rwlock, rdlock)
WEFT_WRAP_LOCK(pthread_rwlock_t, pthread_rwlock, wrlock)
WEFT_WRAP(pthread_mutex_unlock, (pthread_mutex_t * lock), note_released(__real_pthread_mutex_unlock(lock)))
WEFT_WRAP(pthread_rwlock_unlock, (pthread_rwlock_t * lock), note_released(__real_pthread_rwlock_unlock(lock)))
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses, readability-identifier-naming)

// What a job's fibers do about memory when they start, wait and finish. policy/memory_queue.h has the rules.
#pragma once

#include "runtime/context/request_scope.h"
#include "runtime/context/wait.h"
#include "runtime/sched/worker.h"

namespace weft::detail {

/// Runtime code, for a fiber of the job that is about to wait, or to send its result. It publishes what the
/// job holds.
void note_memory_at_wait(Worker& worker, Job& job) noexcept;

/// For a fiber of a started job whose wait has ended, while memory is tight. It may pause, and the job may be
/// cancelled meanwhile.
void pause_for_memory(Fiber& self, WaitKind after) noexcept;
/// The same for a job that has yet to start, and has waited for the server `since` that time. kTimeout means
/// that it is refused.
WaitEnd wait_for_memory_to_start(Fiber& self, Job& job, TimePoint since) noexcept;

/// Runtime code. What the job holds no longer counts.
void release_memory(Scheduler& scheduler, Job& job) noexcept;

/// Cancels the request, which then gets a 503, and logs that.
void cancel_for_memory(RequestScope& request, const char* reason) noexcept;

/// The request that the calling thread works for, or null. It may be called in a signal handler, or in
/// malloc.
RequestScope* request_of_this_thread() noexcept;

/// A smaller block is not worth a look at what is free.
inline constexpr std::size_t kLargeBlock = std::size_t{1} << 20;
/// For before a large block is allocated. In a request, throws std::bad_alloc if filling that would get the
/// process killed. It may block the thread, but it does not wait.
void require_room_for(std::size_t size);

}  // namespace weft::detail

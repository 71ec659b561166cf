// A compiler assumes that the address of a thread_local is constant within a function, but a fiber may resume
// on another thread after any wait. So the runtime reads its thread_locals only in functions marked
// WEFT_THREAD_LOCAL_ACCESSOR, through on_this_thread(). The macro prevents inlining, and on_this_thread()
// stops the compiler from proving the function pure.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <weft/time.h>

#define WEFT_THREAD_LOCAL_ACCESSOR [[gnu::noinline]]

namespace weft::detail {

class Scheduler;
class ThreadHeap;
class Waiter;
class Worker;

/// weft's only thread_local. Any other would be taken for the program's, and make fibers keep their threads.
struct ThreadState {
  Worker* worker = nullptr;  // First, for Worker::current().
  const TimePoint* virtual_time = nullptr;
  std::uint64_t random_sequence = 0;
  /// That of a plain thread, once it has needed one.
  Waiter* waiter = nullptr;
  alignas(void*) std::array<std::byte, 80> room_for_waiter{};
  /// The runtime in which this thread may still spawn while that shuts down.
  const Scheduler* serves = nullptr;
  /// That of a worker, or of a thread in a call of blocking().
  ThreadHeap* heap = nullptr;
};

extern "C" constinit thread_local ThreadState weft_thread;

template <class T>
[[gnu::always_inline]] inline T* on_this_thread(T* address) noexcept {
  asm volatile("" : "+r"(address));
  return address;
}

}  // namespace weft::detail

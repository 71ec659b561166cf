// The signals that workers handle: preemption, and faults.
#pragma once

#include <pthread.h>

#include <csignal>
#include <cstddef>

namespace weft::detail {

class RequestScope;

/// Installs the handlers, once for the process. Signals that are not ours go to the earlier handlers.
void install_signal_handlers();

/// Makes the thread look at the free memory by itself, from a timer, until its run ends or the limit is no
/// longer near. If it is in a request's code, it stops for as long as memory is critical. If that lasts, and
/// its run has allocated much, it counts as a crash. The caller must know that the thread is alive.
void watch_memory_on(pthread_t thread) noexcept;

/// A request of which one fiber has crashed. That fiber never runs again, so the request stays in memory.
class CrashedRequest {
 public:
  CrashedRequest() noexcept = default;
  CrashedRequest(RequestScope& request, bool is_detached) noexcept
      : request_(&request), is_detached_(is_detached) {}

  explicit operator bool() const noexcept { return request_ != nullptr; }
  /// On a fiber: has the request answered, and cancels its other fibers.
  void give_up() const noexcept;

 private:
  RequestScope* request_ = nullptr;
  bool is_detached_ = false;
};

struct Fault {
  int number = 0;
  /// Another process has sent the signal.
  bool is_from_outside = false;
  /// Set only for a stack overflow, a null pointer, a division by zero or endless allocation in a request.
  /// Those corrupt nothing, so the process can go on for as long as this thread stays in the signal handler.
  CrashedRequest request;
};

enum class Crash { kProceed, kPostponed };
using CrashReporter = Crash (*)(const Fault& fault) noexcept;

/// From now on, a crash that no other handler takes is reported on standard error, and `reporter` is called
/// in the signal handler. The signal then ends the process as usual, unless the reporter returns kPostponed
/// and raises it again later.
void report_crashes_to(CrashReporter reporter);

/// Memory on which a thread's signal handlers run. A fiber's stack may have no room for them, and a signal
/// frame would cost each preempted fiber another page or two.
///
/// It is a mapping of its own, which stays untouched until a signal comes. As a local variable it would all
/// be resident, because stack-clash protection touches every page of a large frame.
class SignalStack {
 public:
  /// Makes the calling thread use the stack for the rest of the block.
  class Use {
   public:
    explicit Use(const SignalStack& stack) noexcept;
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use();

   private:
    stack_t previous_{};
  };

  /// Throws std::bad_alloc.
  SignalStack();
  SignalStack(const SignalStack&) = delete;
  SignalStack& operator=(const SignalStack&) = delete;
  ~SignalStack();

 private:
  static constexpr std::size_t kSize = std::size_t{128} * 1024;

  void* memory_;
};

}  // namespace weft::detail

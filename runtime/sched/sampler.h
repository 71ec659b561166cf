// The signal handler's half of the CPU profiler. diag/cpu_profile.cc sets the timers, and adds the samples
// up.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <cstdint>
#include <functional>

#include "runtime/account/call_stack.h"

namespace weft::detail {

class CpuAccount;
class TenantSlot;

/// The sigev_value of the profiler's timers. They share the preemption signal, so that weft reserves no
/// other.
inline constexpr int kSampleTimer = 1;

struct CpuSample {
  /// Only the interrupted instruction, unless the thread was running a fiber.
  CallStack stack;
  const CpuAccount* account = nullptr;
  const TenantSlot* tenant = nullptr;
  pid_t thread = 0;
  bool is_on_fiber = false;
  /// How many periods of the timer it stands for.
  std::uint32_t periods = 1;
};

/// For the signal handler. The sample is lost if nobody has collected earlier ones for long.
void take_cpu_sample(const siginfo_t& info, const void* context) noexcept;

/// Passes on and forgets the samples that have been taken. One caller at a time.
void collect_cpu_samples(const std::function<void(const CpuSample&)>& visit);

}  // namespace weft::detail

#pragma once

#include <cstdint>

namespace weft::detail {

/// What a waiter waits for, for reports.
enum class WaitKind : std::uint8_t {
  kNone,
  kSleep,
  kSend,
  kReceive,
  kSelect,
  kMutex,
  kSharedMutex,
  kCondition,
  kSemaphore,
  kWaitGroup,
  kJoin,
  kContext,
  kBlockingCall,
  kRead,
  kWrite,
  kAdmission,
  kMemory,
};

}  // namespace weft::detail

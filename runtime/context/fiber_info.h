// Describes a fiber in words, for error messages and reports.
#pragma once

#include <cstdint>
#include <source_location>
#include <span>
#include <string>

#include "runtime/sched/waiter.h"

namespace weft::detail {

/// A copy of what may be known of a fiber from outside.
struct FiberInfo {
  std::uint64_t id = 0;  // Zero for a plain thread.
  std::uint64_t parent_id = 0;
  std::source_location spawn_site;
  std::source_location wait_site;
  /// The name of the request that it serves or came from, or null.
  const char* request = nullptr;
  WaitKind wait_kind = WaitKind::kNone;
  bool daemon = false;
};

/// As "waits to read".
const char* phrase(WaitKind kind) noexcept;

/// Runtime code. The caller must know that the waiter is alive.
FiberInfo inspect(Waiter& waiter) noexcept;

/// As "fiber 7".
std::string name_of(const FiberInfo& fiber);

/// As "fiber 7 (spawned at a.cc:3) waits to send on a channel at a.cc:5".
std::string describe(const FiberInfo& fiber);

/// One line for each fiber, with identical ones merged.
std::string describe(std::span<const FiberInfo> fibers);

}  // namespace weft::detail

#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string>

#include "runtime/base/counter.h"

namespace weft::detail {

/// A route's choice of whether its fibers keep their threads for the sake of thread_locals.
enum class KeepThread : std::uint8_t { kIfNeeded, kAlways, kNever };

/// Why a fiber keeps its thread while it waits.
enum class KeepCause : std::uint8_t { kLock, kThreadLocal, kExplicit };
inline constexpr auto kKeepCauseNames = std::to_array<const char*>({"lock", "thread_local", "explicit"});

/// What has been learnt of the fibers of one route, or of one spawn site outside requests. For any thread.
struct ThreadUse {
  std::atomic<bool> has_waited{false};
  /// The names of the thread_locals that they were first seen to change, or null. It is never freed.
  std::atomic<const std::string*> locals{nullptr};
  /// These two are by KeepCause.
  std::array<Counter, kKeepCauseNames.size()> keeping_waits;
  std::array<std::atomic<bool>, kKeepCauseNames.size()> is_logged{};
};

}  // namespace weft::detail

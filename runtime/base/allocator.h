// What weft asks of jemalloc. In a program that has another allocator, the counters stay at zero and there is
// no profile.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "runtime/base/bytes.h"

namespace weft::detail::allocator {

/// Whether malloc is jemalloc's.
bool is_jemalloc() noexcept;

/// What one thread has ever allocated and freed. Any thread may read them while that thread lives.
class Counters {
 public:
  static Counters of_this_thread() noexcept;

  Bytes allocated() const noexcept {
    return static_cast<Bytes>(__atomic_load_n(allocated_, __ATOMIC_RELAXED));
  }
  Bytes freed() const noexcept { return static_cast<Bytes>(__atomic_load_n(freed_, __ATOMIC_RELAXED)); }
  Bytes net() const noexcept { return allocated() - freed(); }

 private:
  static constexpr std::uint64_t kZero = 0;

  const std::uint64_t* allocated_ = &kZero;
  const std::uint64_t* freed_ = &kZero;
};

/// jemalloc looks for a thread's peak each time that it has allocated or freed this much.
inline constexpr Bytes kPeakGrain = 64 * kKiB;
/// How far this thread's net() has risen, at most, since the last call. It takes no lock.
Bytes take_peak() noexcept;

// These three take the allocator's main locks.
/// Gives all unused pages back to the kernel. It skips an arena in which another thread is giving some back,
/// as any call of malloc or free may.
void purge() noexcept;
/// Gives back those that have been unused for a while.
void decay() noexcept;
/// The unused pages that no thread has begun to give back.
Bytes unused() noexcept;
/// Whether a call of purge() or decay() is under way.
bool is_purging() noexcept;

/// Whether this instruction is the allocator's, whose thread may therefore hold its locks. For signal
/// handlers.
bool contains(std::uintptr_t address) noexcept;

/// From now on, each stack in the profile ends with `tag()`, which is called inside malloc.
void tag_samples_with(void* (*tag)() noexcept) noexcept;
/// The sampled allocations that are live, in jeprof's text format. Throws std::system_error.
std::optional<std::string> read_profile();

}  // namespace weft::detail::allocator

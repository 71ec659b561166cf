#include "runtime/base/random.h"

#include "runtime/base/thread_local.h"

namespace weft::detail {

// SplitMix64, which gives unrelated sequences even for neighbouring seeds.
WEFT_THREAD_LOCAL_ACCESSOR std::uint32_t random_below(std::uint32_t bound) noexcept {
  std::uint64_t bits = on_this_thread(&weft_thread)->random_sequence += 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return static_cast<std::uint32_t>(((bits >> 32) * bound) >> 32);
}

void seed_random(std::uint64_t seed) noexcept { weft_thread.random_sequence = seed; }

}  // namespace weft::detail

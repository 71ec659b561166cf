// What the sanitizers must be told about stacks and pools.
#pragma once

#include <cstddef>

#if defined(__has_feature)
#define WEFT_HAS_FEATURE(feature) __has_feature(feature)
#else
#define WEFT_HAS_FEATURE(feature) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || WEFT_HAS_FEATURE(address_sanitizer)
#define WEFT_ASAN 1
#else
#define WEFT_ASAN 0
#endif

#if defined(__SANITIZE_THREAD__) || WEFT_HAS_FEATURE(thread_sanitizer)
#define WEFT_TSAN 1
#include <sanitizer/tsan_interface.h>
#else
#define WEFT_TSAN 0
#endif

// These are null unless the program has the sanitizer. It may have, although weft was built without.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming, readability-redundant-declaration)
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** fake_stack, const void* bottom, std::size_t size);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* fake_stack, const void** bottom, std::size_t* size);
[[gnu::weak]] void __asan_poison_memory_region(const volatile void* memory, std::size_t size);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* memory, std::size_t size);
[[gnu::weak]] void __tsan_acquire(void* address);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming, readability-redundant-declaration)

namespace weft::detail {

inline bool is_linked_with_asan() noexcept { return __asan_unpoison_memory_region != nullptr; }
inline bool is_linked_with_tsan() noexcept { return __tsan_acquire != nullptr; }

/// Makes AddressSanitizer report any use of memory that has gone back to a pool.
inline void poison([[maybe_unused]] const void* memory, [[maybe_unused]] std::size_t size) noexcept {
#if WEFT_ASAN
  __asan_poison_memory_region(memory, size);
#endif
}

inline void unpoison([[maybe_unused]] const void* memory, [[maybe_unused]] std::size_t size) noexcept {
#if WEFT_ASAN
  __asan_unpoison_memory_region(memory, size);
#endif
}

}  // namespace weft::detail

#pragma once

#include <cstddef>
#include <span>

#include <boost/context/detail/fcontext.hpp>

#include "runtime/base/sanitizer.h"

namespace weft::detail {

/// A suspended flow of control: a thread's own, or one on a fiber stack. The only place that switches.
class Execution {
 public:
  using Arrival = boost::context::detail::transfer_t;

  /// Makes this object represent the calling thread's own stack.
  void adopt_thread() noexcept {
#if WEFT_TSAN
    tsan_fiber_ = __tsan_get_current_fiber();
#endif
  }

  /// The first switch to it will call `entry`, which calls arrive() first and never returns.
  void prepare(std::span<std::byte> stack, void (*entry)(Arrival)) noexcept {
    context_ = boost::context::detail::make_fcontext(stack.data() + stack.size(), stack.size(), entry);
    bottom_ = stack.data();
    size_ = stack.size();
#if WEFT_TSAN
    tsan_fiber_ = __tsan_create_fiber(0);
#endif
  }

  /// Abandons a prepared flow, so that its stack can be given back.
  void discard() noexcept {
    const auto* top = static_cast<const std::byte*>(bottom_) + size_;
    if (context_ && is_linked_with_asan())
      __asan_unpoison_memory_region(context_, top - static_cast<std::byte*>(context_));
#if WEFT_TSAN
    if (context_) __tsan_destroy_fiber(tsan_fiber_);
#endif
    context_ = nullptr;
  }

  bool is_prepared() const noexcept { return context_ != nullptr; }

  /// Suspends this flow, which must be the caller's, until something switches back to it.
  [[gnu::always_inline]] void switch_to(Execution& target) noexcept {
    if (is_linked_with_asan()) [[unlikely]] {
      return switch_under_asan(target);
    }
    const auto context = target.context_;
#if WEFT_TSAN
    __tsan_switch_to_fiber(target.tsan_fiber_, 0);
#endif
    note_source(jump(context, this));
  }

  /// For `entry`: makes unwinders stop at it, whether they go by the tables or by frame pointers.
  [[gnu::always_inline]] static void mark_outermost_frame() noexcept {
#if defined(__aarch64__)
    asm volatile(".cfi_undefined x30");
#else
    asm volatile(".cfi_undefined rip");
#endif
    auto* const record = static_cast<void* volatile*>(__builtin_frame_address(0));
    record[0] = nullptr;
    record[1] = nullptr;
  }

  /// Completes the first switch to a prepared flow.
  static void arrive(Arrival arrival, void* fake_stack = nullptr) noexcept {
    Execution& source = note_source(arrival);
    if (is_linked_with_asan()) __sanitizer_finish_switch_fiber(fake_stack, &source.bottom_, &source.size_);
  }

 private:
  [[gnu::always_inline]] static Execution& note_source(Arrival arrival) noexcept {
    auto& source = *static_cast<Execution*>(arrival.data);
    source.context_ = arrival.fctx;
    return source;
  }

  [[gnu::noinline]] void switch_under_asan(Execution& target) noexcept {
    void* fake_stack = nullptr;
    const auto context = target.context_;
    __sanitizer_start_switch_fiber(&fake_stack, target.bottom_, target.size_);
    const Arrival arrival = jump(context, this);
    arrive(arrival, fake_stack);
  }

  // jump_fcontext leaves by a jump. Entering it by a call would unbalance the CPU's return-address predictor,
  // and every return after a switch would be mispredicted. So it is entered by a jump too.
  [[gnu::always_inline]] static Arrival jump(boost::context::detail::fcontext_t context,
                                             void* data) noexcept {
#if defined(__x86_64__) && !defined(__APX_F__) && !defined(__AVX512F__) && \
    !(defined(__CET__) && (__CET__ & 2))
    Arrival arrival{};
    auto* function = boost::context::detail::jump_fcontext;
    asm volatile(
        "leaq -128(%%rsp), %%rsp\n\t"  // The red zone.
        "leaq 1f(%%rip), %%rax\n\t"
        "pushq %%rax\n\t"
        "jmp *%%rcx\n"
        "1:\tleaq 128(%%rsp), %%rsp"
        : "=a"(arrival.fctx), "=d"(arrival.data), "+D"(context), "+S"(data), "+c"(function)
        :
        : "r8", "r9", "r10", "r11", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",
          "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15", "st", "st(1)", "st(2)", "st(3)",
          "st(4)", "st(5)", "st(6)", "st(7)", "cc", "memory");
    return arrival;
#else
    return boost::context::detail::jump_fcontext(context, data);
#endif
  }

  boost::context::detail::fcontext_t context_ = nullptr;
  const void* bottom_ = nullptr;  // These two are for AddressSanitizer.
  std::size_t size_ = 0;
#if WEFT_TSAN
  void* tsan_fiber_ = nullptr;
#endif
};

}  // namespace weft::detail

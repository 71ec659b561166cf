#include "runtime/account/call_stack.h"

#include <ucontext.h>

#include <algorithm>

namespace weft::detail {
namespace {

// The caller's frame and the return address, as x86-64 and AArch64 both lay them out.
struct FrameRecord {
  std::uintptr_t outer;
  std::uintptr_t return_address;
};

struct Registers {
  std::uintptr_t program_counter;
  std::uintptr_t frame;
};

Registers registers_of(const void* context) noexcept {
  const mcontext_t& all = static_cast<const ucontext_t*>(context)->uc_mcontext;
#if defined(__aarch64__)
  return {all.pc, all.regs[29]};
#else
  return {static_cast<std::uintptr_t>(all.gregs[REG_RIP]), static_cast<std::uintptr_t>(all.gregs[REG_RBP])};
#endif
}

// Code without frame pointers may leave any value in that register, so this may read any word of the stack.
template <class Visit>
__attribute__((no_sanitize("address", "thread"))) void for_each_caller(std::uintptr_t frame,
                                                                       std::span<const std::byte> memory,
                                                                       Visit goes_on) noexcept {
  if (memory.empty()) return;
  auto lowest = reinterpret_cast<std::uintptr_t>(memory.data());
  const std::uintptr_t highest = lowest + memory.size() - sizeof(FrameRecord);
  while (frame >= lowest && frame <= highest && frame % alignof(FrameRecord) == 0) {
    const auto* record = reinterpret_cast<const FrameRecord*>(frame);
    if (record->return_address == 0 || !goes_on(record->return_address - 1)) return;
    lowest = frame + sizeof(FrameRecord);
    frame = record->outer;
  }
}

void add_callers(CallStack& stack, std::uintptr_t frame, std::span<const std::byte> memory) noexcept {
  for_each_caller(frame, memory, [&](std::uintptr_t call) {
    stack.frames[stack.size++] = call;
    return stack.size < stack.frames.size();
  });
}

}  // namespace

CallStack CallStack::walk(const void* frame, std::span<const std::byte> memory) noexcept {
  CallStack stack;
  add_callers(stack, reinterpret_cast<std::uintptr_t>(frame), memory);
  return stack;
}

CallStack CallStack::interrupted(const void* context, std::span<const std::byte> memory) noexcept {
  const Registers registers = registers_of(context);
  CallStack stack{1, {registers.program_counter}};
  add_callers(stack, registers.frame, memory);
  return stack;
}

CallStack CallStack::crashed(const void* context, std::span<const std::byte> memory) noexcept {
  constexpr std::size_t kInnermostKept = kMaxFrames / 4;
  const Registers registers = registers_of(context);
  CallStack stack{1, {registers.program_counter}};
  for_each_caller(registers.frame, memory, [&](std::uintptr_t call) {
    if (std::ranges::count(stack.addresses(), call) > 0) return true;
    if (stack.size == kMaxFrames) std::shift_left(&stack.frames[kInnermostKept], stack.frames.end(), 1);
    stack.size = std::min(stack.size + 1, kMaxFrames);
    stack.frames[stack.size - 1] = call;
    return true;
  });
  return stack;
}

void SharedCallStack::store(const CallStack& stack) noexcept {
  ++version_;
  size_.store(stack.size, std::memory_order_release);
  for (std::size_t i = 0; i < stack.size; ++i) frames_[i].store(stack.frames[i], std::memory_order_release);
  ++version_;
}

CallStack SharedCallStack::load() const noexcept {
  const unsigned version = version_;
  CallStack stack{size_.load(std::memory_order_acquire)};
  for (std::size_t i = 0; i < stack.size; ++i) stack.frames[i] = frames_[i].load(std::memory_order_acquire);
  return version % 2 == 0 && version == version_ ? stack : CallStack{};
}

}  // namespace weft::detail

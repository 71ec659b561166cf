#include "runtime/stack/stack_pool.h"

#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <memory>
#include <mutex>
#include <new>
#include <system_error>
#include <utility>

#include "runtime/base/futex.h"
#include "runtime/base/sanitizer.h"

namespace weft::detail {
namespace {

constexpr std::uint64_t kAllStacks = ~std::uint64_t{0};
// Most handlers stay within this, so it is not worth giving back.
constexpr std::size_t kShallowStack = std::size_t{64} * 1024;

}  // namespace

/// The head of a StackLayout.
struct Slab : ListNode<Slab> {
  /// The first of `from` at or after `start`, in a circle.
  Stack& take(std::uint64_t& from, int start = 0) noexcept {
    const auto index =
        static_cast<std::size_t>(start + std::countr_zero(std::rotr(from, start))) % kStacksPerSlab;
    from &= ~(std::uint64_t{1} << index);
    return stacks[index];
  }

  void* mapping = nullptr;
  std::uint64_t warm = 0;
  std::uint64_t cold = kAllStacks;
  std::uint64_t last_period = 0;
  bool trimming = false;  // It is in no list meanwhile.
  std::array<Stack, kStacksPerSlab> stacks;
};

StackPool::StackPool(std::size_t stack_size) : layout_(stack_size, sizeof(Slab)) {
  // They all come from the first slab, so only the first can fail.
  for (Stack*& stack : reserve_) {
    stack = take();
    if (!stack)
      throw std::system_error(ENOMEM, std::generic_category(), "cannot map fiber stacks of that size");
    stack->reserve = true;
  }
  reserved_ = reserve_.size();
}

StackPool::~StackPool() {
  for (Stack* stack : reserve_) {
    stack->reserve = false;
    give(*stack);
  }
  while (Slab* slab = warm_.pop_front()) unmap(*slab);
  while (Slab* slab = cold_.pop_front()) unmap(*slab);
}

Stack* StackPool::take() noexcept {
  std::unique_lock guard{lock_};
  Slab* slab = warm_.empty() ? cold_.pop_front() : warm_.pop_front();
  if (!slab) {
    guard.unlock();
    slab = map_slab();
    if (!slab) return nullptr;
    guard.lock();
  }
  const bool is_warm = slab->warm != 0;
  // The start moves, so that no warm stack of a busy slab goes unused, with its deep pages, for ever.
  Stack& stack = is_warm ? slab->take(slab->warm, static_cast<int>(period_ * 7 % kStacksPerSlab))
                         : slab->take(slab->cold);
  slab->last_period = period_;
  relist(*slab);
  guard.unlock();

  if (is_warm) return &stack;
  stack.epoch = epoch();
  in_memory_.fetch_add(1, std::memory_order_relaxed);
  return &stack;
}

Stack* StackPool::take_reserve() noexcept {
  const std::scoped_lock guard{lock_};
  return reserved_ > 0 ? reserve_[--reserved_] : nullptr;
}

void StackPool::give(Stack& stack) noexcept {
  const std::scoped_lock guard{lock_};
  if (stack.reserve) {
    reserve_[reserved_++] = &stack;
    return;
  }
  Slab& slab = *stack.slab;
  unlist(slab);
  slab.warm |= std::uint64_t{1} << (&stack - slab.stacks.data());
  slab.last_period = period_;
  relist(slab);
}

void StackPool::age() noexcept {
  const std::scoped_lock guard{lock_};
  ++period_;
}

bool StackPool::trim_one() noexcept {
  std::unique_lock guard{lock_};
  Slab* slab = warm_.back();
  if (!slab || slab->last_period + 1 >= period_) return false;
  unlist(*slab);
  if ((slab->warm | slab->cold) == kAllStacks) {
    guard.unlock();
    unmap(*slab);  // Unlike advice, this frees the page tables too.
    return true;
  }

  const std::uint64_t stacks = std::exchange(slab->warm, 0);
  slab->trimming = true;
  guard.unlock();
  cool_down(*slab, stacks);
  for (std::uint64_t rest = stacks; rest != 0;) {
    const auto memory = slab->take(rest).memory;
    madvise(memory.data(), memory.size(), MADV_DONTNEED);
  }
  guard.lock();
  slab->trimming = false;
  slab->cold |= stacks;
  relist(*slab);
  return true;
}

[[gnu::noinline]] void StackPool::shed_deep_pages(Stack& stack) const noexcept {
  stack.epoch = epoch();
  const KeepErrno keep;
  if (stack.memory.size() > kShallowStack)
    madvise(stack.memory.data(), stack.memory.size() - kShallowStack, MADV_DONTNEED);
}

[[gnu::noinline]] void StackPool::shed_unused_pages(Stack& stack) noexcept {
  // For this frame, and that of the call.
  constexpr std::size_t kInUse = WEFT_ASAN + WEFT_TSAN == 0 ? 512 : kShallowStack / 4;
  const auto page = static_cast<std::size_t>(getpagesize());
  const std::size_t below = static_cast<std::byte*>(__builtin_frame_address(0)) - stack.memory.data();
  const KeepErrno keep;
  if (below > kInUse) madvise(stack.memory.data(), (below - kInUse) / page * page, MADV_DONTNEED);
}

std::size_t StackPool::count(bool guarded) const noexcept {
  const std::size_t all = in_memory_.load(std::memory_order_relaxed);
  return guarded ? guards_.count_among(all) : all - guards_.count_among(all);
}

std::size_t StackPool::slab_size() const noexcept {
  return layout_.alignment + layout_.head + kStacksPerSlab * layout_.stride;
}

Slab* StackPool::map_slab() noexcept {
  std::size_t size = slab_size();
  void* const mapping = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  madvise(mapping, size, MADV_NOHUGEPAGE);

  void* start = mapping;
  auto* slab = new (std::align(layout_.alignment, sizeof(Slab), start, size)) Slab;
  slab->mapping = mapping;
  for (std::size_t i = 0; i < kStacksPerSlab; ++i) {
    slab->stacks[i].memory = {static_cast<std::byte*>(start) + layout_.bottom_of(i), layout_.size_of(i)};
    slab->stacks[i].slab = slab;
  }
  return slab;
}

void StackPool::unmap(Slab& slab) noexcept {
  cool_down(slab, slab.warm);
  for (Stack& stack : slab.stacks) guards_.forget(stack);
  munmap(slab.mapping, slab_size());
}

void StackPool::cool_down(Slab& slab, std::uint64_t stacks) noexcept {
  in_memory_.fetch_sub(std::popcount(stacks), std::memory_order_relaxed);
  while (stacks != 0) slab.take(stacks).execution.discard();
}

void StackPool::unlist(Slab& slab) noexcept {
  if (!slab.trimming && (slab.warm | slab.cold) != 0) (slab.warm != 0 ? warm_ : cold_).remove(slab);
}

void StackPool::relist(Slab& slab) noexcept {
  if (!slab.trimming && (slab.warm | slab.cold) != 0) (slab.warm != 0 ? warm_ : cold_).push_front(slab);
}

}  // namespace weft::detail

#include "runtime/stack/guards.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <mutex>

#include <weft/detail/errno.h>

#include "runtime/base/futex.h"

namespace weft::detail {
namespace {

using Guard = Stack::Guard;

constexpr int kGuardInstall = 102;  // MADV_GUARD_INSTALL, which older headers lack.

enum class Method { kUnknown, kMarkers, kProtection };

std::atomic<Method> method{Method::kUnknown};
// Of the process. A runtime whose own guards are all in use takes it below zero.
std::atomic<long> protections_left{0};

// Emulators accept advice that they do not know, so ask the kernel to read the guard.
bool markers_work(std::byte* gap, std::size_t size) noexcept {
  return madvise(gap, size, kGuardInstall) == 0 && syscall(SYS_faccessat, AT_FDCWD, gap, F_OK) < 0 &&
         errno == EFAULT;
}

long max_map_count() noexcept {
  long count = 65530;
  const int fd = open("/proc/sys/vm/max_map_count", O_RDONLY | O_CLOEXEC);
  if (fd < 0) return count;
  std::array<char, 32> text{};
  if (read(fd, text.data(), text.size()) > 0) std::from_chars(text.begin(), text.end(), count);
  close(fd);
  return count;
}

void choose_method(std::byte* gap, std::size_t size) noexcept {
  const Method best = markers_work(gap, size) ? Method::kMarkers : Method::kProtection;
  const long affordable = best == Method::kProtection ? max_map_count() / 4 : 0;
  Method unknown = Method::kUnknown;
  if (method.compare_exchange_strong(unknown, best)) protections_left += affordable;
}

}  // namespace

[[gnu::noinline]] void Guards::enter_slowly(Stack& stack) noexcept {
  if (Guard idle = Guard::kIdle; stack.guard.compare_exchange_strong(idle, Guard::kInUse)) return;
  const KeepErrno keep;
  std::byte* const gap = stack.memory.data() - gap_;
  if (method == Method::kUnknown) choose_method(gap, gap_);
  if (method == Method::kMarkers && madvise(gap, gap_, kGuardInstall) == 0) {
    return stack.guard.store(Guard::kPermanent, std::memory_order_relaxed);
  }

  const std::scoped_lock guard{lock_};
  if (protections_left <= 0) unprotect_oldest();
  while (!protect(stack) && unprotect_oldest()) {
  }
}

bool Guards::protect(Stack& stack) noexcept {
  if (mprotect(stack.memory.data() - gap_, gap_, PROT_NONE) != 0) return false;
  stack.guard.store(Guard::kInUse, std::memory_order_relaxed);
  protected_.push_back(stack);
  ++protected_count_;
  --protections_left;
  return true;
}

bool Guards::unprotect_oldest() noexcept {
  for (std::size_t left = protected_count_; left > 0; --left) {
    Stack& oldest = *protected_.front();
    if (Guard idle = Guard::kIdle; oldest.guard.compare_exchange_strong(idle, Guard::kNone)) {
      mprotect(oldest.memory.data() - gap_, gap_, PROT_READ | PROT_WRITE);
      unlist(oldest);
      return true;
    }
    protected_.push_back(*protected_.pop_front());
  }
  return false;
}

void Guards::unlist(Stack& stack) noexcept {
  protected_.remove(stack);
  --protected_count_;
  ++protections_left;
}

void Guards::forget(Stack& stack) noexcept {
  const std::scoped_lock guard{lock_};
  if (protected_.contains(stack)) unlist(stack);
}

std::size_t Guards::count_among(std::size_t stacks) const noexcept {
  return method == Method::kProtection ? std::min(stacks, protected_count_.load()) : stacks;
}

}  // namespace weft::detail

#include "runtime/stack/layout.h"

#include <sys/auxv.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <fstream>
#include <string>

namespace weft::detail {
namespace {

// As Linux leaves below the main thread's stack.
constexpr std::size_t kGap = std::size_t{1} << 20;
constexpr std::size_t kMinGap = std::size_t{64} * 1024;
constexpr std::size_t kMinAffordable = std::size_t{256} * 1024;
constexpr std::size_t kPageTableSpan = std::size_t{2} << 20;
constexpr std::size_t kStagger = 4096;
// Half of the address space should hold this many stacks.
constexpr std::uint64_t kManyStacks = 16'384;

std::size_t round_up(std::size_t size, std::size_t unit) noexcept { return (size + unit - 1) / unit * unit; }

std::uint64_t room_for_one_stack() noexcept { return address_space() / 2 / kManyStacks; }

// Only strict overcommit counts memory that is mapped but not touched.
std::uint64_t commit_limit() noexcept try {
  int mode = 0;
  std::ifstream{"/proc/sys/vm/overcommit_memory"} >> mode;
  if (mode != 2) return UINT64_MAX;
  std::ifstream file{"/proc/meminfo"};
  for (std::string word; file >> word;) {
    if (std::uint64_t kibibytes = 0; word == "CommitLimit:" && file >> kibibytes) return kibibytes * 1024;
  }
  return UINT64_MAX;
} catch (const std::exception&) {
  return UINT64_MAX;
}

}  // namespace

// The name of the executable is at the top of the main stack, and so of the address space.
std::uint64_t address_space() noexcept {
  static const std::uint64_t of_kernel =
      std::min<std::uint64_t>(commit_limit(), std::bit_ceil(std::uint64_t{getauxval(AT_EXECFN)}));
  rlimit limit{};
  getrlimit(RLIMIT_AS, &limit);
  return std::min<std::uint64_t>(limit.rlim_cur, of_kernel);
}

std::size_t affordable_stack_size(std::size_t wanted) noexcept {
  return std::clamp<std::size_t>(std::bit_floor(room_for_one_stack()), kMinAffordable, wanted);
}

StackLayout::StackLayout(std::size_t stack_size, std::size_t head_size) noexcept {
  const auto page = static_cast<std::size_t>(getpagesize());
  if (stack_size < kPageTableSpan || page != kStagger) {
    alignment = page;
    head = round_up(head_size, page);
    gap = stack_size + kGap <= room_for_one_stack()
              ? kGap
              : round_up(std::clamp(stack_size / 4, kMinGap, kGap), page);
    stride = gap + round_up(stack_size, page);
  } else {
    alignment = kPageTableSpan;
    gap = kGap;
    head = alignment - gap;
    stagger = kStagger;
    stride = round_up(gap + stack_size + kStacksPerSlab * stagger, alignment);
  }
}

}  // namespace weft::detail

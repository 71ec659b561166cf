#include "server/http2/session_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <new>
#include <utility>

namespace weft::detail::http2 {
namespace {

constexpr std::size_t kSmallPage = 4096;
constexpr std::size_t kFramePayload = std::size_t{16} * 1024;

using Group = std::array<std::uint64_t, 64>;

constexpr std::size_t round_up(std::size_t size, std::size_t unit) noexcept {
  return (size + unit - 1) / unit * unit;
}

}  // namespace

struct SessionMemory::Pages {
  std::array<std::byte, 3 * kSmallPage> tables;
  std::array<std::byte, kFramePayload + 16> frames;  // With a frame's head.
};

SessionMemory::SessionMemory() {
  void* pages = nullptr;
  if (posix_memalign(&pages, kSmallPage, sizeof(Pages)) != 0) throw std::bad_alloc{};
  pages_.reset(new (pages) Pages);
}

// An idle session is restored in order to close. If malloc kept its pages, closing many would raise the
// memory in use.
SessionMemory::~SessionMemory() {
  if (was_ever_trimmed_) discard_pages();
}

nghttp2_mem SessionMemory::functions() noexcept {
  return {.mem_user_data = this,
          .malloc = [](std::size_t size,
                       void* self) { return static_cast<SessionMemory*>(self)->allocate(size); },
          .free =
              [](void* block, void* self) {
                if (static_cast<SessionMemory*>(self)->placed_extent(block) == 0) std::free(block);
              },
          .calloc =
              [](std::size_t count, std::size_t each, void* self) {
                std::size_t size = 0;
                if (__builtin_mul_overflow(count, each, &size)) return static_cast<void*>(nullptr);
                void* block = static_cast<SessionMemory*>(self)->allocate(size);
                return block ? std::memset(block, 0, size) : nullptr;
              },
          .realloc = [](void* block, std::size_t size,
                        void* self) { return static_cast<SessionMemory*>(self)->reallocate(block, size); }};
}

void* SessionMemory::allocate(std::size_t size) noexcept {
  if (is_placing_) [[unlikely]] {
    if (size > kFramePayload && size <= pages_->frames.size() && !std::exchange(has_frames_, true))
      return pages_->frames.data();
    if (size > 0 && size <= pages_->tables.size() - tables_size_) {
      std::byte* const block = &pages_->tables[tables_size_];
      const std::size_t before = tables().size();
      tables_size_ += static_cast<std::uint32_t>(round_up(size, alignof(std::max_align_t)));
      // Zero the new groups, so that trim() does not pack malloc's leftovers.
      std::ranges::fill(tables().subspan(before), std::byte{});
      return block;
    }
  }
  return std::malloc(size);
}

void* SessionMemory::reallocate(void* block, std::size_t size) noexcept {
  if (!block) return allocate(size);
  const std::size_t extent = placed_extent(block);
  if (extent == 0) return std::realloc(block, size);
  void* moved = std::malloc(size);
  return moved ? std::memcpy(moved, block, std::min(extent, size)) : nullptr;
}

std::size_t SessionMemory::placed_extent(const void* block) const noexcept {
  const auto offset =
      reinterpret_cast<std::uintptr_t>(block) - reinterpret_cast<std::uintptr_t>(pages_.get());
  return offset < sizeof(Pages) ? sizeof(Pages) - offset : 0;
}

std::span<std::byte> SessionMemory::tables() const noexcept {
  return std::span{pages_->tables}.first(round_up(tables_size_, sizeof(Group)));
}

void SessionMemory::trim() noexcept try {
  if (std::cmp_not_equal(getpagesize(), kSmallPage) || !packed_.empty()) return;
  std::vector<std::uint64_t> packed;
  for (std::span rest = tables(); !rest.empty(); rest = rest.subspan(sizeof(Group))) {
    Group group;
    std::memcpy(group.data(), rest.data(), sizeof(Group));
    const std::size_t mask = packed.size();
    packed.push_back(0);
    for (std::size_t i = 0; i < group.size(); ++i) {
      if (group[i] == 0) continue;
      packed[mask] |= std::uint64_t{1} << i;
      packed.push_back(group[i]);
    }
  }
  packed_.assign(packed.begin(), packed.end());  // With no spare capacity.
  discard_pages();
  was_ever_trimmed_ = true;
} catch (const std::bad_alloc&) {
  // The session stays as it is.
}

void SessionMemory::discard_pages() noexcept {
  madvise(pages_.get(), pages_->tables.size() + kFramePayload, MADV_DONTNEED);
}

void SessionMemory::unpack() noexcept {
  const std::vector<std::uint64_t> packed = std::exchange(packed_, {});
  auto next = packed.begin();
  for (std::span rest = tables(); !rest.empty(); rest = rest.subspan(sizeof(Group))) {
    Group group{};
    for (std::uint64_t mask = *next++; mask != 0; mask &= mask - 1) group[std::countr_zero(mask)] = *next++;
    std::memcpy(rest.data(), group.data(), sizeof(Group));
  }
}

}  // namespace weft::detail::http2

#pragma once

#include <nghttp2/nghttp2.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <span>
#include <vector>

namespace weft::detail::http2 {

/// The allocator of one nghttp2 session. The blocks that a session is created with are most of its size. One
/// is the buffer for outgoing frames, which holds nothing while the session is idle, and the others are
/// tables that hold mostly zeros. This puts them on pages of their own, which can go back to the kernel.
/// Everything else comes from malloc.
class SessionMemory {
 public:
  /// Throws std::bad_alloc.
  SessionMemory();
  SessionMemory(const SessionMemory&) = delete;
  SessionMemory& operator=(const SessionMemory&) = delete;
  ~SessionMemory();

  /// For creating the session, which this object must outlive.
  nghttp2_mem functions() noexcept;
  /// Call it once the session has been created. Later blocks come and go, so malloc suits them better.
  void stop_placing() noexcept { is_placing_ = false; }

  /// Gives the pages back, and keeps only those words of the tables that are not zero. The session must have
  /// sent all of its frames, and may not be used again before restore().
  void trim() noexcept;
  /// Does nothing unless the session is trimmed.
  void restore() noexcept {
    if (!packed_.empty()) [[unlikely]] {
      unpack();
    }
  }

 private:
  struct Pages;
  struct Free {
    void operator()(Pages* pages) const noexcept { std::free(pages); }
  };

  void* allocate(std::size_t size) noexcept;
  void* reallocate(void* block, std::size_t size) noexcept;
  /// The bytes from the block's start to the end of the pages. Zero if the block came from malloc.
  std::size_t placed_extent(const void* block) const noexcept;
  /// The part of the pages that tables have been placed in.
  std::span<std::byte> tables() const noexcept;
  void unpack() noexcept;
  void discard_pages() noexcept;

  std::unique_ptr<Pages, Free> pages_;
  // For each group of 64 words in tables(): a mask of those that are not zero, and then those words.
  std::vector<std::uint64_t> packed_;
  std::uint32_t tables_size_ = 0;
  bool is_placing_ = true;
  bool has_frames_ = false;
  bool was_ever_trimmed_ = false;
};

}  // namespace weft::detail::http2

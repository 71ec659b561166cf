#pragma once

#include <cstddef>
#include <new>
#include <utility>

#include "runtime/base/sanitizer.h"

namespace weft::detail {

/// A per-thread free list for the memory of small fibers, because malloc's own cache holds only a few blocks.
/// Only that thread uses it, as user code.
class BlockCache {
 public:
  static constexpr std::size_t kBlockSize = 232;

  BlockCache() noexcept = default;
  BlockCache(const BlockCache&) = delete;
  BlockCache& operator=(const BlockCache&) = delete;
  ~BlockCache() { clear(); }

  void* take() {
    if (!first_) return ::operator new(kBlockSize);
    unpoison(first_, kBlockSize);
    --size_;
    return std::exchange(first_, first_->next);
  }

  /// The block may come from any thread's take().
  void give(void* block) noexcept {
    if (size_ == kMaxBlocks) return ::operator delete(block);
    first_ = new (block) Block{first_};
    ++size_;
    poison(first_ + 1, kBlockSize - sizeof(Block));
  }

  void clear() noexcept {
    while (first_) ::operator delete(take());
  }

 private:
  static constexpr std::size_t kMaxBlocks = 1024;

  struct Block {
    Block* next;
  };

  Block* first_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace weft::detail

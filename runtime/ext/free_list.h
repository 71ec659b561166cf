#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>

#include <weft/detail/list.h>

#include "runtime/ext/per_processor.h"

namespace weft::detail {

/// Idle objects, for each processor, last in first out. T is a ListNode<T>. For fibers only.
///
/// Nobody waits for a shard. A fiber that finds its own taken, by a sweep or by one that was preempted there,
/// makes or frees its object instead.
template <class T>
class FreeList {
 public:
  explicit FreeList(std::size_t max_per_processor) noexcept : max_(max_per_processor) {}

  /// Null if there is none.
  std::unique_ptr<T> take() {
    Shard& shard = shards_.local();
    const std::unique_lock guard{shard, std::try_to_lock};
    if (!guard || shard.size == 0) return nullptr;
    shard.unwanted = std::min(shard.unwanted, --shard.size);
    return std::unique_ptr<T>{shard.items.pop_front()};
  }

  void give(std::unique_ptr<T> item) noexcept try {
    Shard& shard = shards_.local();
    const std::unique_lock guard{shard, std::try_to_lock};
    if (!guard || shard.size == max_) return;
    ++shard.size;
    shard.items.push_front(*item.release());
  } catch (const std::bad_alloc&) {
    // With no shard to be had, it is simply freed.
  }

  /// Frees those that have lain idle since the last sweep.
  void sweep() noexcept {
    shards_.for_each([](Shard& shard) {
      Shard surplus;  // It outlives the guard.
      const std::unique_lock guard{shard, std::try_to_lock};
      if (!guard) return;
      for (; shard.unwanted > 0; --shard.unwanted, --shard.size) {
        T& oldest = *shard.items.back();
        shard.items.remove(oldest);
        surplus.items.push_front(oldest);
      }
      shard.unwanted = shard.size;
    });
  }

  /// When nobody uses it.
  void clear() noexcept { shards_.clear(); }

 private:
  struct alignas(kCacheLine) Shard {
    ~Shard() {
      while (const T* item = items.pop_front()) delete item;
    }

    bool try_lock() noexcept { return !is_taken.exchange(true, std::memory_order_acquire); }
    void unlock() noexcept { is_taken.store(false, std::memory_order_release); }

    std::atomic<bool> is_taken{false};
    List<T> items;
    std::size_t size = 0;
    std::size_t unwanted = 0;  // The least size since the last sweep.
  };

  const std::size_t max_;
  PerProcessor<Shard> shards_{[] { return std::make_unique<Shard>(); }};
};

}  // namespace weft::detail

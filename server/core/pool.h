#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>

#include <weft/detail/list.h>

#include "server/core/per_processor.h"

namespace weft::detail {

/// Idle objects, for each processor, last in first out. T is a ListNode<T>. For fibers only.
///
/// Nobody waits for a shelf. A fiber that finds its own taken, by a sweep or by one that was preempted there,
/// makes or frees its object instead.
template <class T>
class Pool {
 public:
  explicit Pool(std::size_t most_for_each) noexcept : most_(most_for_each) {}

  /// Null if there is none.
  std::unique_ptr<T> take() {
    Shelf& shelf = shelves_.nearest();
    const std::unique_lock guard{shelf, std::try_to_lock};
    if (!guard || shelf.size == 0) return nullptr;
    shelf.unwanted = std::min(shelf.unwanted, --shelf.size);
    return std::unique_ptr<T>{shelf.items.pop_front()};
  }

  void give(std::unique_ptr<T> item) noexcept try {
    Shelf& shelf = shelves_.nearest();
    const std::unique_lock guard{shelf, std::try_to_lock};
    if (!guard || shelf.size == most_) return;
    ++shelf.size;
    shelf.items.push_front(*item.release());
  } catch (const std::bad_alloc&) {
    // With no shelf to be had, it is simply freed.
  }

  /// Frees those that have lain idle since the last sweep.
  void sweep() noexcept {
    shelves_.for_each([](Shelf& shelf) {
      Shelf surplus;  // It outlives the guard.
      const std::unique_lock guard{shelf, std::try_to_lock};
      if (!guard) return;
      for (; shelf.unwanted > 0; --shelf.unwanted, --shelf.size) {
        T& oldest = *shelf.items.back();
        shelf.items.remove(oldest);
        surplus.items.push_front(oldest);
      }
      shelf.unwanted = shelf.size;
    });
  }

  /// When nobody uses it.
  void clear() noexcept { shelves_.clear(); }

 private:
  struct alignas(kCacheLine) Shelf {
    ~Shelf() {
      while (const T* item = items.pop_front()) delete item;
    }

    bool try_lock() noexcept { return !is_taken.exchange(true, std::memory_order_acquire); }
    void unlock() noexcept { is_taken.store(false, std::memory_order_release); }

    std::atomic<bool> is_taken{false};
    List<T> items;
    std::size_t size = 0;
    std::size_t unwanted = 0;  // The least size since the last sweep.
  };

  const std::size_t most_;
  PerProcessor<Shelf> shelves_{[] { return std::make_unique<Shelf>(); }};
};

}  // namespace weft::detail

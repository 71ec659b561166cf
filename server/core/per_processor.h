#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <utility>

#include "runtime/sched/section.h"
#include "runtime/sched/worker.h"

namespace weft::detail {

/// One T for each processor of a runtime, made when a fiber there first wants it.
template <class T>
class PerProcessor {
 public:
  using Make = std::function<std::unique_ptr<T>()>;

  explicit PerProcessor(Make make) : make_(std::move(make)) {}
  PerProcessor(const PerProcessor&) = delete;
  PerProcessor& operator=(const PerProcessor&) = delete;
  ~PerProcessor() { clear(); }

  /// Calls `use` on the calling fiber's, as runtime code. No other fiber uses that one meanwhile.
  template <class Use>
  decltype(auto) update(Use use) {
    for (int id = 0;; create(id)) {
      const RuntimeSection section;
      id = Worker::current()->processor()->id;
      if (T* own = slots_[id].load(std::memory_order_acquire)) [[likely]] {
        return use(*own);
      }
    }
  }

  /// That of the processor which the calling fiber had just now. It is for a T that guards itself.
  T& nearest() {
    const int id = Worker::current()->processor()->id;
    if (!slots_[id].load(std::memory_order_relaxed)) [[unlikely]] {
      create(id);
    }
    return *slots_[id].load(std::memory_order_acquire);
  }

  /// For any thread, which may touch only what is atomic or guarded.
  template <class Visit>
  void for_each(Visit visit) const {
    for (const std::atomic<T*>& slot : slots_) {
      if (T* each = slot.load(std::memory_order_acquire)) visit(*each);
    }
  }

  /// When nobody uses any.
  void clear() noexcept {
    for (std::atomic<T*>& slot : slots_) delete slot.exchange(nullptr);
  }

 private:
  [[gnu::noinline]] void create(int id) {
    T* made = make_().release();
    if (T* none = nullptr; !slots_[id].compare_exchange_strong(none, made)) delete made;
  }

  Make make_;
  std::array<std::atomic<T*>, kMaxProcessors> slots_{};
};

}  // namespace weft::detail

#pragma once

#include <atomic>

#include <weft/detail/list.h>

#include "runtime/sched/worker_record.h"

namespace weft::detail {

/// A first-in, first-out list of workers, guarded by the dispatcher's lock. Any thread may read its size.
class WorkerList {
 public:
  int size() const noexcept { return size_.load(std::memory_order_relaxed); }
  WorkerRecord* front() const noexcept { return workers_.front(); }
  WorkerRecord* back() const noexcept { return workers_.back(); }
  void push(WorkerRecord& worker) noexcept {
    workers_.push_back(worker);
    size_.store(size() + 1, std::memory_order_relaxed);
  }
  void remove(WorkerRecord& worker) noexcept {
    workers_.remove(worker);
    size_.store(size() - 1, std::memory_order_relaxed);
  }

  /// The oldest worker that `matches`, or null.
  template <class Predicate>
  WorkerRecord* find(Predicate matches) const noexcept {
    WorkerRecord* worker = front();
    while (worker && !matches(*worker)) worker = worker->list_next;
    return worker;
  }

 private:
  List<WorkerRecord> workers_;
  std::atomic<int> size_{0};
};

}  // namespace weft::detail

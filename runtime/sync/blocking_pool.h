#pragma once

#include <atomic>
#include <list>
#include <source_location>
#include <thread>

#include <weft/detail/function.h>
#include <weft/detail/list.h>
#include <weft/sync.h>

#include "runtime/sched/blocking_executor.h"
#include "runtime/sync/permits.h"

namespace weft::detail {

/// Plain threads that run calls for fibers. They are made on demand, and end when they have long been idle.
class BlockingPool final : public BlockingExecutor {
 public:
  BlockingPool(int threads, const char* name) noexcept : name_(name), room_(threads) {}
  ~BlockingPool() { stop(); }

  void run(FunctionRef fn, std::source_location where) override;

  /// Joins the threads. No call may be running.
  void stop() noexcept;

  int busy() const noexcept { return busy_.load(std::memory_order_relaxed); }
  int queued() const noexcept { return queued_.load(std::memory_order_relaxed); }
  int threads() const noexcept { return thread_count_.load(std::memory_order_relaxed); }

 private:
  struct Call;

  void submit(Call& call);
  void serve(std::list<std::thread>::iterator self) noexcept;

  const char* const name_;
  Permits room_;
  std::atomic<int> busy_{0};
  std::atomic<int> queued_{0};
  std::atomic<int> thread_count_{0};

  Mutex mutex_;
  ConditionVariable changed_;
  List<Call> calls_;
  int unfinished_ = 0;
  bool stopping_ = false;
  std::list<std::thread> threads_;
  std::thread ended_;  // Each thread that ends joins the one before it.
};

}  // namespace weft::detail

#pragma once

#include <array>
#include <atomic>
#include <string>
#include <utility>

#include "runtime/account/thread_use.h"
#include "runtime/base/bytes.h"
#include "runtime/base/counter.h"

namespace weft::detail {

/// What one kind of request, such as a route, has cost: its handlers, and the fibers that they started.
/// It lives for ever, since an orphan may outlive its server. For any thread.
class CpuAccount {
 public:
  static CpuAccount& named(const std::string& name);
  /// The one at this address, or null.
  static const CpuAccount* at(std::uintptr_t address);

  explicit CpuAccount(std::string name) noexcept : name_(std::move(name)) {}

  const char* name() const noexcept { return text_; }

  void charge(int processor, Duration time) noexcept {
    shards_[static_cast<unsigned>(processor) % shards_.size()].nanoseconds.add_shared(time.count());
  }
  Duration cpu_time() const noexcept;

  Counter preemptions;
  Counter handoffs;
  ThreadUse threads;
  /// What its waiting requests hold.
  std::atomic<Bytes> memory{0};

 private:
  friend struct DebuggerMap;

  // So that processors seldom share a cache line.
  struct alignas(64) Shard {
    Counter nanoseconds;
  };

  const std::string name_;
  const char* const text_ = name_.c_str();
  std::array<Shard, 16> shards_;
};

}  // namespace weft::detail

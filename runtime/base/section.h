#pragma once

#include <mutex>

#include <weft/detail/lock.h>

namespace weft::detail {

/// Marks runtime code on a fiber. It waits for a processor if the fiber has lost its own, and keeps that
/// processor to the end of the block. It nests, and does nothing on a plain thread.
///
/// A preempted thread may hold any lock, malloc's included, and only the runtime can resume it. So runtime
/// code never allocates, frees, throws, logs or runs users' code.
class RuntimeSection {
 public:
  RuntimeSection() noexcept;
  RuntimeSection(const RuntimeSection&) = delete;
  RuntimeSection& operator=(const RuntimeSection&) = delete;
  ~RuntimeSection();
};

/// A RuntimeSection that holds a Lock.
template <class AnyLock>
class Critical {
 public:
  explicit Critical(AnyLock& lock) noexcept : guard_(lock) {}

 private:
  RuntimeSection section_;
  std::scoped_lock<AnyLock> guard_;
};

}  // namespace weft::detail

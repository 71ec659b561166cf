#include "runtime/account/memory_pressure.h"

#include <algorithm>
#include <cstdlib>

#include "runtime/account/thread_heap.h"
#include "runtime/base/section.h"
#include "runtime/cgroup/memory.h"

namespace weft::detail {
namespace {

// For what grows before anyone can stop it. A thread can fill some megabytes in a few milliseconds, and every
// client can fill its socket's buffers.
Bytes margin_for(Bytes limit) noexcept {
  const int part = cgroup::MemoryGauge::of_process().counts_sockets() ? 8 : 20;
  return std::clamp(limit / part, 4 * kMiB, 128 * kMiB);
}

}  // namespace

void MemoryPressure::note(Bytes change) noexcept {
  for (std::atomic<Bytes>* left : {&free_for_jobs_, &free_, &headroom_}) left->fetch_sub(change, kRelaxed);
  add_churn(std::abs(change));
}

void MemoryPressure::note_spawned(Bytes stacks) noexcept {
  free_for_jobs_.fetch_sub(stacks, kRelaxed);
  add_churn(stacks);
}

// Freed memory counts as free at once, although the allocator keeps its pages, and may not use them again. So
// freeing makes the estimate doubtful, just as allocating does.
void MemoryPressure::add_churn(Bytes amount) noexcept {
  churn_.fetch_add(amount, kRelaxed);
  if (Event* event = is_stale() ? watcher.load() : nullptr) event->set();
}

void MemoryPressure::add(Limit& limit) noexcept {
  {
    const Critical critical{lock_};
    limits_.push_back(limit);
  }
  follow_limits();
}

void MemoryPressure::remove(Limit& limit) noexcept {
  {
    const Critical critical{lock_};
    limits_.remove(limit);
  }
  follow_limits();
}

void MemoryPressure::follow_limits() noexcept {
  const auto ceiling = static_cast<Bytes>(cgroup::MemoryGauge::of_process().ceiling());
  {
    const Critical critical{lock_};
    std::uint64_t resident = kPlenty;
    bool is_off = !limits_.empty();
    for (const Limit* each = limits_.front(); each; each = each->list_next) {
      resident = std::min(resident, each->resident.value_or(kPlenty));
      is_off = is_off && each->resident == UINT64_MAX;
    }
    ceiling_ = is_off ? kPlenty : ceiling;
    max_resident_ = static_cast<Bytes>(resident);
    limit_ = std::min<Bytes>(ceiling_, max_resident_);
    margin_ = margin_for(limit_);
    tight_below_ = limit_ / 2;
  }
  measure();
}

void MemoryPressure::measure() noexcept {
  const bool was_tight = is_tight();
  if (was_tight) allocator::purge();
  read_gauge();
  if (!was_tight && is_tight()) {
    allocator::purge();
    read_gauge();
  }
  if (!is_tight()) return;
  const Critical critical{lock_};
  for (const Limit* each = limits_.front(); each; each = each->list_next) each->found_tight->set();
}

Bytes MemoryPressure::read_headroom() const noexcept {
  const Bytes ceiling = ceiling_;
  return ceiling == kPlenty ? kPlenty
                            : ceiling - static_cast<Bytes>(cgroup::MemoryGauge::of_process().used());
}

void MemoryPressure::read_gauge() noexcept {
  {
    const RuntimeSection section;
    for_each_thread([](ThreadHeap& thread) { thread.take_unreported(); });
  }
  churn_.store(0, kRelaxed);
  const std::uint64_t reading = ++readings_begun_;
  const cgroup::MemoryGauge& gauge = cgroup::MemoryGauge::of_process();
  const Bytes headroom = read_headroom();
  const Bytes allowed =
      max_resident_ == kPlenty ? kPlenty : max_resident_ - static_cast<Bytes>(gauge.resident());
  const Bytes free = std::min(headroom - margin(), allowed);
  const Critical critical{lock_};
  // This thread may have been preempted since it read, for long enough to fill or free most of the memory.
  if (reading < latest_reading_) return;
  latest_reading_ = reading;
  used_.store(limit_ - (limit_ == ceiling_ ? headroom : allowed), kRelaxed);
  headroom_.store(headroom, kRelaxed);
  free_for_jobs_.fetch_add(free - free_.exchange(free, kRelaxed), kRelaxed);
}

void MemoryPressure::attach(ThreadHeap& thread) noexcept {
  const std::scoped_lock guard{lock_};
  threads_.push_back(thread);
}

void MemoryPressure::detach(ThreadHeap& thread) noexcept {
  const std::scoped_lock guard{lock_};
  threads_.remove(thread);
}

}  // namespace weft::detail

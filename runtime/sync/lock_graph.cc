#include "runtime/sync/lock_graph.h"

#include <algorithm>
#include <array>

#include <weft/sync.h>

#include "runtime/base/section.h"

namespace weft::detail {
namespace {

constexpr std::size_t kBuckets = 1021;
constexpr std::size_t kMaxNamed = 8;

Lock graph_lock;
std::array<List<LockGraphEdge>, kBuckets> edges;
std::size_t edge_count = 0;

List<LockGraphEdge>& bucket_of(const Waiter* waiter) noexcept {
  return edges[reinterpret_cast<std::uintptr_t>(waiter) % kBuckets];
}

[[noreturn]] void throw_deadlock(std::span<const FiberInfo> named, std::size_t length) {
  std::string message = "deadlock: ";
  for (std::size_t i = 0; i < named.size(); ++i) {
    const std::size_t next = (i + 1) % length;
    message += i == 0 ? "" : "; ";
    message += describe(named[i]) + ", held by ";
    message += next < named.size() ? name_of(named[next]) : "the next of " + std::to_string(length);
  }
  throw Deadlock{message};
}

}  // namespace

LockGraphEdge::LockGraphEdge(Waiter& self, const std::atomic<std::uintptr_t>& mutex_state,
                             std::source_location where)
    : waiter_(self), mutex_state_(mutex_state), where_(where) {
  if (self.mutexes_held == 0) return;
  std::array<FiberInfo, kMaxNamed> cycle;
  std::size_t length = 0;
  {
    const Critical critical{graph_lock};
    length = find_cycle(cycle);
    listed_ = length == 0;
    if (listed_) {
      bucket_of(&self).push_back(*this);
      ++edge_count;
      return;
    }
  }
  throw_deadlock(std::span{cycle}.first(std::min(length, kMaxNamed)), length);
}

LockGraphEdge::~LockGraphEdge() {
  if (!listed_) return;
  const Critical critical{graph_lock};
  bucket_of(&waiter_).remove(*this);
  --edge_count;
}

const Waiter* LockGraphEdge::owner() const noexcept {
  return reinterpret_cast<const Waiter*>(mutex_state_.load(std::memory_order_acquire) & ~kFlagBit);
}

// An owner's address is only compared, not dereferenced, until its edge is found. An owner with an edge is
// inside lock(), so it is alive and releases no Mutex. It may just have been handed the Mutex that its edge
// names, which could make this loop; the bound on steps covers that.
std::size_t LockGraphEdge::find_cycle(std::span<FiberInfo> cycle) const noexcept {
  const LockGraphEdge* edge = this;
  for (std::size_t length = 0; length <= edge_count; ++length) {
    if (length < cycle.size()) {
      cycle[length] = inspect(edge->waiter_);
      cycle[length].wait_kind = WaitKind::kMutex;
      cycle[length].wait_site = edge->where_;
    }
    const Waiter* owner = edge->owner();
    if (owner == &waiter_) return length + 1;
    LockGraphEdge* next = bucket_of(owner).front();
    while (next && &next->waiter_ != owner) next = List<LockGraphEdge>::next(*next);
    if (!next || next == edge) break;
    edge = next;
  }
  return 0;
}

}  // namespace weft::detail

#include "server/transport/connection_table.h"

#include <linux/sock_diag.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>

namespace weft::detail {
namespace {

// Eviction looks at no more than this many, so its cost does not grow with the table.
constexpr std::size_t kSampledPerShard = 256;

/// The kernel's memory for bytes that are unread, unsent or unacknowledged. It charges whole pages.
Bytes bytes_held(Connection& connection) noexcept {
  std::array<std::uint32_t, SK_MEMINFO_VARS> counts{};
  socklen_t size = sizeof(counts);
  getsockopt(connection.transport().socket().fd(), SOL_SOCKET, SO_MEMINFO, counts.data(), &size);
  const Bytes held = Bytes{counts[SK_MEMINFO_RMEM_ALLOC]} + counts[SK_MEMINFO_WMEM_QUEUED];
  const Bytes page = getpagesize();
  return (held + page - 1) / page * page;
}

/// Frees the socket's buffers at once, and makes its owner's calls fail. See connect(2) on AF_UNSPEC.
void disconnect(Connection& connection) noexcept {
  const sockaddr nowhere{.sa_family = AF_UNSPEC};
  [[maybe_unused]] const int ignored =
      connect(connection.transport().socket().fd(), &nowhere, sizeof(nowhere));
}

}  // namespace

ConnectionTable::Hold::Hold(ConnectionTable& table) noexcept : table_(&table) {
  ++table.users_;
  ++table.holds_;
}

ConnectionTable::Hold::~Hold() {
  if (table_) table_->count_down(table_->holds_);
}

ConnectionTable::Shard& ConnectionTable::shard_of(Connection& connection) noexcept {
  return shards_[static_cast<std::size_t>(connection.transport().socket().fd()) % shards_.size()];
}

void ConnectionTable::open(const ContextHandle& parent) {
  for (Shard& shard : shards_) shard.context = parent.make_child();
}

void ConnectionTable::start(Connection& connection) noexcept {
  ++users_;
  ++size_;
  Shard& shard = shard_of(connection);
  {
    const std::scoped_lock guard{shard.mutex};
    shard.connections.push_back(connection);
  }
  connection.start(shard.context);
}

void ConnectionTable::remove(Connection& connection) noexcept {
  Shard& shard = shard_of(connection);
  const std::scoped_lock guard{shard.mutex};
  shard.connections.remove(connection);
}

void ConnectionTable::release() noexcept { count_down(size_); }

void ConnectionTable::count_down(std::atomic<std::size_t>& count) noexcept {
  --count;
  if (notifies_of_closes) wakeup.notify();
  --users_;
}

void ConnectionTable::join() noexcept {
  notifies_of_closes = true;
  wakeup.wait_until([this] { return is_unused(); }, WaitKind::kJoin, Interruptible::kNo);
  // The last ones are a few instructions from done.
  while (users_ > 0)
    wakeup.wait_until([] { return false; }, WaitKind::kJoin, Interruptible::kNo, now() + 100us);
  for (Shard& shard : shards_) shard.context = {};
}

template <class Visit>
void ConnectionTable::for_each(Visit visit, std::size_t max_per_shard) noexcept {
  for (Shard& shard : shards_) {
    const std::scoped_lock guard{shard.mutex};
    Connection* each = shard.connections.front();
    for (std::size_t seen = 0; each && seen < max_per_shard; ++seen, each = List<Connection>::next(*each))
      visit(*each);
  }
}

bool ConnectionTable::evict_longest_idle(Duration min_idle, RefusalCause cause) noexcept {
  const auto idle_since = [cause](const Connection& each) {
    return cause == RefusalCause::kMemory ? each.idle_since_for_memory() : each.idle_since();
  };
  const TimePoint youngest = now() - min_idle;
  TimePoint oldest = kNever;
  for_each([&](const Connection& each) { oldest = std::min(oldest, idle_since(each)); }, kSampledPerShard);
  const TimePoint cutoff = oldest > youngest ? youngest : oldest + (youngest - oldest) / 32;
  // The sample goes to the back, so that the next call looks at other connections.
  for (Shard& shard : shards_) {
    const std::scoped_lock guard{shard.mutex};
    const Connection* const last = shard.connections.back();
    for (std::size_t seen = 0; last && seen < kSampledPerShard; ++seen) {
      Connection& each = *shard.connections.pop_front();
      shard.connections.push_back(each);
      if (oldest <= youngest && idle_since(each) <= cutoff) {
        each.evict();
        refusals_.count(cause);
      }
      if (&each == last) break;
    }
  }
  return oldest <= youngest;
}

bool ConnectionTable::reset_full(const Excess& excess) noexcept {
  // A connection that wakes with little in its socket is about to read it, which frees it too.
  full_at_waking_ = std::max(excess.full_at, kFullSocket);
  reset_cause_ = excess.cause;
  to_free_ = excess.bytes;
  for_each([&](Connection& each) {
    if (to_free_ > 0) reset_if_holds(each, excess.full_at);
  });
  return to_free_.exchange(0) < excess.bytes;
}

void ConnectionTable::reset_if_holds(Connection& connection, Bytes full_at) noexcept {
  const Bytes held = bytes_held(connection);
  if (held < full_at) return;
  to_free_ -= held;
  disconnect(connection);
  refusals_.count(reset_cause_);
}

}  // namespace weft::detail

#include "server/client/connection_pool.h"

#include <sys/un.h>

#include <algorithm>
#include <mutex>
#include <stdexcept>
#include <utility>

#include "runtime/ext/context.h"
#include "server/client/failure.h"

namespace weft::detail {

ConnectionPool::ConnectionPool(const http::ClientOptions& options, std::optional<Duration> max_wait)
    : options_(options), max_wait_(max_wait.value_or(options.connect_timeout)), tls_(options) {
  if (options.max_connections_per_host == 0 || options.max_header_size == 0)
    throw std::invalid_argument("a client's max_connections_per_host and max_header_size must be at least 1");
  if (options.connect_timeout <= Duration::zero() || options.progress_timeout <= Duration::zero() ||
      options.idle_timeout < Duration::zero()) {
    throw std::invalid_argument("a client's timeouts must be positive; only idle_timeout may be zero");
  }
  if (options.unix_socket.size() >= sizeof(sockaddr_un::sun_path) ||
      options.unix_socket.find('\0') != std::string::npos)
    throw std::invalid_argument("a Unix socket's path must have at most 107 bytes, and no NUL");
}

ConnectionPool::Lease::Lease(ConnectionPool& pool, const Destination& destination) : pool_(&pool) {
  const http::ClientOptions& options = pool_->options_;
  const std::scoped_lock guard{pool_->mutex_};
  host_ = pool_->hosts_.find(destination);
  if (host_ == pool_->hosts_.end()) {
    host_ =
        pool_->hosts_
            .try_emplace(destination, address_to_dial(destination, options), options.max_connections_per_host)
            .first;
  }
  ++host_->second.leases;
}

ConnectionPool::Lease::~Lease() {
  Host& host = host_->second;
  connection_.reset();
  release_permit();
  const std::scoped_lock guard{pool_->mutex_};
  if (--host.leases == 0 && host.idle.empty()) pool_->hosts_.erase(host_);
}

void ConnectionPool::Lease::await_permit(TimePoint deadline) {
  deadline_ = deadline;
  Permits& permits = host_->second.permits;
  permit_ = permits.try_acquire();
  if (permit_) return;

  metrics().pool_waits.add();
  const TimePoint start = now();
  try {
    permit_ = permits.acquire(pool_->max_wait_, std::source_location::current(), deadline);
  } catch (const Cancelled&) {
    // It is thrown again below, once the wait is counted.
  }
  metrics().pool_wait_seconds.add(to_seconds(now() - start));
  throw_if_cancelled();
  if (!permit_) {
    throw CallFailure{now() >= deadline ? FailureKind::kTimeout : FailureKind::kOverloaded,
                      "every connection stayed in use for too long"};
  }
}

bool ConnectionPool::Lease::reuse() {
  std::vector<Idle>& idle = host_->second.idle;
  do {
    connection_.reset();
    const std::scoped_lock guard{pool_->mutex_};
    if (idle.empty() || idle.back().expiry <= now()) return false;
    connection_ = std::move(idle.back().connection);
    idle.pop_back();
  } while (!connection_->is_quiet());
  connection_->set_deadline(deadline_);
  return true;
}

void ConnectionPool::Lease::connect() {
  connection_.reset();
  connection_ = std::make_unique<UpstreamConnection>(host_->first, pool_->options_, pool_->tls_, deadline_);
  metrics().connections.add();
}

void ConnectionPool::Lease::release_permit() noexcept { permit_ = {}; }

void ConnectionPool::Lease::keep(std::optional<Duration> upstreams_idle_timeout) noexcept try {
  Duration timeout = pool_->options_.idle_timeout;
  // The upstream's clock started first, and the next request takes time to reach it.
  if (const auto theirs = upstreams_idle_timeout)
    timeout = std::min(timeout, *theirs - std::min<Duration>(*theirs / 2, 1s));

  const std::scoped_lock guard{pool_->mutex_};
  if (pool_->is_closed_ || !permit_ || timeout == Duration::zero()) return;
  const TimePoint expiry = deadline_after(timeout);
  if (pool_->reaper_.expired() && expiry != kNever) pool_->start_reaper();
  std::vector<Idle>& idle = host_->second.idle;
  idle.insert(std::ranges::upper_bound(idle, expiry, {}, &Idle::expiry), {std::move(connection_), expiry});
  if (expiry < pool_->next_expiry_) pool_->expiry_moved_.notify_all();
} catch (const std::exception&) {
  // There is no memory, or the runtime is ending. The call has succeeded all the same.
}

void ConnectionPool::close() noexcept {
  const std::scoped_lock guard{mutex_};
  is_closed_ = true;
  expire(kNever);
  expiry_moved_.notify_all();
}

// At the root, since `detach` would keep the context values of whichever call came first.
void ConnectionPool::start_reaper() {
  const auto alive = std::make_shared<bool>();
  auto reaper = [pool = shared_from_this(), alive] { pool->reap(); };
  ContextHandle::of_runtime().spawn({.daemon = true}, reaper);
  reaper_ = alive;
}

void ConnectionPool::reap() {
  std::unique_lock lock{mutex_};
  try {
    while ((next_expiry_ = expire(now())) != kNever) expiry_moved_.wait_until(lock, next_expiry_);
  } catch (const Cancelled&) {
    expire(kNever);  // The runtime is ending.
  }
  reaper_.reset();
}

TimePoint ConnectionPool::expire(TimePoint time) noexcept {
  TimePoint next = kNever;
  for (auto place = hosts_.begin(); place != hosts_.end();) {
    Host& host = place->second;
    host.idle.erase(host.idle.begin(), std::ranges::upper_bound(host.idle, time, {}, &Idle::expiry));
    if (!host.idle.empty()) next = std::min(next, host.idle.front().expiry);
    place = host.idle.empty() && host.leases == 0 ? hosts_.erase(place) : std::next(place);
  }
  return next;
}

}  // namespace weft::detail

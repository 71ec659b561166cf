#include "server/core/server_state.h"

#include <poll.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <vector>

#include <weft/log.h>
#include <weft/task.h>

#include "runtime/log/rate_limiter.h"
#include "runtime/netpoll/socket_io.h"
#include "runtime/sched/section.h"
#include "server/core/connection.h"
#include "server/core/server_options.h"
#include "server/http2/pools.h"
#include "server/tls/terminator.h"

namespace weft::detail {
namespace {

constexpr int kAcceptsPerTurn = 64;
constexpr Duration kRoomRetry = 100ms;
constexpr Duration kSweepInterval = 4s;

// A connection that was used more recently than this probably has a request on its way.
constexpr Duration kLeastIdleToEvict = 1s;
// How long a request that was already sent when the drain began has to arrive.
constexpr Duration kIdleGrace = 250ms;
// A stream's write has a tenth of the drain to finish. With all of it, one lost client would slow a rollout.
constexpr int kDrainOverStreamGrace = 10;

bool has_backlog(PollRecord& listening) noexcept {
  listening.take_readiness(Interest::kRead);
  pollfd backlog{.fd = listening.fd(), .events = POLLIN};
  return poll(&backlog, 1, 0) != 0;
}

template <class Visit>
void for_each_connection(Scope& scope, Visit visit) noexcept {
  const RuntimeSection section;
  scope.walk([&](const Scope& top) {
    for (Waiter* member = top.members().front(); member; member = List<Waiter>::next(*member)) {
      visit(static_cast<Connection&>(*member));
    }
    return false;
  });
}

}  // namespace

ServerState::ServerState(net::Listener listener, const http::Router& routes,
                         const http::ServerOptions& options)
    : options_(validated(options)),
      tls_(options.tls_cert.empty() ? nullptr
                                    : std::make_unique<TlsTerminator>(options.tls_cert, options.tls_key)),
      max_connections_(options.max_connections ? *options.max_connections
                                               : affordable_connections(tls_ != nullptr)),
      service_(routes),
      listener_(std::move(listener)),
      address_(listener_.address()),
      port_(listener_.port()),
      counters_(service_.route_names()),
      reception_(options_, service_, counters_),
      sessions_(*this),
      http2_pools_(std::make_unique<http2::Pools>(*this)) {
  if (address_.empty()) throw std::invalid_argument("the server's listener is closed");
}

ServerState::~ServerState() = default;

void ServerState::run() {
  Waiter& self = Waiter::current();
  if (!self.fiber())
    throw std::logic_error("Server::run must be called in a fiber: wrap it in weft::run, or use http::serve");
  if (has_run_.exchange(true)) throw std::logic_error("a Server runs only once");
  PollRecord& listening = *NetAccess::descriptor(listener_);
  if (const std::error_code error = listening.enrol())
    throw std::system_error(error, "cannot poll the listener");
  std::vector<Task<void>> tls_fibers;
  if (tls_) {
    tls_fibers.push_back(async([this] { tls_->keep_fresh(); }));
    tls_fibers.push_back(async([this] { courier_.run(); }));
  }
  scope_.reset(new Scope(self.scope, {}));
  scope_->link();
  stream_scope_.reset(new Scope(scope_.get(), {}));
  stream_scope_->link();
  listening.set_resident(&self);
  set_acceptor(&self);

  const bool was_shut_down = accept_until_shutdown();
  if (was_shut_down) accept_waiting();  // Those in the backlog would be reset.
  listener_.close();
  is_draining_ = awaits_closes_ = true;
  stream_scope_->nudge_subtree();
  const bool is_drained = was_shut_down && drain();

  scope_->end(Cause::kShutdown);
  wait_until_empty(kNever, Interruptible::kNo);
  set_acceptor(nullptr);  // The lock also lets the last connection finish with the server.
  sessions_.clear();
  http2_pools_->clear();
  reception_.spares().clear();
  stream_scope_.reset();
  scope_.reset();
  if (!is_drained) throw_if_cancelled();
}

void ServerState::sweep_pools_if_due() noexcept {
  const TimePoint time = now();
  if (time < next_sweep_) return;
  next_sweep_ = time + kSweepInterval;
  sessions_.sweep();
  http2_pools_->sweep();
  reception_.spares().sweep();
}

bool ServerState::accept_until_shutdown() {
  Waiter& self = Waiter::current();
  PollRecord& listening = *NetAccess::descriptor(listener_);
  while (!is_draining()) {
    sweep_pools_if_due();
    WaitEnd end = WaitEnd::kReady;
    const int error = accept_waiting();
    if (error == 0) {
      yield_now();
    } else if (error == EAGAIN) {
      Wait wait{self, WaitKind::kRead, std::source_location::current(), Interruptible::kYes, next_sweep_};
      end = wait.until([&] { return listening.is_ready(Interest::kRead) || is_draining(); });
    } else {
      // No new edge will come for those that already wait, so it tries again by itself.
      if (error != EUSERS) reception_.count(RefusalCause::kDescriptors);
      static log::RateLimiter limiter{10s};
      if (limiter.admit()) {
        log::warn("cannot accept connections for now",
                  {{"reason", error == EUSERS ? "max_connections is reached" : strerrordesc_np(error)},
                   {"connections", connections_.load()}});
      }
      end = wait_for_room(kRoomRetry);
    }
    if (end == WaitEnd::kInterrupted || is_interrupted(self)) return false;
  }
  return true;
}

// Returns why it stopped: zero to let others run, or EUSERS if a client waits and there is no room for it.
int ServerState::accept_waiting() noexcept {
  PollRecord& listening = *NetAccess::descriptor(listener_);
  for (int accepted = 0; accepted < kAcceptsPerTurn || is_draining(); ++accepted) {
    const bool is_full = connections_ >= max_connections_;
    // An accept that finds nobody has still made and freed a socket, which costs several times this look.
    if ((is_full || accepted > 0) && !has_backlog(listening)) return EAGAIN;
    if (is_full) return EUSERS;
    Descriptor socket;
    SocketAddress peer;
    if (const int error = try_accept(listening, socket, peer).error) return error;
    auto* connection = new (std::nothrow) Connection(*this, std::move(socket), peer);
    if (!connection) return ENOMEM;
    ++connections_;
    connection->start(*scope_);
  }
  return 0;
}

WaitEnd ServerState::wait_for_room(Duration longest) {
  const std::size_t before = connections_;
  awaits_closes_ = true;
  // Looking at every connection takes a while, so it is not done for each one that is let in.
  if (const TimePoint start = now(); start >= next_eviction_) {
    close_longest_idle();
    next_eviction_ = now() + 10 * (now() - start);
  }
  Wait wait{Waiter::current(), WaitKind::kRead, std::source_location::current(), Interruptible::kYes,
            now() + longest};
  const WaitEnd end = wait.until([&] { return connections_ < before || is_draining(); });
  awaits_closes_ = false;
  return end;
}

// Closes the oldest, and those about as old: up to a thirty-second of the way to the youngest that may go.
void ServerState::close_longest_idle() noexcept {
  const TimePoint youngest = now() - kLeastIdleToEvict;
  TimePoint oldest = kNever;
  for_each_connection(*scope_, [&](const Connection& each) { oldest = std::min(oldest, each.idle_since()); });
  if (oldest > youngest) return;
  for (std::size_t closed = close_idle_since(oldest + (youngest - oldest) / 32); closed > 0; --closed)
    reception_.count(RefusalCause::kConnectionLimit);
}

// A cutoff of kNever nudges even the busy ones, since one that is just going idle may not have seen it.
std::size_t ServerState::close_idle_since(TimePoint cutoff) noexcept {
  idle_cutoff_ = cutoff;
  std::size_t nudged = 0;
  for_each_connection(*scope_, [&](Connection& each) {
    if (each.idle_since() > cutoff) return;
    each.nudge();
    ++nudged;
  });
  return nudged;
}

bool ServerState::drain() {
  const TimePoint deadline = deadline_after(options_.shutdown_timeout);
  const TimePoint stream_deadline = deadline_after(options_.shutdown_timeout / kDrainOverStreamGrace);
  if (wait_until_empty(std::min(now() + kIdleGrace, deadline), Interruptible::kYes) == WaitEnd::kInterrupted)
    return false;
  close_idle_since(kNever);
  if (wait_until_empty(stream_deadline, Interruptible::kYes) == WaitEnd::kInterrupted) return false;
  stream_scope_->end(Cause::kShutdown);
  const WaitEnd end = wait_until_empty(deadline, Interruptible::kYes);
  if (end == WaitEnd::kTimeout)
    log::warn("the drain timed out, so what is left is cancelled", {{"connections", connections_.load()}});
  return end != WaitEnd::kInterrupted;
}

WaitEnd ServerState::wait_until_empty(TimePoint deadline, Interruptible interruptible) noexcept {
  Wait wait{Waiter::current(), WaitKind::kJoin, std::source_location::current(), interruptible, deadline};
  return wait.until([this] { return connections_ == 0 && keepers_ == 0; });
}

void ServerState::shutdown() noexcept {
  const Critical critical{lock_};
  is_draining_ = true;
  if (acceptor_) acceptor_->nudge();
}

void ServerState::set_acceptor(Waiter* acceptor) noexcept {
  const Critical critical{lock_};
  acceptor_ = acceptor;
}

void ServerState::remove_connection() noexcept { count_down(connections_); }
void ServerState::remove_keeper() noexcept { count_down(keepers_); }

void ServerState::count_down(std::atomic<std::size_t>& count) noexcept {
  const Critical critical{lock_};
  --count;
  if (awaits_closes_) acceptor_->nudge();
}

ServerStats ServerState::stats() const {
  ServerStats stats = counters_.read(connections_);
  stats.max_connections = max_connections_;
  for (std::size_t i = 0; i < stats.refusals.size(); ++i)
    stats.refusals[i] = reception_.refusals(static_cast<RefusalCause>(i));
  return stats;
}

ServerStats read_stats(const http::Server& server) { return ServerState::of(server).stats(); }

}  // namespace weft::detail

#include "server/server_state.h"

#include <algorithm>
#include <stdexcept>

#include <weft/log.h>
#include <weft/task.h>

#include "server/server_options.h"
#include "server/transport/socket_warden.h"

namespace weft::detail {
namespace {

constexpr Duration kSweepInterval = 4s;
// How long a request that was already sent when the listeners closed has to arrive.
constexpr Duration kIdleGrace = 250ms;
// A stream's write has a tenth of the drain to finish. With all of it, one lost client would slow a rollout.
constexpr int kDrainOverStreamGrace = 10;

}  // namespace

ServerState::ServerState(const http::Router& routes, const http::ServerOptions& options)
    : environment_{validated(options)},
      pipeline_(environment_, routes),
      connections_(environment_.refusals),
      http1_(environment_, pipeline_, connections_),
      http2_(environment_, pipeline_, connections_),
      acceptor_(environment_, endpoints_, connections_) {}

void ServerState::listen(net::Listener first) {
  const http::ServerOptions& options = environment_.options;
  add_endpoint(std::move(first), !options.tls_cert.empty());
  for (const std::string& text : options.also_listen) {
    const ExtraListener extra = ExtraListener::parse(text);
    const auto is_taken = [fd = inherited_descriptor_of(extra.address)](const Endpoint& each) {
      return each.listener.fd() == fd;
    };
    if (std::ranges::any_of(endpoints_, is_taken))
      throw std::invalid_argument("the server already listens on " + std::string{extra.address});
    add_endpoint(net::Listener{extra.address}, extra.is_secure);
  }
  max_connections_ =
      options.max_connections ? *options.max_connections : affordable_connections(tls_ != nullptr);
  census_entry_.emplace([this] { return stats(); });
}

void ServerState::add_endpoint(net::Listener listener, bool is_secure) {
  std::string address = listener.address();
  if (address.empty()) throw std::invalid_argument("the server's listener is closed");
  const std::uint16_t port = listener.port();
  const bool is_inherited = NetAccess::is_inherited(listener);
  const auto path = is_inherited ? std::nullopt : unix_path_of(address);
  auto file = path ? std::make_unique<SocketFile>(*path) : nullptr;
  if (is_secure && !tls_) tls_ = std::make_unique<TlsAcceptor>(environment_.options);
  endpoints_.push_back({std::move(address), port, Socket{std::move(listener)}, is_inherited, std::move(file),
                        is_secure ? tls_.get() : nullptr, environment_, connections_, http1_, http2_});
}

void ServerState::run() {
  if (!is_on_fiber())
    throw std::logic_error("Server::run must be called in a fiber: wrap it in weft::run, or use http::serve");
  if (has_run_.exchange(true)) throw std::logic_error("a Server runs only once");

  const MemoryBudget::Open budget{environment_.memory, environment_.options.max_memory};
  std::optional<SocketWarden> socket_warden;
  if (cgroup::MemoryGauge::of_process().counts_sockets() && environment_.options.max_memory != UINT64_MAX)
    socket_warden.emplace(environment_.memory, connections_);
  std::optional<Task<void>> certificate_watcher;
  if (tls_) certificate_watcher.emplace(async([this] { tls_->keep_fresh(); }));
  environment_.context = ContextHandle::of_caller().make_child();
  environment_.stream_context = environment_.context.make_child();
  connections_.open(environment_.context);
  pipeline_.start();
  acceptor_.start(max_connections_);

  const bool is_drained = accept_until_shutdown() && drain();

  acceptor_.close();
  environment_.draining = true;
  environment_.drain.request_stop();
  environment_.context.end(Cause::kShutdown);
  // end() skips requests that have ended already, whose helpers may be waiting for a half-closed client.
  environment_.context.notify_all();
  connections_.join();

  http1_.clear();
  http2_.clear();
  pipeline_.callback_contexts().clear();
  environment_.stream_context = {};
  environment_.context = {};
  if (!is_drained) throw_if_cancelled();
}

bool ServerState::accept_until_shutdown() {
  while (!environment_.is_draining()) {
    if (!acceptor_.accept_until(now() + kSweepInterval)) return false;
    http1_.sweep();
    http2_.sweep();
    pipeline_.callback_contexts().sweep();
  }
  return true;
}

bool ServerState::drain() {
  const Duration timeout = environment_.options.shutdown_timeout;
  const TimePoint deadline = deadline_after(timeout);
  const TimePoint stream_deadline = deadline_after(timeout / kDrainOverStreamGrace);
  // Waits for a step of the drain, and ends the streams if their time runs out meanwhile.
  const auto wait_for = [&](auto step, TimePoint until) {
    const WaitEnd end = step(std::min(until, stream_deadline));
    if (end != WaitEnd::kTimeout || until < stream_deadline) return end;
    environment_.stream_context.end(Cause::kShutdown);
    return step(until);
  };
  const auto backlog = [this](TimePoint until) { return acceptor_.accept_backlog(until); };
  const auto connections = [this](TimePoint until) { return wait_for_connections(until); };

  acceptor_.freeze_backlog();
  environment_.drain.request_stop();
  environment_.context.notify_all();  // So that streams end. Those that hibernate are connections.
  if (wait_for(backlog, deadline) == WaitEnd::kInterrupted) return false;
  acceptor_.close();

  if (wait_for(connections, std::min(now() + kIdleGrace, deadline)) == WaitEnd::kInterrupted) return false;
  environment_.closes_idle = true;
  environment_.context.notify_all();

  const WaitEnd end = wait_for(connections, deadline);
  if (end == WaitEnd::kTimeout)
    log::warn("the drain timed out, so what is left is cancelled", {{"connections", connections_.size()}});
  return end != WaitEnd::kInterrupted;
}

WaitEnd ServerState::wait_for_connections(TimePoint deadline) noexcept {
  connections_.notifies_of_closes = true;
  return connections_.wakeup.wait_until([this] { return connections_.is_unused(); }, WaitKind::kJoin,
                                        Interruptible::kYes, deadline);
}

ServerStats ServerState::stats() const {
  ServerStats stats = pipeline_.counters().read(connections_.size());
  stats.max_connections = max_connections_;
  for (std::size_t i = 0; i < stats.refusals.size(); ++i)
    stats.refusals[i] = environment_.refusals.of(static_cast<RefusalCause>(i));
  std::ranges::copy(environment_.streams, stats.streams.begin());
  return stats;
}

bool ServerState::has_only_crashed_requests() const {
  const std::uint64_t crashed = environment_.crashed_requests;
  return environment_.closes_idle && connections_.size() <= crashed && stats().requests_in_flight <= crashed;
}

ServerStats read_stats(const http::Server& server) { return ServerState::of(server).stats(); }

}  // namespace weft::detail

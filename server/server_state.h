#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <optional>

#include <weft/http/server.h>

#include "server/http1/protocol.h"
#include "server/http2/protocol.h"
#include "server/pipeline/pipeline.h"
#include "server/server_census.h"
#include "server/transport/acceptor.h"

namespace weft::detail {

/// The inside of an http::Server. It wires the parts together, and runs the drain. No part refers back to it.
class ServerState {
 public:
  ServerState(const http::Router& routes, const http::ServerOptions& options);

  static ServerState& of(const http::Server& server) noexcept { return *server.state_; }

  // Only before run().
  /// Adds the server's own listener, and then those of `also_listen`. Throws as Server's constructor does.
  void listen(net::Listener first);
  void add_response_hook(ResponseHook hook) { environment_.response_hooks.push_back(std::move(hook)); }
  /// As Acceptor's. Such a server is left out of the metrics and traces.
  void serve_probes() {
    acceptor_.serve_probes();
    census_entry_.reset();
    environment_.is_traced = false;
  }

  void run();
  void shutdown() noexcept { connections_.wakeup.set_and_notify(environment_.draining); }

  const Endpoint& first_endpoint() const noexcept { return endpoints_.front(); }
  const std::list<Endpoint>& endpoints() const noexcept { return endpoints_; }
  ServerStats stats() const;
  /// Whether a drain has nothing left to wait for but requests that have crashed. For any thread.
  bool has_only_crashed_requests() const;
  const RequestLog& request_log() const noexcept { return pipeline_.request_log(); }

 private:
  void add_endpoint(net::Listener listener, bool is_secure);

  // These return false if the caller's context ends first.
  bool accept_until_shutdown();
  bool drain();

  WaitEnd wait_for_connections(TimePoint deadline) noexcept;

  Environment environment_;
  Pipeline pipeline_;
  ConnectionTable connections_;
  Http1Protocol http1_;
  http2::Protocol http2_;
  std::unique_ptr<TlsAcceptor> tls_;  // For all the endpoints that have TLS.
  std::list<Endpoint> endpoints_;
  Acceptor acceptor_;
  std::size_t max_connections_ = 0;
  std::atomic<bool> has_run_{false};
  std::optional<ServerCensus::Entry> census_entry_;  // Last, because it reads the others.
};

}  // namespace weft::detail

#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <weft/http/client.h>
#include <weft/sync.h>

#include "runtime/ext/permits.h"
#include "server/client/forward_proxy.h"
#include "server/client/retry.h"
#include "server/client/upstream_connection.h"
#include "server/client/upstream_metrics.h"

namespace weft::detail {

/// A client's connections, by upstream.
///
/// A call takes a *permit* before it takes a connection, and makes a new one only if none is idle, so the
/// permits bound the connections. A daemon closes those that stay idle. It lives only while there are any,
/// and wakes only when one is due.
class ConnectionPool : public std::enable_shared_from_this<ConnectionPool> {
  struct Idle {
    std::unique_ptr<UpstreamConnection> connection;
    TimePoint expiry;
  };

  struct Host {
    Host(const std::string& address, std::size_t limit)
        : metrics(UpstreamMetrics::of(address)), permits(limit) {}

    UpstreamMetrics& metrics;
    Permits permits;
    std::vector<Idle> idle;  // By expiry. The last is reused, so that a surplus expires.
    std::size_t leases = 0;
  };

  using Hosts = std::map<Destination, Host>;

 public:
  /// One call's hold on an upstream. Ending it closes the connection, unless `keep` has taken that.
  class Lease {
   public:
    /// The pool must outlive it.
    Lease(ConnectionPool& pool, const Destination& destination);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    UpstreamMetrics& metrics() const noexcept { return host_->second.metrics; }

    /// Waits for a permit. It comes before all that follows. The deadline applies to those too.
    void await_permit(TimePoint deadline);
    /// Takes an idle connection that is still good, if there is one.
    bool reuse();
    /// Makes a new connection, in place of any that it has.
    void connect();
    UpstreamConnection& connection() const noexcept { return *connection_; }
    /// Offers the connection to later calls, but not when the upstream is about to close it.
    void keep(std::optional<Duration> upstreams_idle_timeout) noexcept;
    /// Lets another call have the permit. The connection stays in use, but will not be kept.
    void release_permit() noexcept;
    /// Takes the connection out of the pool's count.
    std::unique_ptr<UpstreamConnection> take_connection() noexcept { return std::move(connection_); }

   private:
    ConnectionPool* const pool_;
    Hosts::iterator host_;
    Permits::Permit permit_;
    TimePoint deadline_ = TimePoint::max();
    std::unique_ptr<UpstreamConnection> connection_;
  };

  /// Throws std::invalid_argument. By default a call may be queued for `connect_timeout`.
  explicit ConnectionPool(const http::ClientOptions& options, std::optional<Duration> max_wait = {});

  const http::ClientOptions& options() const noexcept { return options_; }
  const ForwardProxies& proxies() const noexcept { return proxies_; }
  RetryBudgets& retry_budgets() noexcept { return retry_budgets_; }

  /// Closes the idle connections, and keeps none from now on.
  void close() noexcept;

 private:
  void start_reaper();
  void reap();
  /// Closes what is due by `time`, and returns when the next is.
  TimePoint expire(TimePoint time) noexcept;

  const http::ClientOptions options_;
  const Duration max_wait_;
  const ForwardProxies proxies_{options_};
  TlsConnector tls_;
  RetryBudgets retry_budgets_;

  Mutex mutex_;
  Hosts hosts_;
  bool is_closed_ = false;
  TimePoint next_expiry_ = TimePoint::max();  // When the reaper will wake.
  ConditionVariable expiry_moved_;
  /// Held by the reaper's closure, so that it lapses even if that fiber never gets a stack.
  std::weak_ptr<void> reaper_;
};

}  // namespace weft::detail

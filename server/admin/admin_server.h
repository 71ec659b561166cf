#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <weft/http/server.h>
#include <weft/runtime.h>

#include "server/admin/debug/guard.h"
#include "server/admin/debug/history.h"
#include "server/admin/readiness.h"

namespace weft::detail {

class Buttons;

/// Serves /healthz, /readyz, /metrics and /debug/ for as long as it lives.
///
/// It has a small runtime of its own, so that it answers while the main one is full, paced or out of threads,
/// and so that watching the main one does not show in its metrics.
class AdminServer {
 public:
  struct Options {
    std::string address;
    std::string program;
    std::vector<Network> debug_allowed;
    /// Asked if the address is in use: whether its holder is a process that this one replaces.
    std::function<bool()> has_predecessor;
  };

  /// Listens at once, or else as soon as a predecessor has let go of the address. Otherwise it throws what
  /// net::Listener does. `runtime` and `readiness` must outlive it.
  AdminServer(Runtime& runtime, const Readiness& readiness, const Options& options);
  AdminServer(const AdminServer&) = delete;
  AdminServer& operator=(const AdminServer&) = delete;
  /// Ends the process if a readiness check will not end.
  ~AdminServer();

  const std::string& address() const noexcept { return address_; }

  /// Call it once, with a server that outlives this. Until then, the routes that report on it answer 503.
  /// `buttons` may be null.
  void watch(const http::Server& server, std::shared_ptr<Buttons> buttons);
  Runtime& own_runtime() noexcept { return runtime_; }

 private:
  struct Watched {
    const http::Server& server;
    History history;
    std::shared_ptr<Buttons> buttons;
  };

  http::Router make_routes(const Readiness& readiness, const Options& options);
  Watched& watched();
  void listen();
  bool try_listen();
  void serve();

  Runtime& subject_;
  const http::Router routes_;
  std::string address_;
  Runtime runtime_;
  std::unique_ptr<Watched> watched_;
  std::atomic<bool> is_watching_{false};  // Publishes `watched_`.
  std::unique_ptr<http::Server> server_;
  std::optional<Task<void>> serving_;
};

}  // namespace weft::detail

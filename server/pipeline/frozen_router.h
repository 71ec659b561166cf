#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include <weft/http/router.h>
#include <weft/http/server.h>

#include "server/message/request_head.h"
#include "server/pipeline/cors_policy.h"
#include "server/pipeline/route_table.h"

namespace weft::detail {

/// A server's own copy of a Router, in which each handler is already wrapped in the middleware.
class FrozenRouter {
 public:
  /// Of the options it uses `cors_origins` and `compress`. Throws std::invalid_argument.
  explicit FrozenRouter(const http::Router& router, const http::ServerOptions& options = {},
                        Pipeline* pipeline = nullptr);
  FrozenRouter(const FrozenRouter&) = delete;
  FrozenRouter& operator=(const FrozenRouter&) = delete;

  /// If no route matches: unmatched(), or a copy of it with the error handler and CORS of the path's group.
  const Route& route_for(const RequestHead& head) const noexcept {
    return route_for(head.method, head.target.segments);
  }
  /// The route that answers 404 and 405.
  const Route& unmatched() const noexcept { return unmatched_; }
  /// Indexed by Route::counters.
  std::span<const char* const> route_names() const noexcept { return names_; }

  bool has_cors() const noexcept { return has_cors_; }
  /// For the ResponseHook of a router that has_cors().
  void add_cors_headers(const RequestHead& head, ResponseState& response) const;

 private:
  struct UnmatchedInGroup {
    Pattern prefix;
    Route route;
  };

  const Route& route_for(std::string_view method, RouteTable::Path path) const noexcept {
    const Route* route = table_.find(method, path);
    return route ? *route : unmatched_under(path);
  }
  const Route& unmatched_under(RouteTable::Path path) const noexcept;
  void inherit_policies(Route& route, std::size_t group) const noexcept;
  void add_unmatched_in_groups();
  void answer_unmatched(http::Request& request, http::Response& response) const;
  void intercept_preflights(http::Handler& handler) const;
  /// The policy that decides on a request, or on the request that a preflight announces. Null if none does.
  const CorsPolicy* cors_for(const RequestHead& head) const noexcept;

  RouteTable table_;
  std::optional<CorsPolicy> server_cors_;
  bool has_cors_ = false;
  Route unmatched_;
  std::vector<UnmatchedInGroup> unmatched_in_groups_;  // The longest prefix first.
  std::vector<const char*> names_;
};

}  // namespace weft::detail

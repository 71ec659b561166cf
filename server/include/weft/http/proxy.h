// A reverse proxy.
//
//   weft::http::add_proxy(routes, "/api", "http://127.0.0.1:9000/v1");
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include <weft/http/client.h>
#include <weft/http/router.h>
#include <weft/time.h>

namespace weft::http {

struct ProxyOptions {
  /// How long the upstream may stay silent, also in an event stream or a WebSocket. Duration::max() means no
  /// limit.
  Duration timeout = std::chrono::seconds{60};
  /// Passes the client's Host on, instead of the upstream's own.
  bool keep_host = false;

  // The hooks run on the request's fiber, for many requests at once. They may wait, and may throw Error.

  /// Changes the request before it is sent: its URL, its headers, its timeout or its retries. Setting `body`
  /// replaces the client's body.
  std::function<void(Request&, ClientRequest&)> on_request{};
  /// Changes the response, which has the upstream's status and headers and has not started. Setting or
  /// writing a body replaces the upstream's body. It is not called for a 101, or for the proxy's own errors,
  /// which middleware sees as an Error.
  std::function<void(Request&, Response&)> on_response{};

  /// How many calls the upstream may have in progress. Further requests wait as at a weft::Pool, and get 503
  /// after a second.
  std::size_t max_connections = 4096;
  /// As in ClientOptions, for an https upstream.
  std::string ca_file{};
  std::string tls_cert{};
  std::string tls_key{};
  /// For the proxy's routes.
  RouteOptions route{};
  /// As in ClientOptions. The default is below the 5 s after which many servers close an idle connection.
  Duration idle_timeout = std::chrono::seconds{4};
};

/// Forwards every request under `prefix`, such as "/api" or "/", to `upstream`, with the rest of the path
/// appended. `upstream` is an http or https URL, "unix:SOCKET", or "unix:SOCKET:/PATH". The proxy is an
/// ordinary route, so middleware wraps it and more specific routes take precedence. A path that the upstream
/// could read as that of such a route, as "//admin" for "/admin", gets 400.
///
/// Throws std::invalid_argument, and adds no route, if the prefix is not a literal path, if it conflicts with
/// an existing route, or if the upstream or an option is invalid.
void add_proxy(Router& routes, std::string_view prefix, std::string_view upstream,
               const ProxyOptions& options = {});

}  // namespace weft::http

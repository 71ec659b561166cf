#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

#include <weft/http/message.h>
#include <weft/time.h>

namespace weft::detail {
class CorsPolicy;
class RouteTable;
}  // namespace weft::detail

namespace weft::http {

/// Handles a request, on a fiber. All requests of a route call the same function object concurrently. An
/// exception becomes the response: Error gives its status, Cancelled gives 504 at a deadline and 503 at a
/// shutdown, and anything else gives 500 and a log line.
///
/// A handler may wait, compute or block its thread, and may use `std::` locks and thread_locals. It must not:
/// - loop for ever without waiting or calling throw_if_cancelled;
/// - let a detached fiber use the Request or the Response;
/// - block or handle SIGURG, or call anything but exec after fork.
/// docs/scheduler.md has the full list, with the reasons.
using Handler = std::function<void(Request&, Response&)>;

/// Wraps a handler, and decides whether to call `next`. An exception from `next` passes through the
/// middleware before it becomes a response. For a 404 or 405, `next` sets the status and does not throw.
///
/// Middleware never sees the responses that the server generates itself: for a malformed or oversized
/// request, the 503 of load shedding, and the 504 for a handler that is still running 10 ms after its
/// deadline. Router::on_error does.
using Middleware = std::function<void(Request&, Response&, const Handler& next)>;

/// What http::cors returns. It is no Middleware, because it also covers responses that middleware never sees.
struct Cors {
  std::shared_ptr<const detail::CorsPolicy> policy;
};

struct RouteOptions {
  /// Overrides the server's `request_timeout`. Duration::max() means no timeout.
  std::optional<Duration> timeout{};
  /// Overrides the server's `max_body_size`.
  std::optional<std::uint64_t> max_body_size{};
  /// Whether the request's context is cancelled when the client disconnects. If it is unset, GET, HEAD,
  /// OPTIONS and QUERY are cancelled, and any other method gets 30 seconds to finish, so that it does not
  /// stop between two side effects. If it is set, writing to a disconnected client throws Cancelled.
  std::optional<bool> cancel_on_hang_up{};
  /// Whether the route's fibers keep their threads while they wait. If it is unset, they do so once the route
  /// has used a `thread_local`. False says that its thread_locals are safe to share. A fiber that holds a
  /// `std::` lock keeps its thread in any case.
  std::optional<bool> keep_thread{};
};

/// Maps methods and paths to handlers.
///
/// Each segment of a pattern is a literal, `{name}` for any one non-empty segment, or a final `{name...}` for
/// the rest of the path. The most specific pattern with a handler for the method wins, whatever the order of
/// registration. A GET handler also serves HEAD. Other requests get 404, or 405 with an Allow header.
///
/// Registering throws std::invalid_argument for a malformed pattern, and for a pattern that conflicts with
/// another of the same method: both match some path, and neither is more specific. Other routers' wildcards,
/// `:name` and `*`, are rejected as malformed. To match those characters literally, write "%3A" and "%2A".
///
/// A Router owns its handlers. A Server copies the Router, so add all routes first: that server does not
/// serve a route that is added later, and a warning is logged. Only one fiber or thread may change a Router
/// at a time.
class Router {
 public:
  /// Makes the response for an error. See `on_error`.
  using ErrorHandler = std::function<void(Request&, Response&, const Error&)>;

  Router();
  Router(const Router& other);
  Router& operator=(const Router& other);
  ~Router();

  /// `handler` is any callable that converts to Handler. `method` is any token in upper case, such as
  /// "QUERY", except CONNECT.
  template <class Fn = Handler>
  Router& route(std::string_view method, std::string_view pattern, Fn handler,
                const RouteOptions& options = {}) {
    return add(method, pattern, as_handler(handler), options);
  }

  template <class Fn = Handler>
  Router& get(std::string_view pattern, Fn handler, const RouteOptions& options = {}) {
    return add("GET", pattern, as_handler(handler), options);
  }
  template <class Fn = Handler>
  Router& post(std::string_view pattern, Fn handler, const RouteOptions& options = {}) {
    return add("POST", pattern, as_handler(handler), options);
  }
  template <class Fn = Handler>
  Router& put(std::string_view pattern, Fn handler, const RouteOptions& options = {}) {
    return add("PUT", pattern, as_handler(handler), options);
  }
  template <class Fn = Handler>
  Router& patch(std::string_view pattern, Fn handler, const RouteOptions& options = {}) {
    return add("PATCH", pattern, as_handler(handler), options);
  }
  template <class Fn = Handler>
  Router& del(std::string_view pattern, Fn handler, const RouteOptions& options = {}) {
    return add("DELETE", pattern, as_handler(handler), options);
  }
  /// For every method that has no handler of its own under this pattern.
  template <class Fn = Handler>
  Router& any(std::string_view pattern, Fn handler, const RouteOptions& options = {}) {
    return add(std::nullopt, pattern, as_handler(handler), options);
  }

  /// Adds middleware around every request, including those that get 404 and 405. The first middleware added
  /// is the outermost. On a group, it wraps only the group's routes, inside the middleware of its parents.
  template <class Fn = Middleware>
  Router& use(Fn middleware) {
    static_assert(std::invocable<Fn&, Request&, Response&, const Handler&> || std::is_null_pointer_v<Fn>,
                  "Middleware takes (Request&, Response&, const Handler& next).");
    return wrap(checked<Middleware, Request&, Response&, const Handler&>(middleware));
  }
  Router& use(Cors cors);

  /// Returns a Router that adds its routes to this one, under `prefix`, which may be empty and may have
  /// `{name}` segments. In a group, the pattern "" is the prefix itself. Groups nest. `options` are the
  /// defaults of the group's routes, and a false `cancel_on_hang_up` holds for all of them.
  ///
  /// The result, and any copy of it, refers to this Router's routes, and need not be kept. A Server takes the
  /// whole Router, never a group. Throws std::invalid_argument for a malformed prefix.
  [[nodiscard]] Router group(std::string_view prefix, const RouteOptions& options = {});

  /// Sets the function that writes every error response: for an exception, for a 404 or 405, and for the
  /// server's own refusals and timeouts. A response for which a handler itself sets a status is no error. A
  /// group's function overrides its parent's, for its routes and for unmatched paths under its prefix.
  ///
  /// The Response has the error's status and headers, and no body. If `handler` writes none or throws, the
  /// client gets plain text. After an exception, std::current_exception() is that exception.
  ///
  /// The route's handler may still be running, so the Request has only the head, and no body. For a malformed
  /// request the path and headers are empty. `handler` also runs under overload, so it must be quick: its
  /// context ends after a second.
  Router& on_error(ErrorHandler handler);

 private:
  friend detail::RouteTable;

  Router(std::shared_ptr<detail::RouteTable> table, std::size_t group) noexcept;

  template <class Fn>
  static Handler as_handler(Fn& fn) {
    static_assert(std::invocable<Fn&, Request&, Response&> || std::is_null_pointer_v<Fn>,
                  "A handler takes (Request&, Response&).");
    return checked<Handler, Request&, Response&>(fn);
  }

  template <class Function, class... Parameters, class Fn>
  static Function checked(Fn& fn) {
    static_assert(std::copy_constructible<Fn>,
                  "Handlers and middleware are copied: capture what cannot be in a std::shared_ptr.");
    if constexpr (std::invocable<Fn&, Parameters...> && std::copy_constructible<Fn>) {
      // A std::function would drop the result, and the client would get an empty 200.
      static_assert(
          std::is_void_v<std::invoke_result_t<Fn&, Parameters...>>,
          "Handlers and middleware return nothing: answer through the Response, or throw an Error.");
      return Function{std::move(fn)};
    }
    return {};
  }

  Router& add(std::optional<std::string_view> method, std::string_view pattern, Handler handler,
              const RouteOptions& options);
  Router& wrap(Middleware middleware);

  std::shared_ptr<detail::RouteTable> table_;  // Shared with its groups.
  std::size_t group_ = 0;                      // Zero unless this is a group.
};

}  // namespace weft::http

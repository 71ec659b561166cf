#pragma once

#include <atomic>
#include <concepts>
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
class RouteTable;
}  // namespace weft::detail

namespace weft::http {

/// Runs on a fiber. All of a route's requests call the same object, at the same time. What it throws becomes
/// the response: an Error its status, Cancelled 504 for a deadline and 503 for a shutdown, and anything else
/// 500 and a log line.
using Handler = std::function<void(Request&, Response&)>;

/// Runs around a handler, and decides whether to call `next`. What that throws passes through it, to become
/// the response only afterwards; a 404 or 405 is not thrown, but set.
///
/// It never sees what the server answers by itself: a malformed or oversized request, the 503 of overload,
/// and the 504 for a handler that is still running 10 ms after its deadline.
using Middleware = std::function<void(Request&, Response&, const Handler& next)>;

struct RouteOptions {
  /// In place of the server's `request_timeout`. Duration::max() is none.
  std::optional<Duration> timeout{};
  /// In place of the server's `max_body_size`.
  std::optional<std::uint64_t> max_body_size{};
  /// Whether the request's context ends when the client goes. Either way, writing to it then throws
  /// Cancelled.
  bool cancel_on_hang_up = true;
};

/// Maps methods and paths to handlers.
///
/// A pattern is a path whose segments are literal, `{name}` for any one that is not empty, or, last,
/// `{name...}` for all the rest. The most specific pattern with a handler for the method wins, whatever the
/// order of registration. A GET handler also serves HEAD. Other requests get 404, or 405 with an Allow
/// header.
///
/// Registering throws std::invalid_argument for a malformed pattern, and for one that conflicts with another
/// of the same method: both match some path, and neither is more specific. The wildcards of other routers,
/// `:name` and `*`, count as malformed: for the characters themselves, write "%3A" and "%2A".
///
/// It owns its handlers. A Server takes a copy of it, so add routes first: a later one is not served by that
/// server, and the log warns of it. One fiber or thread changes it at a time.
class Router {
 public:
  Router();
  Router(const Router& other);
  Router& operator=(const Router& other);
  ~Router();

  /// `handler` is whatever makes a Handler. The method is in capitals, and one that the server knows.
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

  /// Wraps every request, those that get 404 and 405 too. The first to be added is the outermost.
  template <class Fn = Middleware>
  Router& use(Fn middleware) {
    static_assert(std::invocable<Fn&, Request&, Response&, const Handler&> || std::is_null_pointer_v<Fn>,
                  "Middleware takes (Request&, Response&, const Handler& next).");
    return wrap(checked<Middleware, Request&, Response&, const Handler&>(middleware));
  }

 private:
  friend detail::RouteTable;
  friend class Server;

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

  std::unique_ptr<detail::RouteTable> table_;
  mutable std::atomic<bool> is_served_{false};  // A Server has copied it.
};

}  // namespace weft::http

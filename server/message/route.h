#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include <weft/http/router.h>

#include "runtime/ext/request_context.h"
#include "server/message/pattern.h"
#include "server/message/route_protocol.h"

namespace weft::detail {

class CorsPolicy;
class Pipeline;
struct Operation;

struct Route {
  KeepThread keep_thread() const noexcept {
    return !options.keep_thread   ? KeepThread::kIfNeeded
           : *options.keep_thread ? KeepThread::kAlways
                                  : KeepThread::kNever;
  }

  /// Empty if the route takes any method.
  std::string method;
  Pattern pattern;
  http::Handler handler;
  http::RouteOptions options;
  /// Its place among its table's groups.
  std::size_t group = 0;
  /// Null unless it is a typed route.
  std::shared_ptr<const Operation> operation{};
  /// Null for plain HTTP.
  std::shared_ptr<const RouteProtocol> protocol{};

  // Set by the server that copies it.
  Pipeline* pipeline = nullptr;
  CpuAccount* account = nullptr;
  /// The account's name, by which metrics and reports know the route.
  const char* name = "";
  /// Routes with one pattern share their counters.
  std::size_t counters = 0;
  /// Those of the nearest group that has them, or null. A typed route comes with an `on_error` to fall back
  /// on.
  const http::Router::ErrorHandler* on_error = nullptr;
  const CorsPolicy* cors = nullptr;
};

}  // namespace weft::detail

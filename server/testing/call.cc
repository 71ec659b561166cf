#include <memory>

#include <weft/http/testing.h>
#include <weft/runtime.h>
#include <weft/task.h>

#include "server/pipeline/pipeline.h"
#include "server/server_options.h"
#include "server/testing/test_exchange.h"

namespace weft::detail {
namespace {

/// The parts of a server that one request needs. They are too large for a fiber's stack.
struct OneRequestServer {
  OneRequestServer(const http::Router& routes, const http::ServerOptions& options, const Outgoing& request)
      : environment{validated(options)}, pipeline(environment, routes), exchange(environment, request) {}

  /// On a fiber of its own, because the end of a request destroys that fiber's FiberLocals.
  http::testing::Answer serve() {
    const MemoryBudget::Open budget{environment.memory, environment.options.max_memory};
    environment.context = ContextHandle::of_caller().make_child();
    environment.stream_context = environment.context.make_child();
    pipeline.start();
    pipeline.serve(exchange);
    if (exchange.context.has_helpers()) exchange.context.join_helpers(kNever);
    throw_if_cancelled();
    return exchange.answer();
  }

  Environment environment;
  Pipeline pipeline;
  TestExchange exchange;
};

}  // namespace
}  // namespace weft::detail

namespace weft::http::testing {

std::optional<std::string> Answer::header(std::string_view name) const {
  for (const Field& each : headers_) {
    if (detail::same_name(each.name, name)) return each.value;
  }
  return std::nullopt;
}

Answer call(const Router& routes, ClientRequest request, const ServerOptions& options) {
  if (request.url.starts_with('/')) request.url.insert(0, "http://localhost");
  const detail::Outgoing outgoing{std::move(request)};
  const auto serve = [&] {
    return std::make_unique<detail::OneRequestServer>(routes, options, outgoing)->serve();
  };
  return detail::ContextHandle::of_runtime() ? async(serve).get() : weft::run(serve);
}

}  // namespace weft::http::testing

// From a request to an upstream call, and from its result to a response. When the client disconnects, its
// context ends, and with that the call.

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include <weft/http/proxy.h>
#include <weft/log.h>

#include "server/client/call.h"
#include "server/message/exchange.h"
#include "server/message/status.h"
#include "server/message/syntax.h"
#include "server/pipeline/route_table.h"
#include "server/proxy/forwarded_headers.h"
#include "server/proxy/mapping.h"
#include "server/proxy/path_readings.h"
#include "server/proxy/relay.h"
#include "server/proxy/tunnel.h"

namespace weft::detail {
namespace {

// A burst may queue for a fast upstream. Behind a slow one, a 503 is the better answer.
constexpr Duration kMaxProxyQueueTime = 1s;

std::shared_ptr<ConnectionPool> make_proxy_pool(const ProxyMapping& mapping,
                                                const http::ProxyOptions& options) {
  if (options.timeout <= Duration::zero()) throw std::invalid_argument("a proxy's timeout must be positive");
  if (options.max_connections == 0)
    throw std::invalid_argument("a proxy's max_connections must be at least 1");
  return std::make_shared<ConnectionPool>(
      http::ClientOptions{.max_connections_per_host = options.max_connections,
                          .progress_timeout = options.timeout,
                          .idle_timeout = options.idle_timeout,
                          .ca_file = options.ca_file,
                          .tls_cert = options.tls_cert,
                          .tls_key = options.tls_key,
                          .unix_socket = mapping.unix_socket(),
                          .proxy_from_environment = false},
      kMaxProxyQueueTime);
}

bool switches_to_websocket(const ResponseHead& head) noexcept {
  return std::ranges::any_of(head.headers, [](const http::Header& each) {
    return same_name(each.name, "upgrade") && same_name(each.value, "websocket");
  });
}

ProxiedTarget target_of(const Exchange& exchange) noexcept {
  return ProxiedTarget::of(exchange.route->pattern, exchange.head.target.origin_form);
}

bool has_cors_policy(const Exchange& exchange) noexcept {
  return exchange.route->cors || !exchange.environment.options.cors_origins.empty();
}

// A client may leave such a request open and then end it with no body, as Node does over HTTP/2. Some
// upstreams refuse these methods with chunks, and a request with a body cannot be repeated.
bool may_turn_out_bodiless(const RequestHead& head) noexcept {
  constexpr auto kMethods = std::to_array<std::string_view>({"GET", "HEAD", "DELETE", "OPTIONS", "TRACE"});
  return !head.content_length && !head.expects_continue && std::ranges::count(kMethods, head.method) > 0;
}

class Proxy {
 public:
  Proxy(ProxyMapping mapping, const http::ProxyOptions& options)
      : mapping_(std::move(mapping)), options_(options), pool_(make_proxy_pool(mapping_, options)) {}
  Proxy(const Proxy&) = delete;
  Proxy& operator=(const Proxy&) = delete;
  ~Proxy() { pool_->close(); }

  void forward(Exchange& exchange, const RouteTable& routes) {
    refuse_ambiguous_path(exchange, target_of(exchange).rest, routes);
    if (must_not_be_forwarded(exchange.request)) {
      if (exchange.head.method == "TRACE") throw http::Error{501, "This proxy does not answer TRACE itself."};
      exchange.response.status(204);
      return;
    }
    const RelayOptions relay{.on_interim =
                                 [&exchange](const ResponseHead& head) {
                                   InterimResponse interim{head.status};
                                   copy_extra_fields(head.headers, interim.headers);
                                   exchange.send_interim(interim);
                                 },
                             .may_switch = wants_websocket(exchange.request)};
    // Not on the stack, which would cost a waiting request another page.
    const auto call = std::make_unique<Call>(pool_, make_request(exchange, relay.may_switch), &relay);
    try {
      call->start();
    } catch (const http::ClientError& error) {
      fail(exchange, *call, error);
    }
    answer(exchange, *call);
  }

 private:
  http::ClientRequest make_request(Exchange& exchange, bool is_websocket) const {
    http::Request& request = exchange.request;
    http::ClientRequest outgoing{.method = std::string{request.method()},
                                 .url = mapping_.upstream_url(target_of(exchange).rest),
                                 .headers = headers_for_upstream(exchange, options_.keep_host)};
    if (is_websocket) outgoing.headers.add("Connection", "Upgrade").add("Upgrade", "websocket");
    if (options_.on_request) options_.on_request(request, outgoing);
    if (outgoing.body.empty() && !outgoing.body_source && request.content_length() != 0U)
      add_body(exchange, outgoing);
    return outgoing;
  }

  static void add_body(Exchange& exchange, http::ClientRequest& outgoing) {
    http::Request& request = exchange.request;
    outgoing.content_length = request.content_length();
    if (!exchange.has_whole_body()) {
      std::optional<char> first;
      if (may_turn_out_bodiless(exchange.head) && request.read({&first.emplace(), 1}) == 0) return;
      outgoing.body_source = [&request, first](std::span<char> buffer) mutable -> std::size_t {
        if (!first) return request.read(buffer);
        buffer.front() = *std::exchange(first, std::nullopt);
        return 1;
      };
      return;
    }
    // Middleware has read it, perhaps to check a signature.
    outgoing.content_length = request.body().size();
    outgoing.body_source = [rest = request.body()](std::span<char> buffer) mutable {
      const std::size_t size = rest.copy(buffer.data(), buffer.size());
      rest.remove_prefix(size);
      return size;
    };
  }

  void answer(Exchange& exchange, Call& call) {
    const ResponseHead& head = call.head();
    const bool is_switch = head.status == kSwitchingProtocols;
    if (is_switch && !switches_to_websocket(head))
      fail(exchange, call,
           {FailureKind::kMalformed, "the upstream switched to a protocol other than WebSocket"});
    ResponseState& reply = exchange.reply;
    exchange.response.body({});  // It throws if middleware has started the response.
    copy_response_headers(head.headers, mapping_, target_of(exchange).prefix, reply,
                          has_cors_policy(exchange));
    if (is_switch) return run_tunnel(exchange, call);

    reply.status = head.status;
    if (options_.on_response && replaces_body(exchange)) return;
    try {
      relay_body(call, exchange);
    } catch (const http::ClientError& error) {
      fail(exchange, call, error);
    }
  }

  /// Runs the hook. The upstream's length must not bind a body that the hook writes.
  bool replaces_body(Exchange& exchange) const {
    ResponseState& reply = exchange.reply;
    const std::optional<std::uint64_t> length = std::exchange(reply.promised_length, std::nullopt);
    options_.on_response(exchange.request, exchange.response);
    if (reply.started || !reply.content().empty()) return true;
    reply.promised_length = length;
    return false;
  }

  // Once the response has started this cuts the connection, so a part never passes for the whole.
  [[noreturn]] void fail(const Exchange& exchange, const Call& call, const http::ClientError& error) {
    if (call.had_permit() || refusal_log_.admit())
      log::warn("an upstream failed", {{"route", exchange.request.route()}, {"error", error.what()}});
    if (!call.had_permit()) throw http::Error{503, "The upstream has too many requests in progress."};
    if (error.kind() == FailureKind::kTimeout) throw http::Error{504, "The upstream did not answer in time."};
    throw http::Error{502, "The upstream gave no valid answer."};
  }

  const ProxyMapping mapping_;
  const http::ProxyOptions options_;
  const std::shared_ptr<ConnectionPool> pool_;
  log::RateLimiter refusal_log_{10s};
};

}  // namespace
}  // namespace weft::detail

namespace weft::http {

void add_proxy(Router& routes, std::string_view prefix, std::string_view upstream,
               const ProxyOptions& options) {
  if (!prefix.starts_with('/') || prefix.find_first_of("?#{}") != std::string_view::npos)
    throw std::invalid_argument("a proxy's prefix must be a plain path, such as /api");
  prefix = prefix.substr(0, prefix.find_last_not_of('/') + 1);
  const auto proxy = std::make_shared<detail::Proxy>(detail::ProxyMapping{upstream}, options);
  const Handler handler =
      detail::TableAwareHandler{[proxy](Request& request, Response&, const detail::RouteTable& table) {
        proxy->forward(detail::Exchange::of(request), table);
      }};
  Router trial = detail::RouteTable::separate_copy(routes);  // So that a conflict leaves `routes` as it was.
  for (Router* router : {&trial, &routes}) {
    if (!prefix.empty()) router->any(prefix, handler, options.route);
    router->any(std::string{prefix} + "/{path...}", handler, options.route);
  }
}

}  // namespace weft::http

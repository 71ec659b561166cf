#include "server/pipeline/pipeline.h"

#include <new>

#include "server/pipeline/handler_call.h"
#include "server/pipeline/request_report.h"
#include "server/pipeline/server_span.h"

namespace weft::detail {
namespace {

Refusal check_size_and_memory(Exchange& exchange) noexcept try {
  if (exchange.head.content_length.value_or(0) > exchange.max_body_size()) return kBodyTooLarge;
  if (is_on_reserve_stack()) return kOutOfMemory;
  exchange.context.prepare(exchange.environment.context);
  return {};
} catch (const std::bad_alloc&) {
  return kOutOfMemory;
}

}  // namespace

Pipeline::Pipeline(Environment& environment, const http::Router& routes)
    : environment_(environment),
      router_(routes, environment.options, this),
      counters_(router_.route_names()),
      request_log_(router_.route_names().size()),
      logged_above_(environment.options.access_log
                        ? Duration::min()
                        : environment.options.slow_request.value_or(Duration::max())),
      workloads_(router_.route_names().size()) {
  if (router_.has_cors()) {
    environment.response_hooks.emplace_back([this](const Exchange& exchange, ResponseState& response) {
      router_.add_cors_headers(exchange.head, response);
    });
  }
  if (environment.options.server_timing) environment.response_hooks.emplace_back(add_server_timing);
}

void Pipeline::start() {
  for (RouteWorkloads* next = workloads_.data(); const char* name : router_.route_names()) {
    RouteWorkloads& route = *next++;
    for (std::size_t i = 0; i < route.requests.size(); ++i) {
      route.requests[i] = &find_workload(name, method_name(i), environment_.options.max_queue_time);
      route.requests[i]->may_be_refused = true;
    }
    route.callbacks = &find_stream_workload(name);
    route.last_callbacks = &find_workload(name, "on_close", std::nullopt);
  }
}

void Pipeline::serve(Exchange& exchange) noexcept {
  counters_.begin_request();
  follow_caller(exchange.progress.timing, exchange.progress.arrived, exchange.progress.queued_since);
  try {
    answer(exchange);
  } catch (const std::bad_alloc&) {
    exchange.break_for_memory();
  }
  const std::optional<int> status = exchange.send_reply();
  if (!status) return;
  stop_following();
  record(exchange, *status);
}

void Pipeline::answer(Exchange& exchange) {
  if (exchange.progress.refusal) return refuse(exchange);
  exchange.route = &router_.route_for(exchange.head);
  if (const Refusal refusal = check_size_and_memory(exchange)) [[unlikely]] {
    exchange.progress.refusal = refusal;
    return refuse(exchange);
  }

  call_handler(exchange, *workloads_of(*exchange.route).requests[method_index(exchange.head.method)]);
}

void Pipeline::refuse(Exchange& exchange) {
  environment_.refusals.count(exchange.progress.refusal.cause);
  const bool has_valid_head = exchange.route != nullptr;
  // A protocol such as gRPC has its own way to say that the headers were too large.
  if (exchange.progress.refusal.is_routable) exchange.route = &router_.route_for(exchange.head);
  if (!has_valid_head && !(exchange.route && exchange.route_protocol())) mark_malformed(exchange);
  exchange.answer_with_error(exchange.progress.refusal.status, exchange.progress.refusal.message,
                             has_valid_head);
  exchange.finish_reply();
}

void Pipeline::mark_malformed(Exchange& exchange) const noexcept {
  exchange.route = &router_.unmatched();
  exchange.head.target.origin_form = {};  // It may be that of an earlier request.
}

[[gnu::flatten]] void Pipeline::record(Exchange& exchange, int status) noexcept {
  exchange.progress.ended = now();
  const TimePoint answered = std::min(exchange.progress.ended, exchange.progress.timing.frozen_at());
  const Duration duration = answered - exchange.progress.arrived;
  const std::size_t route = exchange.route->counters;
  if (exchange.progress.stream_kind) [[unlikely]] {
    --environment_
          .streams[static_cast<std::size_t>(*std::exchange(exchange.progress.stream_kind, std::nullopt))];
    counters_.end_stream(route, exchange.progress.ended - answered);
  }
  counters_.end_request(route, exchange.head.method, status, exchange.progress.timing,
                        exchange.progress.arrived, answered);
  if (const RouteProtocol* own = exchange.route_protocol()) own->count(exchange.reply, status);
  if (exchange.progress.has_crashed) --environment_.crashed_requests;
  if (exchange.progress.body_failure) environment_.refusals.count(exchange.progress.body_failure.cause);
  if (duration > logged_above_ || exchange.progress.span ||
      request_log_.wants(route, duration, exchange.progress.ended)) [[unlikely]] {
    report(exchange, status);
  }
  if (exchange.progress.has_begun) exchange.context.release_memory();
}

void Pipeline::record_unserved(Exchange& exchange, int status) noexcept {
  counters_.begin_request();
  exchange.progress.timing.begin(exchange.progress.arrived, now());
  if (exchange.progress.refusal) {
    mark_malformed(exchange);
  } else {
    exchange.route = &router_.route_for(exchange.head);
  }
  record(exchange, status);
}

[[gnu::noinline]] void Pipeline::report(Exchange& exchange, int status) noexcept try {
  const http::ServerOptions& options = environment_.options;
  const RequestRecord record = make_record(exchange, status);
  if (exchange.progress.span) end_server_span(exchange, record);
  if (options.access_log) log_access(exchange, record);
  if (record.duration > options.slow_request.value_or(Duration::max())) log_slow_request(record);
  if (request_log_.wants(exchange.route->counters, record.duration, record.ended))
    request_log_.add(exchange.route->counters, record);
} catch (const std::bad_alloc&) {
  exchange.progress.span.reset();  // It is lost, with the lines that were not yet written.
}

}  // namespace weft::detail

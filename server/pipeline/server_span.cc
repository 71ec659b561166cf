#include "server/pipeline/server_span.h"

#include <string>
#include <utility>

#include <fmt/core.h>

#include "server/message/span_attributes.h"
#include "server/pipeline/trace_state.h"

namespace weft::detail {
namespace {

/// Names no span unless there is exactly one valid traceparent.
SpanContext parent_of(const RequestHead& head) noexcept {
  SpanContext parent;
  int count = 0;
  for (const auto& [name, value] : head.headers) {
    if (same_name(name, "traceparent") && ++count == 1) parent = SpanContext::parse(value).value_or(parent);
  }
  return count == 1 ? parent : SpanContext{};
}

/// Several headers are one list.
std::string trace_state_of(const RequestHead& head) {
  std::string list;
  for (const auto& [name, value] : head.headers) {
    if (same_name(name, "tracestate")) list.append(list.empty() ? "" : ",").append(value);
  }
  return trace_state_to_pass_on(list);
}

}  // namespace

void begin_server_span(Exchange& exchange) {
  const SpanContext parent = parent_of(exchange.head);
  const std::string state = parent ? trace_state_of(exchange.head) : "";
  StartedSpan started = start_span(parent, state, SpanKind::kServer, exchange.progress.arrived);
  exchange.context.set_trace(started.context, state);
  exchange.progress.span = std::move(started.record);
}

void end_server_span(Exchange& exchange, const RequestRecord& record) {
  SpanRecord& span = *exchange.progress.span;
  const http::Request& request = exchange.request;
  describe_method(span, request.method());
  if (const std::string_view route = request.route(); !route.empty()) {
    span.name.append(" ").append(route);
    span.set_text("http.route", route);
  }
  const std::string_view target = request.target();
  span.set_text("url.path", target.substr(0, target.find('?')));
  span.set_text("url.scheme", request.is_secure() ? "https" : "http");
  const std::string_view version = request.version().substr(std::string_view{"HTTP/"}.size());
  span.set_text("network.protocol.version", version == "2.0" ? "2" : version);
  span.set_text("client.address", request.client_address());
  describe_server(span, request.host());
  if (const auto agent = request.header("user-agent")) span.set_text("user_agent.original", *agent);
  describe_status(span, record.status, 500);

  span.set_text("weft.request.id", record.id.to_string());
  if (!record.tenant.view().empty()) span.set_text("weft.tenant", record.tenant.view());
  for (std::size_t i = 0; i < record.phases.size(); ++i) {
    if (record.phases[i] > Duration{})
      span.set(fmt::format("weft.phase.{}_ms", kPhaseNames[i]), to_milliseconds(record.phases[i]));
  }
  end_span(std::move(exchange.progress.span), exchange.progress.arrived + record.duration);
}

}  // namespace weft::detail

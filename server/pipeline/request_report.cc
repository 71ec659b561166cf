#include "server/pipeline/request_report.h"

#include <algorithm>
#include <string>

#include <fmt/core.h>

#include <weft/log.h>

#include "server/message/syntax.h"
#include "server/pipeline/handler_call.h"

namespace weft::detail {
namespace {

RequestId id_of(const Exchange& exchange) noexcept {
  if (exchange.progress.has_begun) return exchange.context.id();
  RequestId id = RequestId::fresh();
  id.advance(exchange.progress.refusal_id.empty() ? GivenIds::of(exchange.head).request_id
                                                  : exchange.progress.refusal_id);
  return id;
}

std::string_view without_query(std::string_view target) noexcept {
  return target.substr(0, target.find('?'));
}

/// As "/find?text&page".
std::string without_query_values(std::string_view target) {
  std::string shown{take_until(target, '?')};
  for (char separator = '?'; !target.empty(); separator = '&') {
    std::string_view pair = take_until(target, '&');
    shown.append(1, separator).append(take_until(pair, '='));
  }
  return shown;
}

log::LineIds log_ids_of(const RequestRecord& record) {
  return {record.id.to_string(), record.trace_id.to_string()};
}

/// The largest first, as "paced=412.3ms cpu=75.1ms".
std::string describe_phases(Phases phases) {
  std::string text;
  for (auto* largest = std::ranges::max_element(phases); *largest > Duration{};
       largest = std::ranges::max_element(phases)) {
    text += fmt::format("{}{}={:.3f}ms", text.empty() ? "" : " ", kPhaseNames[largest - phases.begin()],
                        to_milliseconds(std::exchange(*largest, {})));
  }
  return text;
}

}  // namespace

RequestRecord make_record(const Exchange& exchange, int status) {
  const RequestTiming& timing = exchange.progress.timing;
  RequestRecord record{.id = id_of(exchange),
                       .route = exchange.route->name,
                       .method = ShortText<15>{exchange.head.method},
                       .path = ShortText<127>{without_query(exchange.head.target.origin_form)},
                       .tenant = ShortText<63>{timing.tenant() ? timing.tenant()->name() : ""},
                       .status = status,
                       .ended = exchange.progress.ended,
                       .phases = timing.read(exchange.progress.ended),
                       .longest_wait = timing.longest_wait};
  record.duration = record.phases.total();
  if (!exchange.progress.has_begun) return record;
  record.trace_id = exchange.context.trace_id();
  record.tasks_cpu = exchange.context.helpers_cpu_time();
  record.peak_memory = exchange.context.memory().peak();
  return record;
}

void log_access(const Exchange& exchange, const RequestRecord& record) {
  const http::ServerOptions& options = exchange.environment.options;
  std::string_view target = exchange.head.target.origin_form;
  std::string shortened;
  if (!options.access_log_query) {
    target = without_query(target);
  } else if (!options.access_log_query_values && target.find('?') != std::string_view::npos) {
    target = shortened = without_query_values(target);
  }
  log::write_for(
      log_ids_of(record), log::Level::kInfo, "request",
      {{"method", exchange.head.method},
       {"target", target},
       {"route", record.route},
       {"status", record.status},
       {"bytes", exchange.reply.sent + exchange.reply.content().size()},
       {"duration_ms", to_milliseconds(exchange.progress.ended - exchange.progress.arrived)},
       {"peer", exchange.peer().to_string()},
       {"client", exchange.has_valid_head() ? exchange.request.client_address() : exchange.peer().host()}});
}

void log_slow_request(const RequestRecord& record) {
  const std::string phases = describe_phases(record.phases);
  const auto write = [&](const auto&... more) {
    log::write_for(log_ids_of(record), log::Level::kWarn, "slow request",
                   {{"method", record.method.view()},
                    {"path", record.path.view()},
                    {"route", record.route},
                    {"status", record.status},
                    {"duration_ms", to_milliseconds(record.duration)},
                    {"phases", phases},
                    more...});
  };
  const TimedWait& wait = record.longest_wait;
  if (wait.length == Duration{} || wait.subject.view().empty()) return write();
  write(log::Field{"waited_for", wait.subject.view()}, log::Field{"at", to_string(wait.site)});
}

void add_server_timing(const Exchange& exchange, ResponseState& response) {
  if (!exchange.progress.has_begun) return;
  const Phases phases = phases_so_far(exchange.progress.timing);
  std::string value;
  for (std::size_t i = 0; i < phases.size(); ++i) {
    if (phases[i] > Duration{})
      value += fmt::format("{};dur={:.3f}, ", kPhaseNames[i], to_milliseconds(phases[i]));
  }
  value += fmt::format("total;dur={:.3f}", to_milliseconds(phases.total()));
  response.set_header("Server-Timing", value, ResponseState::Earlier::kKeep);
}

}  // namespace weft::detail

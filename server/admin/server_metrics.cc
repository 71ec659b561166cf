#include "runtime/ext/diagnostics.h"
#include "runtime/ext/tracing.h"
#include "server/admin/scrape.h"
#include "server/metrics/exposition.h"
#include "server/pipeline/stats.h"
#include "server/server_census.h"

namespace weft::detail {

void collect_servers(Runtime& runtime, Exposition& out) {
  const ServerStats stats = ServerCensus::total();
  out.gauge("weft_http_connections", "Open connections, by whether a request is under way.")
      .add(stats.idle_connections, {{"state", "idle"}})
      .add(stats.active_connections, {{"state", "active"}});
  out.gauge("weft_http_max_connections", "The most connections that may be open.").add(stats.max_connections);
  out.gauge("weft_http_requests_in_flight", "Requests that are being handled.").add(stats.requests_in_flight);

  out.gauge("weft_memory_free_bytes", "What requests may still take. Below zero, the largest are cancelled.")
      .add(read_memory(runtime).free);

  Exposition::Family refusals =
      out.counter("weft_http_refusals_total", "Requests turned down and connections cut off, by cause.");
  for (std::size_t i = 0; i < stats.refusals.size(); ++i)
    refusals.add(stats.refusals[i], {{"cause", kRefusalCauseNames[i]}});

  Exposition::Family streams = out.gauge("weft_http_streams", "Open WebSockets and event streams.");
  for (std::size_t i = 0; i < stats.streams.size(); ++i)
    streams.add(stats.streams[i], {{"kind", std::string{kStreamKindNames[i]}}});

  const SpanQueue& spans = SpanQueue::instance();
  out.counter("weft_trace_spans_total", "Sampled spans, by whether the collector took them.")
      .add(spans.exported.value(), {{"result", "exported"}})
      .add(spans.dropped.value(), {{"result", "dropped"}});

  Exposition::Family requests =
      out.counter("weft_http_requests_total", "Finished requests. The code is 499 if the client went first.");
  Exposition::Family durations = out.histogram("weft_http_request_duration_seconds",
                                               "Time from the poller seeing a request to the last write.");
  Exposition::Family cpu =
      out.counter("weft_http_cpu_seconds_total", "CPU time of requests and of the fibers that they start.");
  Exposition::Family preemptions =
      out.counter("weft_http_preemptions_total", "Processors taken from a route's fibers as they computed.");
  Exposition::Family handoffs =
      out.counter("weft_http_handoffs_total", "Processors taken from a route's fibers as they blocked.");
  Exposition::Family keeping = out.counter("weft_http_thread_keeping_waits_total",
                                           "Waits during which a route's fiber kept its thread, by cause.");
  Exposition::Family queued =
      out.gauge("weft_http_requests_queued", "Requests that wait for their turn to start.");
  Exposition::Family memory = out.gauge("weft_http_memory_bytes", "What a route's waiting requests hold.");
  Exposition::Family phases =
      out.counter("weft_http_request_phase_seconds_total", "The wall time of finished requests, by phase.");
  Exposition::Family stream_durations = out.histogram("weft_http_stream_duration_seconds",
                                                      "How long WebSockets and event streams stayed open.");
  for (const ServerStats::Route& route : stats.routes) {
    for (std::size_t i = 0; i < kPhaseNames.size() && !route.outcomes.empty(); ++i)
      phases.add(route.phase_seconds[i], {{"route", route.name}, {"phase", std::string{kPhaseNames[i]}}});
    if (route.stream_duration.sum_seconds > 0)
      stream_durations.add(route.stream_duration, {{"route", route.name}});
    queued.add(queued_requests(runtime, route.name), {{"route", route.name}});
    memory.add(route.account->memory.load(), {{"route", route.name}});
    cpu.add(to_seconds(route.account->cpu_time()), {{"route", route.name}});
    preemptions.add(route.account->preemptions.value(), {{"route", route.name}});
    handoffs.add(route.account->handoffs.value(), {{"route", route.name}});
    for (std::size_t i = 0; i < kKeepCauseNames.size(); ++i)
      keeping.add(route.account->threads.keeping_waits[i].value(),
                  {{"route", route.name}, {"cause", kKeepCauseNames[i]}});
    durations.add(route.duration, {{"route", route.name}});
    for (const auto& [method, code, count] : route.outcomes) {
      requests.add(count, {{"route", route.name}, {"method", method}, {"code", std::to_string(code)}});
    }
  }
}

}  // namespace weft::detail

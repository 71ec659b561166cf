#include "data/call/observed_call.h"

#include <map>
#include <mutex>

#include "server/message/span_attributes.h"

namespace weft::detail {
namespace {

constexpr std::array kResultNames{"ok", "error", "cancelled", "refused"};

metrics::Counter calls_counter(metrics::Labels labels, DatabaseMetrics::Result result) {
  labels["result"] = kResultNames[result];
  return {"weft_database_calls_total", "Statements and commands, by how they ended.", labels};
}

}  // namespace

DatabaseMetrics& DatabaseMetrics::of(Phase phase, const std::string& server) {
  static std::mutex mutex;
  static auto& known = *new std::map<metrics::Labels, DatabaseMetrics>;
  const metrics::Labels labels{{"system", std::string{name_of(phase)}}, {"server", server}};
  const std::scoped_lock guard{mutex};
  return known.try_emplace(labels, phase, server, labels).first->second;
}

DatabaseMetrics::DatabaseMetrics(Phase its_phase, const std::string& its_server,
                                 const metrics::Labels& labels)
    : phase(its_phase),
      server(its_server),
      calls{calls_counter(labels, kOk), calls_counter(labels, kFailed), calls_counter(labels, kCancelled),
            calls_counter(labels, kRefused)},
      shared_calls("weft_database_shared_calls_total", "Calls that were answered on a shared connection.",
                   labels),
      connections("weft_database_connections_total", "Connections made.", labels),
      pool_wait_seconds("weft_database_pool_wait_seconds_total",
                        "Time that calls waited for a connection to be free.", labels),
      duration(
          "weft_database_call_duration_seconds", "Time from a call's start to its result.",
          {1e-4, 25e-5, 5e-4, 1e-3, 25e-4, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60},
          labels) {}

// The attributes are those of OpenTelemetry's semantic conventions for database clients.
ObservedCall::ObservedCall(DatabaseMetrics& metrics, std::string_view summary)
    : metrics_(metrics), summary_(summary) {
  SpanRecord* const record = span_.record();
  if (!record) return;
  record->name = SpanRecord::shortened(summary.substr(0, summary.find(' ')));
  record->set_text("db.system.name", metrics.phase == Phase::kPostgres ? "postgresql" : "redis");
  record->set_text("db.query.text", summary);
  describe_server(*record, metrics.server);
}

ObservedCall::~ObservedCall() {
  metrics_.calls[result_].add();
  metrics_.duration.observe(to_seconds(now() - began_));
}

void ObservedCall::note_exception() noexcept {
  try {
    throw;
  } catch (const Cancelled&) {
    result_ = DatabaseMetrics::kCancelled;
  } catch (const Overloaded&) {
    result_ = DatabaseMetrics::kRefused;
  } catch (...) {
    result_ = DatabaseMetrics::kFailed;
  }
  span_.note_failure(kResultNames[result_]);
}

}  // namespace weft::detail

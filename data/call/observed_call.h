// How a call to a database shows in phases, metrics and traces.
#pragma once

#include <array>
#include <source_location>
#include <string>
#include <string_view>

#include <weft/metrics.h>
#include <weft/pool.h>

#include "runtime/ext/timing.h"
#include "server/client/client_span.h"

namespace weft::detail {

/// The series of one server. All clients share them, and they last as long as the process.
struct DatabaseMetrics {
  enum Result : std::uint8_t { kOk, kFailed, kCancelled, kRefused };

  /// `phase` names the system.
  static DatabaseMetrics& of(Phase phase, const std::string& server);
  DatabaseMetrics(Phase its_phase, const std::string& its_server, const metrics::Labels& labels);

  const Phase phase;
  const std::string server;
  std::array<metrics::Counter, 4> calls;
  metrics::Counter shared_calls;
  metrics::Counter connections;
  metrics::Counter pool_wait_seconds;
  metrics::Histogram duration;
};

/// One call, from its wait for a connection to its result.
class ObservedCall {
 public:
  /// `summary` is the statement without its values.
  ObservedCall(DatabaseMetrics& metrics, std::string_view summary);
  ObservedCall(const ObservedCall&) = delete;
  ObservedCall& operator=(const ObservedCall&) = delete;
  ~ObservedCall();

  /// Returns `fn()`, and counts its waits and any exception as this call's. `summary` must still be alive.
  template <class Fn>
  decltype(auto) run(Fn fn) {
    const WaitingFor waiting{metrics_.phase, summary_};
    try {
      return fn();
    } catch (...) {
      note_exception();
      throw;
    }
  }

 private:
  void note_exception() noexcept;

  DatabaseMetrics& metrics_;
  const std::string_view summary_;
  const TimePoint began_ = now();
  DatabaseMetrics::Result result_ = DatabaseMetrics::kOk;
  ClientSpan span_;
};

/// As Pool::acquire(). The wait is told apart from the server's own time.
template <class T>
typename Pool<T>::Lease acquire_observed(const Pool<T>& pool, DatabaseMetrics& metrics,
                                         std::string_view summary, std::source_location where) {
  struct Stopwatch {
    ~Stopwatch() { total.add(to_seconds(now() - began)); }
    metrics::Counter& total;
    TimePoint began;
  } const stopwatch{metrics.pool_wait_seconds, now()};
  const WaitingFor waiting{Phase::kLock, summary};
  return pool.acquire(where);
}

}  // namespace weft::detail

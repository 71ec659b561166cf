#pragma once

#include <memory>
#include <string_view>

#include "runtime/ext/tracing.h"

namespace weft::detail {

struct Outgoing;

/// The span of one call, with all of its attempts, by OpenTelemetry's semantic conventions for HTTP clients.
/// A call outside any trace has none.
class ClientSpan {
 public:
  /// Starts below the caller's span. Throws std::bad_alloc.
  ClientSpan();
  ClientSpan(const ClientSpan&) = delete;
  ClientSpan& operator=(const ClientSpan&) = delete;
  ~ClientSpan() { end(); }

  /// What to send to the upstream.
  const TraceContext& trace() const noexcept { return trace_; }

  /// Null unless the span will be exported.
  SpanRecord* record() const noexcept { return record_.get(); }

  // These throw std::bad_alloc.
  void describe(const Outgoing& request);
  void note_response(int status, int attempts);

  void note_failure(std::string_view type) noexcept;
  /// Only the first call does anything.
  void end() noexcept {
    if (record_) end_span(std::move(record_), now());
  }

 private:
  TraceContext trace_;
  std::unique_ptr<SpanRecord> record_;
};

}  // namespace weft::detail

#include "runtime/tracing/spans.h"

#include <sys/random.h>

#include <array>
#include <exception>
#include <utility>

#include <weft/context.h>
#include <weft/trace.h>

#include "runtime/context/request_scope.h"

namespace weft::detail {
namespace {

bool is_within_ratio(TraceId id, double ratio) noexcept {
  // W3C Trace Context promises randomness only in the last seven bytes.
  constexpr std::uint64_t kRange = std::uint64_t{1} << 56;
  return ratio >= 1 || static_cast<double>(id.low % kRange) < ratio * static_cast<double>(kRange);
}

const RequestScope* callers_request() noexcept {
  const Scope* scope = Waiter::current().scope;
  return scope ? scope->request() : nullptr;
}

}  // namespace

/// The context value of a weft::Span.
struct InnerSpan {
  TraceContext trace;
  /// A server's requests inherit the values around Server::run, but do not belong to a span there.
  const RequestScope* request;
};

StartedSpan start_span(const SpanContext& parent, std::string_view state, SpanKind kind, TimePoint begin) {
  const bool is_exported = SpanQueue::is_open();
  if (parent && !is_exported) return {parent, nullptr};

  std::array<std::uint64_t, 3> random{};
  if (getrandom(random.data(), sizeof(random), 0) < 0) return {parent, nullptr};
  SpanContext context = parent ? parent : SpanContext{.trace_id = {random[0], random[1]}};
  context.span_id = random[2];
  if (!is_exported) return {context, nullptr};

  const SpanSampler sampler = SpanQueue::instance().sampler();
  const bool is_sampled = parent && sampler.follows_parent ? parent.is_sampled()
                                                           : is_within_ratio(context.trace_id, sampler.ratio);
  context.flags = (context.flags & SpanContext::kRandomTraceId) | (is_sampled ? SpanContext::kSampled : 0);
  if (!is_sampled) return {context, nullptr};
  return {context, std::make_unique<SpanRecord>(SpanRecord{.trace = {context, std::string{state}},
                                                           .parent_id = parent.span_id,
                                                           .kind = kind,
                                                           .begin = begin})};
}

void end_span(std::unique_ptr<SpanRecord> record, TimePoint end) noexcept {
  if (!record) return;
  record->end = end;
  SpanQueue::instance().add(std::move(record));
}

const TraceContext* current_trace() noexcept {
  const Scope* scope = Waiter::current().scope;
  if (!scope) return nullptr;
  const RequestScope* request = scope->request();
  const auto* inner = static_cast<const InnerSpan*>(scope->find_value(&kTypeKey<InnerSpan>));
  if (inner && (!request || inner->request == request)) return &inner->trace;
  return request && request->trace().span ? &request->trace() : nullptr;
}

struct SpanState {
  SpanState(StartedSpan started, std::string_view state)
      : record(std::move(started.record)),
        value({{started.context, std::string{state}}, callers_request()}) {}

  std::unique_ptr<SpanRecord> record;
  const int exceptions_at_entry = std::uncaught_exceptions();
  ContextValue<InnerSpan> value;
};

}  // namespace weft::detail

namespace weft {

Span::Span(std::string_view name) {
  if (!detail::SpanQueue::is_open()) return;
  static const detail::TraceContext no_trace;
  const detail::TraceContext* current = detail::current_trace();
  const detail::TraceContext& parent = current ? *current : no_trace;
  state_ = std::make_unique<detail::SpanState>(
      detail::start_span(parent.span, parent.state, detail::SpanKind::kInternal, now()), parent.state);
  if (is_recorded()) state_->record->name = detail::SpanRecord::shortened(name);
}

Span::~Span() {
  if (!is_recorded()) return;
  std::unique_ptr<detail::SpanRecord>& record = state_->record;
  if (std::uncaught_exceptions() > state_->exceptions_at_entry && !record->error) record->error.emplace();
  detail::end_span(std::move(record), now());
}

bool Span::is_recorded() const noexcept { return state_ && state_->record; }

Span& Span::set(std::string_view key, std::string_view value) {
  if (is_recorded()) state_->record->set_text(key, value);
  return *this;
}

Span& Span::set_number(std::string_view key, std::variant<std::int64_t, double, bool> value) {
  if (is_recorded()) std::visit([&](auto number) { state_->record->set(key, number); }, value);
  return *this;
}

void Span::fail(std::string_view message) {
  if (is_recorded()) state_->record->error = detail::SpanRecord::shortened(message);
}

}  // namespace weft

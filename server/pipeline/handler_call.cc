#include "server/pipeline/handler_call.h"

#include <exception>
#include <ranges>
#include <stdexcept>
#include <string>

#include <weft/log.h>
#include <weft/tenant.h>

#include "server/message/status.h"
#include "server/message/syntax.h"
#include "server/pipeline/credentials.h"
#include "server/pipeline/hang_up.h"
#include "server/pipeline/server_span.h"

namespace weft::detail {
namespace {

constexpr Refusal kOverloaded{503, "The server has more requests than it can serve.",
                              RefusalCause::kQueueTime};
constexpr Refusal kOutOfThreads{503, "Requests like this one already hold all the threads that they may.",
                                RefusalCause::kThreads};
constexpr Refusal kPoolIsBusy{
    503, "This request waited too long for a database connection or another pooled resource.",
    RefusalCause::kPool};

TimePoint deadline_of(const Exchange& exchange) noexcept {
  const std::optional<Duration>& own = exchange.route->options.timeout;
  const std::optional<Duration>& timeout = own ? own : exchange.environment.options.request_timeout;
  const TimePoint deadline = timeout ? deadline_after(*timeout) : kNever;
  const RouteProtocol* protocol = exchange.route_protocol();
  return protocol ? std::min(deadline, protocol->deadline_of(exchange.head)) : deadline;
}

/// Takes the reply back from the handler's helpers, however the handler ends.
struct HandlerRun {
  ~HandlerRun() {
    exchange.gate.close();
    if (exchange.context.is_shared()) [[unlikely]] {
      exchange.context.cancel_helpers();
      exchange.gate.wait_until_empty();
    }
    exchange.on_handler_end();
  }

  Exchange& exchange;
};

void check_promised_length(const Exchange& exchange) {
  const ResponseState& reply = exchange.reply;
  const std::uint64_t written = reply.sent + reply.content().size();
  if (*reply.promised_length == written || exchange.head.method == "HEAD" ||
      !status_allows_body(reply.status))
    return;
  throw std::logic_error("Content-Length is " + std::to_string(*reply.promised_length) +
                         ", but the body has " + std::to_string(written) + " bytes");
}

Outcome fail(Exchange& exchange, int status, std::string_view message, bool is_refusal = false) {
  exchange.answer_with_error(status, message, is_refusal);
  return exchange.reply.started && !exchange.route_protocol() ? Outcome::kBroken : Outcome::kAnswered;
}

Outcome fail_unexpectedly(Exchange& exchange) {
  log::error("a handler failed", {{"method", exchange.head.method},
                                  {"path", exchange.head.target.path},
                                  {"route", exchange.route->name},
                                  {"error", describe(std::current_exception())},
                                  {"exception", type_of(std::current_exception())}});
  return fail(exchange, kHandlerFailed.status, kHandlerFailed.message);
}

// `otherwise` is for when the scheduler has given no reason.
Outcome answer_overload(Exchange& exchange, const Refusal& otherwise = kOverloaded) {
  const Job::Refusal reason = exchange.context.refusal();
  const Refusal refusal = reason >= Job::Refusal::kThreads     ? kOutOfThreads
                          : reason == Job::Refusal::kMemory    ? kOutOfMemory
                          : reason == Job::Refusal::kQueueTime ? kOverloaded
                                                               : otherwise;
  exchange.environment.refusals.count(refusal.cause);
  return fail(exchange, refusal.status, refusal.message, true);
}

Outcome answer_cancellation(Exchange& exchange, Cause cause) {
  // A request treats any end of Server::run's context as a shutdown.
  if (exchange.environment.context.cause() == cause) cause = Cause::kShutdown;
  if (exchange.reply.is_wound_up && (cause == Cause::kDeadline || cause == Cause::kShutdown))
    return Outcome::kAnswered;
  switch (cause) {
    case Cause::kClientGone:
      if (exchange.context.on_hang_up() == OnHangUp::kLetFinish && exchange.context.cause() == cause) {
        log::warn("a request was cancelled before it could finish, after its client had left",
                  {{"method", exchange.head.method}, {"route", exchange.route->name}});
      }
      return Outcome::kClientGone;
    case Cause::kDeadline:
      return fail(exchange, kTimedOut.status, kTimedOut.message);
    case Cause::kShutdown:
      return fail(exchange, 503, "The server is shutting down.", true);
    case Cause::kOverloaded:
      return answer_overload(exchange);
    default:
      return fail_unexpectedly(exchange);
  }
}

// False if the request is refused. Throws Cancelled if it ends while it waits.
bool admit(Exchange& exchange) {
  if (const std::string& header = exchange.environment.options.tenant_header; !header.empty()) {
    const std::string_view tenant = exchange.request.header(header).value_or("");
    if (!tenant.empty())
      exchange.context.set_tenant(is_credential({header, tenant}) ? credential_digest(tenant) : tenant);
  }
  const Admission admission = exchange.context.admit();
  if (admission == Admission::kInterrupted) throw_callers_interruption();
  return admission == Admission::kAdmitted;
}

Outcome run_handler(Exchange& exchange, bool is_traced) noexcept try {
  if (is_traced && exchange.environment.is_traced) [[unlikely]] {
    begin_server_span(exchange);
  }
  try {
    bool is_admitted = false;
    {
      const HandlerRun run{exchange};
      exchange.gate.open();
      exchange.on_handler_start();
      is_admitted = admit(exchange);
      if (is_admitted) {
        RequestContext::enter_program();
        is_admitted = exchange.context.refusal() == Job::Refusal::kNone;  // It may have found no thread.
      }
      if (is_admitted) {
        exchange.context.expect_blocking_if_usual();
        exchange.route->handler(exchange.request, exchange.response);
      }
    }
    if (!is_admitted || exchange.context.refusal() == Job::Refusal::kLostThread)
      return answer_overload(exchange);
    // Middleware may set an error's status without throwing.
    if (const int status = exchange.reply.status; status >= 400 && exchange.route_protocol())
      return fail(exchange, status, reason_phrase(status));
    if (exchange.reply.promised_length) check_promised_length(exchange);
    return Outcome::kAnswered;
  } catch (const http::Error& error) {
    return fail(exchange, error.status(), error.what());
  } catch (const TimedOut&) {
    return fail(exchange, kTimedOut.status, kTimedOut.message);
  } catch (const Overloaded&) {
    return answer_overload(exchange, kPoolIsBusy);
  } catch (const Cancelled& cancelled) {
    return answer_cancellation(exchange, cancelled.cause());
  } catch (...) {
    const bool lacks_memory =
        exchange.context.refusal() == Job::Refusal::kMemory;  // As for a std::bad_alloc.
    return lacks_memory ? answer_overload(exchange) : fail_unexpectedly(exchange);
  }
} catch (const std::bad_alloc&) {
  exchange.reply.status = 500;
  return Outcome::kBroken;  // Not even an error can be made.
}

}  // namespace

GivenIds GivenIds::of(const RequestHead& head) noexcept {
  GivenIds ids;
  // In reverse, so that the first X-Request-Id counts.
  for (const auto& [name, value] : std::views::reverse(head.headers)) {
    if (same_name(name, "x-request-id")) ids.request_id = RequestId::is_valid(value) ? value : "";
    ids.has_traceparent |= same_name(name, "traceparent");
  }
  return ids;
}

void call_handler(Exchange& exchange, Workload& workload) noexcept {
  const Route& route = *exchange.route;
  const GivenIds ids = GivenIds::of(exchange.head);
  exchange.context.begin({.account = *route.account,
                          .deadline = deadline_of(exchange),
                          .given_id = ids.request_id,
                          .client = exchange.own_socket(),
                          .on_hang_up = choose_on_hang_up(exchange),
                          .keep_thread = route.keep_thread(),
                          .crash_listener = &exchange,
                          .workload = workload,
                          .queued_since = exchange.progress.queued_since});
  exchange.progress.has_begun = true;
  exchange.progress.outcome = run_handler(exchange, ids.has_traceparent || SpanQueue::is_open());
  exchange.finish_reply();  // Compression is part of the job.
  exchange.context.finish_but_keep_memory();
}

}  // namespace weft::detail

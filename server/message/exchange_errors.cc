// How an Exchange calls Router::on_error.
#include <exception>
#include <string>

#include <weft/log.h>

#include "server/message/buffered_exchange.h"

namespace weft::detail {
namespace {

constexpr Duration kTimeForOnError = 1s;

void copy_status_and_headers(const ResponseState& from, ResponseState& to) {
  to.status = from.status;
  to.wants_close |= from.wants_close;
  to.headers.clear();
  to.has_type = to.has_date = to.has_upgrade = false;
  from.headers.for_each(
      [&](const http::Header& each) { to.set_header(each.name, each.value, ResponseState::Earlier::kKeep); });
}

/// The request and response that on_error gets. The original's handler and helpers may still be running, and
/// its context may have ended, so the two share only the bytes of the head, which never change.
class ErrorExchange final : public BufferedExchange {
 public:
  explicit ErrorExchange(const Exchange& original)
      : BufferedExchange(original.environment, {original.peer(), original.local(), original.is_secure(),
                                                original.client_certificate()}) {
    route = original.route;
    if (original.has_valid_head()) {
      head = original.head;
    } else {
      head.method = original.head.method;
      head.version = original.head.version;
    }
    head.content_length = 0;
  }

  /// Calls on_error in a context of its own, and returns once all the fibers that it started have ended.
  void run(const http::Error& error, std::string_view id) {
    context.prepare(environment.context);
    context.begin({.account = *route->account,
                   .deadline = deadline_after(kTimeForOnError),
                   .given_id = RequestId::is_valid(id) ? id : "",
                   .client = nullptr,
                   .keep_thread = route->keep_thread(),
                   // Not the route's own, or cheap refusals would make a costly route look cheap.
                   .workload = find_workload("on_error", "", std::nullopt),
                   .queued_since = now()});
    gate.open();
    RequestContext::enter_program();
    std::exception_ptr failure;
    try {
      (*route->on_error)(request, response, error);
    } catch (...) {
      failure = std::current_exception();
    }
    gate.close();
    context.finish();
    context.join_helpers(kNever);
    if (failure) std::rethrow_exception(failure);
  }
};

}  // namespace

void Exchange::call_on_error(ResponseState& error, std::string_view message) noexcept try {
  if (is_on_reserve_stack()) return;
  ErrorExchange copy{*this};
  copy_status_and_headers(error, copy.reply);
  copy.run({error.status, std::string{message}}, progress.has_begun
                                                     ? context.id().to_string()
                                                     : std::string{head.header("x-request-id").value_or("")});
  if (!progress.has_begun) progress.refusal_id = copy.context.id().to_string();

  const std::string body = copy.whole_reply();
  copy_status_and_headers(copy.reply, error);
  copy.reply.trailers.for_each([&](const http::Header& each) { error.trailers.add(each.name, each.value); });
  if (body.empty()) return;
  error.body.reserve(body.size());
  error.default_type = copy.reply.default_type.empty() ? kPlainText : copy.reply.default_type;
  error.clear_content();
  error.body.append(body);
} catch (...) {
  static log::RateLimiter limiter{10s};
  try {
    if (limiter.admit()) {
      log::error("on_error failed, so the client gets plain text",
                 {{"route", route->name}, {"error", describe(std::current_exception())}});
    }
  } catch (const std::bad_alloc&) {
    // The line is lost.
  }
}

// The handler's own context is still alive here, so on_error needs no copy.
void Exchange::pass_to_on_error() {
  if (!route->on_error) return;
  const std::string text{reply.content()};
  const http::Error error{reply.status, text.substr(0, text.find_last_not_of('\n') + 1)};
  reply.clear_content();
  (*route->on_error)(request, response, error);
  if (!reply.started && reply.content().empty()) response.body(text);
}

}  // namespace weft::detail

#include "server/streaming/callback_host.h"

#include <new>

#include <weft/log.h>

namespace weft::detail {
namespace {

constexpr Duration kCallbackRetry = 100ms;

bool is_cancellation(const std::exception_ptr& failure) noexcept try {
  std::rethrow_exception(failure);
} catch (const Cancelled&) {
  return true;
} catch (...) {
  return false;
}

// Helpers may use the stream, so they are joined before the next callback.
void finish_callback(RequestContext& request) noexcept {
  request.finish();
  if (request.has_helpers()) request.join_helpers(kNever);
}

}  // namespace

void CallbackHost::start(Connection& connection, std::string_view /*unread*/) {
  opened_ = std::chrono::duration_cast<Ticks>(now().time_since_epoch());
  has_started_ = true;
  ++environment().streams[static_cast<std::size_t>(kind_)];
  pipeline().counters().note_connection(true);
  const std::scoped_lock guard{stream().mutex()};
  stream().start(connection);
}

CallbackHost::~CallbackHost() {
  if (!has_started_) return;
  const Ticks age = std::chrono::duration_cast<Ticks>(now().time_since_epoch()) - opened_;
  pipeline().counters().end_stream(route().counters, std::max(age, Ticks{1}));
  pipeline().counters().note_connection(false);
  --environment().streams[static_cast<std::size_t>(kind_)];
}

bool CallbackHost::advance(bool /*has_alarm_rung*/) noexcept {
  if (stream().advance() || stream().await_program()) return true;
  if (!has_opened_) return false;
  connection().close_socket();
  if (!pipeline().workloads_of(route()).closing.try_enter(connection(), place_)) return true;
  run_last_callback();
  return false;
}

bool CallbackHost::try_open() {
  if (!has_room_for_callback()) {
    if (transport()->socket().has_hung_up()) stream().end(StreamEnd::kBroken);
    return false;
  }
  start_callback([this] {
    has_opened_ = true;
    on_open();
  });
  return true;
}

std::optional<TimePoint> CallbackHost::busy_since() const noexcept {
  return callback_ ? std::optional{callback_->began} : std::nullopt;
}

void CallbackHost::cancel(Cause cause) noexcept {
  if (callback_ && callback_->is_cancellable &&
      (cause != Cause::kClientGone || route().options.cancel_on_hang_up != false))
    callback_->request.cancel(cause);
}

bool CallbackHost::has_room_for_callback() noexcept {
  // A callback that waits for its turn holds a stack, and cannot be refused.
  const int waiting = pipeline().workloads_of(route()).callbacks->queued;
  const MemoryBudget& memory = environment().memory;
  if (waiting == 0 ? !memory.is_exhausted() : memory.allows(waiting * kRequestBytes)) return true;
  connection().set_alarm(now() + kCallbackRetry);
  return false;
}

// A context that has one stream's values is of no use to another stream, so such contexts are not pooled.
std::unique_ptr<CallbackContext> CallbackHost::make_context() {
  const ContextHandle* values = origin_.values();
  std::unique_ptr<CallbackContext> context = values ? nullptr : pipeline().callback_contexts().take();
  if (!context)
    context =
        std::make_unique<CallbackContext>((values ? *values : environment().stream_context).make_child());
  context->request.prepare(context->home);
  return context;
}

void CallbackHost::give_back(std::unique_ptr<CallbackContext> context) noexcept {
  if (!origin_.values()) pipeline().callback_contexts().give(std::move(context));
}

CallbackContext& CallbackHost::take_context() {
  std::unique_ptr<CallbackContext> context = make_context();
  context->began = recent_time();
  const std::scoped_lock guard{stream().mutex()};
  callback_ = std::move(context);
  return *callback_;
}

// The stream, and even the server, may be gone as soon as this has released the mutex.
void CallbackHost::return_context() noexcept {
  const std::scoped_lock guard{stream().mutex()};
  give_back(std::move(callback_));
  stream().resume_actor();
}

void CallbackHost::run_callback(CallbackContext& context, FunctionRef callback) noexcept {
  Stream& own = stream();
  const auto set_cancellable = [&](bool is_cancellable) {
    const std::scoped_lock guard{own.mutex()};
    context.is_cancellable = is_cancellable;
    if (own.has_ended()) cancel(cause_of(own.ending()));
  };
  origin_.begin(context.request, *pipeline().workloads_of(route()).callbacks, deadline());
  if (is_on_reserve_stack()) own.end(StreamEnd::kBroken);
  set_cancellable(true);
  try {
    if (!is_on_reserve_stack() && context.request.admit() == Admission::kAdmitted) {
      RequestContext::enter_program();
      callback();
    }
  } catch (...) {
    if (context.request.has_ended()) own.end(own.reason_for_interruption());
    if (own.end(StreamEnd::kThrew) || !is_cancellation(std::current_exception()))
      log_failure(std::current_exception());
  }
  set_cancellable(false);
  finish_callback(context.request);
}

// The connection's fiber has nothing else left to do, so it runs this one itself.
void CallbackHost::run_last_callback() noexcept {
  RouteWorkloads& workloads = pipeline().workloads_of(route());
  std::unique_ptr<CallbackContext> context;
  try {
    context = make_context();
    origin_.begin(context->request, *workloads.last_callbacks, kNever);
    context->request.admit();  // It is called even if a shutdown ends this wait.
  } catch (const std::bad_alloc&) {
    environment().refusals.count(RefusalCause::kMemory);
  }
  workloads.closing.leave();
  if (!context) return;

  RequestContext::enter_program();
  try {
    call_on_close([this] { on_close(); });
  } catch (...) {
    log_failure(std::current_exception());
  }
  finish_callback(context->request);
  give_back(std::move(context));
}

void CallbackHost::log_failure(const std::exception_ptr& failure) const noexcept try {
  log::error("a stream's callback failed",
             {{"route", route().name}, {"error", describe(failure)}, {"exception", type_of(failure)}});
} catch (const std::bad_alloc&) {
  // The client's close code still shows the failure.
}

}  // namespace weft::detail

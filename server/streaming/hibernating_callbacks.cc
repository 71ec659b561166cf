// How a HibernatingStream runs its callbacks.
#include <new>

#include <weft/log.h>

#include "server/streaming/hibernating_stream.h"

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

}  // namespace

// A context that has one stream's values is of no use to another stream, so such contexts are not pooled.
std::unique_ptr<CallbackContext> HibernatingStream::make_context() {
  const ContextHandle* values = origin_.values();
  std::unique_ptr<CallbackContext> context = values ? nullptr : pipeline().callback_contexts().take();
  if (!context)
    context =
        std::make_unique<CallbackContext>((values ? *values : environment().stream_context).make_child());
  context->request.prepare(context->home);
  return context;
}

void HibernatingStream::give_back(std::unique_ptr<CallbackContext> context) noexcept {
  if (!origin_.values()) pipeline().callback_contexts().give(std::move(context));
}

bool HibernatingStream::has_room_for_callback() noexcept {
  // A callback that waits for its turn holds a stack, and cannot be refused.
  const int waiting = pipeline().workloads_of(route()).callbacks->queued;
  const MemoryBudget& memory = environment().memory;
  if (waiting == 0 ? !memory.is_exhausted() : memory.allows(waiting * kRequestBytes)) return true;
  connection_->set_alarm(now() + kCallbackRetry);
  return false;
}

CallbackContext& HibernatingStream::take_context() {
  std::unique_ptr<CallbackContext> context = make_context();
  context->began = recent_time();
  const std::scoped_lock guard{mutex()};
  callback_ = std::move(context);
  return *callback_;
}

// The stream, and even the server, may be gone as soon as this has released the mutex.
void HibernatingStream::return_context(CallbackContext& context) noexcept {
  const std::scoped_lock guard{mutex()};
  context.is_over = !context.write_permit.try_acquire();
  if (context.is_over) return;  // The connection's fiber is writing, and gives the context back afterwards.
  context.write_permit.release();
  give_back(std::move(callback_));
  if (std::exchange(is_connection_waiting_, false)) connection_->post();
}

std::optional<TimePoint> HibernatingStream::await_callback() noexcept {
  const std::scoped_lock guard{mutex()};
  if (!callback_) return std::nullopt;
  is_connection_waiting_ = true;
  return callback_->began;
}

void HibernatingStream::cancel_callback(CallbackContext& context) noexcept {
  const Cause cause = cause_of(ending());
  if (context.is_cancellable && (cause != Cause::kClientGone || route().options.cancel_on_hang_up != false))
    context.request.cancel(cause);
}

// False if the callback is not to be called.
bool HibernatingStream::begin_callback(CallbackContext& context) noexcept {
  origin_.begin(context.request, *pipeline().workloads_of(route()).callbacks, origin_.deadline());
  if (is_on_reserve_stack()) end(StreamEnd::kBroken);
  {
    const std::scoped_lock guard{mutex()};
    context.is_cancellable = true;
    if (has_ended()) cancel_callback(context);
  }
  if (is_on_reserve_stack() || context.request.admit() != Admission::kAdmitted) return false;
  RequestContext::enter_program();
  return true;
}

// Helpers may use the stream, so they are joined before the next callback.
void HibernatingStream::end_callback(CallbackContext& context, const std::exception_ptr& failure) noexcept {
  if (failure && context.request.has_ended()) end(reason_for_interruption());
  if (failure && (end(StreamEnd::kThrew) || !is_cancellation(failure))) log_failure(failure);
  {
    const std::scoped_lock guard{mutex()};
    context.is_cancellable = false;
  }
  context.request.finish();
  if (context.request.has_helpers()) context.request.join_helpers(kNever);
}

// The connection's fiber has nothing else left to do, so it runs this one itself.
void HibernatingStream::close_and_run_last_callback() noexcept {
  RouteWorkloads& workloads = pipeline().workloads_of(route());
  connection_->close_socket();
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
  context->request.finish();
  if (context->request.has_helpers()) context->request.join_helpers(kNever);
  give_back(std::move(context));
}

void HibernatingStream::log_failure(const std::exception_ptr& failure) const noexcept try {
  log::error("a stream's callback failed",
             {{"route", route().name}, {"error", describe(failure)}, {"exception", type_of(failure)}});
} catch (const std::bad_alloc&) {
  // The client's close code still shows the failure.
}

}  // namespace weft::detail

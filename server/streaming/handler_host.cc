#include "server/streaming/handler_host.h"

namespace weft::detail {

class HandlerHost::Driver final : public Actor {
 public:
  explicit Driver(HandlerHost& host) noexcept : Actor(std::source_location::current(), true), host_(host) {}

 private:
  Next act(Events /*events*/) noexcept override {
    Transport* transport = host_.transport_;
    if (transport && !std::exchange(is_watching_, true) && watch(transport->socket()))
      host_.stream().end(StreamEnd::kBroken);
    if (host_.stream().advance()) return Next::kHibernate;
    if (transport) transport->socket().wake_nobody();
    return Next::kExit;
  }
  void on_exit() noexcept override { host_.driver_exit_.set_and_notify(host_.has_no_driver_); }

  HandlerHost& host_;
  bool is_watching_ = false;
};

HandlerHost::HandlerHost(Exchange& exchange) : exchange_(exchange) { exchange.lift_server_timeout(); }

void HandlerHost::begin(StreamKind kind, Transport* transport) {
  const ContextHandle home = environment().stream_context.make_child();
  auto* driver = new Driver(*this);
  exchange_.become_stream(kind);
  transport_ = transport;
  has_no_driver_ = false;
  // Under the mutex, so that nobody posts to the actor before it has started.
  const std::scoped_lock guard{stream().mutex()};
  stream().start(*driver);
  driver->start(home);
}

void HandlerHost::finish() noexcept {
  const bool is_unwinding = std::uncaught_exceptions() > exceptions_at_entry_;
  stream().end(end_of_context().value_or(is_unwinding ? StreamEnd::kThrew : StreamEnd::kReturned));
  driver_exit_.wait_until([this] { return has_no_driver_.load(); }, WaitKind::kJoin, Interruptible::kNo);
  stream().retire();
  const StreamEnd ending = stream().ending();
  exchange_.reply.is_wound_up = ending == StreamEnd::kDrain || ending == StreamEnd::kDeadline;
}

std::optional<StreamEnd> HandlerHost::end_of_context() const noexcept {
  if (!context_.has_ended()) return std::nullopt;
  switch (*context_.cause()) {
    case Cause::kClientGone:
      return StreamEnd::kBroken;
    case Cause::kShutdown:
      return StreamEnd::kDrain;
    case Cause::kDeadline:
      return StreamEnd::kDeadline;
    default:
      return environment().context.has_ended() ? StreamEnd::kDrain : StreamEnd::kThrew;
  }
}

void HandlerHost::end_or_throw() {
  if (const std::optional<StreamEnd> reason = end_of_context()) stream().end(*reason);
  if (!stream().has_ended()) throw_if_cancelled();
}

}  // namespace weft::detail

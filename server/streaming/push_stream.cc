#include "server/streaming/push_stream.h"

#include <exception>
#include <functional>
#include <mutex>
#include <stdexcept>
#include <utility>

namespace weft::detail {

class PushStream::Maintainer final : public Actor {
 public:
  explicit Maintainer(PushStream& stream) noexcept
      : Actor(std::source_location::current(), true), stream_(stream) {}

 private:
  Next act(Events /*events*/) noexcept override {
    return stream_.act(*this) ? Next::kHibernate : Next::kExit;
  }
  void on_exit() noexcept override { stream_.actor_exit_.set_and_notify(stream_.has_actor_exited_); }

  PushStream& stream_;
};

PushStream::Call::Call(PushStream& stream) : stream_(stream) {
  const std::scoped_lock guard{stream_.mutex_};
  is_actors_ = stream_.actor_ && stream_.actor_->is_caller();
  stream_.calls_.push_back(*this);
  if (stream_.has_ended()) context_.end(Cause::kExplicit);
}

PushStream::Call::~Call() {
  const std::scoped_lock guard{stream_.mutex_};
  stream_.calls_.remove(*this);
}

PushStream::PushStream(Exchange& exchange, const Settings& settings)
    : exchange_(exchange),
      keep_alive_(settings.keep_alive),
      max_backlog_(settings.max_backlog),
      exceptions_at_entry_(std::uncaught_exceptions()),
      kind_(settings.kind) {
  if (keep_alive_ <= Duration::zero()) throw std::invalid_argument("keep_alive must be positive");
  exchange.lift_server_timeout();
  if (settings.broadcast) subscribe(*settings.broadcast);
}

void PushStream::start() {
  const ContextHandle home = exchange_.environment.stream_context.make_child_with_callers_values();
  auto* actor = new Maintainer(*this);
  exchange_.become_stream(kind_);
  const std::scoped_lock guard{mutex_};
  actor_ = actor;
  has_started_ = true;
  actor->start(home);
}

void PushStream::finish() noexcept {
  const bool is_unwinding = std::uncaught_exceptions() > exceptions_at_entry_;
  end(end_of_context().value_or(is_unwinding ? End::kThrew : End::kReturned));
  subscriptions_.clear();
  const auto join_actor = [this](TimePoint deadline) {
    return actor_exit_.wait_until([this] { return !has_started_ || has_actor_exited_; }, WaitKind::kJoin,
                                  Interruptible::kNo, deadline);
  };
  // An orderly end still owes the backlog to the client, so end() has let the actor go on writing it.
  if (join_actor(deadline_after(time_to_close(End::kReturned))) == WaitEnd::kTimeout) {
    {
      const std::scoped_lock guard{mutex_};
      for (Call* call = calls_.front(); call; call = List<Call>::next(*call))
        call->context_.end(Cause::kExplicit);
    }
    join_actor(kNever);
  }
  exchange_.reply.is_wound_up = ending() == End::kDrain || ending() == End::kDeadline;
}

Queued PushStream::enqueue(const SharedFrame& frame) noexcept {
  const std::scoped_lock guard{mutex_};
  if (has_ended()) return Queued::kTooLate;
  const Queued queued = backlog_.add(frame, max_backlog_, exchange_.environment);
  if (queued == Queued::kDropped) end_locked(End::kDropped);
  return queued;
}

void PushStream::send(std::string_view first, std::string_view second) {
  yield_if_slice_is_over();
  exchange_.context.memory().restart();
  try {
    const Call call{*this};
    if (has_ended()) throw Cancelled{cause()};
    send_even_if_ended(first, second);
  } catch (const Cancelled& cancelled) {
    if (has_ended() && cancelled.cause() == Cause::kExplicit) throw Cancelled{cause()};
    throw;
  }
}

void PushStream::send_even_if_ended(std::string_view first, std::string_view second) {
  if (!write_permit_.try_acquire()) write_permit_.acquire();  // The first works after a hang-up too.
  const std::scoped_lock permit{std::adopt_lock, write_permit_};
  if (must_stop()) throw_if_cancelled();  // Or it would take the backlog, and lose it.
  if (has_write_failed()) throw Cancelled{cause()};
  try {
    write_backlog();
    if (!first.empty()) write(first, second);
  } catch (...) {
    has_write_failed_.store(true, std::memory_order_release);
    end(exchange_.environment.is_draining() ? End::kDrain : end_of_context().value_or(End::kBroken));
    throw;
  }
}

bool PushStream::has_backlog() {
  const std::scoped_lock guard{mutex_};
  return !backlog_.empty();
}

void PushStream::write_backlog() {
  const Backlog frames = std::invoke([this] {
    const std::scoped_lock guard{mutex_};
    return std::exchange(backlog_, {});
  });
  frames.write_to([this](std::string_view batch, std::string_view frame) { write(batch, frame); });
}

bool PushStream::end(End reason) noexcept {
  const std::scoped_lock guard{mutex_};
  return end_locked(reason);
}

bool PushStream::end_locked(End reason) noexcept {
  if (has_ended()) return false;
  ending_.store(reason, std::memory_order_release);
  for (Call* call = calls_.front(); call; call = List<Call>::next(*call)) {
    if (is_abrupt(reason) || !call->is_actors_) call->context_.end(Cause::kExplicit);
  }
  context_.end(cause());
  if (actor_) actor_->post();
  return true;
}

void PushStream::wake_actor() noexcept {
  const std::scoped_lock guard{mutex_};
  if (actor_) actor_->post();
}

std::optional<PushStream::End> PushStream::end_of_context() const noexcept {
  if (!context_.has_ended()) return std::nullopt;
  switch (*context_.cause()) {
    case Cause::kClientGone:
      return End::kBroken;
    case Cause::kShutdown:
      return End::kDrain;
    case Cause::kDeadline:
      return End::kDeadline;
    default:
      return exchange_.environment.context.has_ended() ? End::kDrain : End::kThrew;
  }
}

void PushStream::end_or_throw() {
  if (const std::optional<End> reason = end_of_context()) end(*reason);
  if (!has_ended()) throw_if_cancelled();
}

// False once the stream has been closed.
bool PushStream::act(Actor& actor) noexcept {
  const auto is_draining = [this] { return exchange_.environment.is_draining() || callers_cause(); };
  // A write that must wait holds a stack.
  const auto has_room_to_write = [&] {
    if (!exchange_.environment.memory.is_short()) return true;
    exchange_.environment.refusals.count(RefusalCause::kMemory);
    return false;
  };
  if (is_on_reserve_stack()) {
    has_write_failed_.store(true, std::memory_order_release);
    end(End::kBroken);
  }
  try {
    if (!has_ended() && has_backlog()) {
      has_room_to_write() ? send({}) : void(end(End::kDropped));
    }
    if (!has_ended() && !is_draining()) {
      const TimePoint next = maintain(actor);
      next <= now() ? actor.post() : actor.set_alarm(next);
      return true;
    }
    if (!has_ended()) {
      // A message that is being written is finished first.
      write_permit_.acquire();
      end(End::kDrain);
      write_permit_.release();
    }
  } catch (...) {
    // The stream has ended, or is about to.
  }
  end(is_draining() ? End::kDrain : End::kBroken);
  stop_maintaining();
  try {
    if (ending() == End::kDropped && !has_room_to_write())
      has_write_failed_.store(true, std::memory_order_release);
    const Shield shield;
    const Timeout limit{time_to_close(ending())};
    close_gracefully();
  } catch (...) {
    // The client sees the connection end without a closing message.
  }
  const std::scoped_lock guard{mutex_};
  actor_ = nullptr;
  return false;
}

}  // namespace weft::detail

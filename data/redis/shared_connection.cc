#include "data/redis/shared_connection.h"

#include <mutex>
#include <utility>

#include "runtime/ext/context.h"

namespace weft::detail::resp {
namespace {

constexpr std::size_t kMaxKeptOutput = std::size_t{64} * 1024;

/// What the present exception means for a command that was sent, or for one that was not.
std::exception_ptr explain_failure(bool was_sent) noexcept try {
  CallFailure failure{FailureKind::kClosed, "the runtime is stopping, or has no memory"};
  try {
    throw;
  } catch (const CallFailure& known) {
    failure = known;
  } catch (const redis::Error& error) {
    throw redis::Error{error.kind(), error.what()};
  } catch (...) {
    // The reason above stands.
  }
  if (was_sent) throw_outcome_unknown(failure);
  throw redis::Error{redis::Error::Kind::kUnavailable,
                     "the command was not sent to Redis: " + failure.reason};
} catch (...) {
  return std::current_exception();
}

}  // namespace

redis::Reply SharedConnection::run(std::string bytes, std::source_location where) {
  Permits::Permit permit = permits_.acquire(server_->options.max_wait, where);
  if (!permit) throw Overloaded{"Redis has too many commands under way."};
  const std::shared_ptr<Call> call{new Call{std::move(bytes), std::move(permit)}};
  {
    const std::scoped_lock guard{mutex_};
    if (!has_driver_) start_driver();
    queued_.push_back(call);
    if (!has_queued_) driver_.set_and_notify(has_queued_);
  }
  if (call->done.wait_until([&] { return call->is_done.load(); }, WaitKind::kRead, Interruptible::kYes,
                            kNever, where) != WaitEnd::kReady) {
    call->is_abandoned = true;
    throw_callers_interruption();
  }
  // The caller must hold the last reference to the exception, because TSan cannot see libstdc++'s count.
  if (call->failure) std::rethrow_exception(std::exchange(call->failure, nullptr));
  server_->metrics->shared_calls.add();
  return std::move(call->reply);
}

void SharedConnection::start_driver() {
  ContextHandle::of_runtime().spawn({.daemon = true, .runs_when_starved = true},
                                    [self = shared_from_this()] { self->drive(); });
  has_driver_ = true;
}

void SharedConnection::drive() noexcept {
  // Those who are ready to run now will share the first write.
  yield_now();
  for (;;) {
    try {
      serve();
    } catch (...) {
      // Commands that came after a connection broke get another. Those that waited for one in vain do not.
      const bool was_connected = connection_.has_value();
      connection_.reset();
      while (!sent_.empty()) finish_first(sent_, explain_failure(true));
      while (!taken_.empty()) finish_first(taken_, explain_failure(false));
      if (!was_connected || callers_cause()) fail_unsent();
    }
    const std::scoped_lock guard{mutex_};
    has_driver_ = !queued_.empty();
    if (!has_driver_) return;
  }
}

void SharedConnection::serve() {
  if (is_on_reserve_stack()) throw std::bad_alloc{};
  if (connection_ && !connection_->is_quiet()) connection_.reset();
  if (!connection_) connection_.emplace(*server_);
  if (const std::error_code error = connection_->socket().wake_caller_on_input())
    throw std::system_error(error);
  TimePoint heard{};
  for (;; yield_if_slice_is_over()) {
    if (sent_.empty()) heard = now();
    if (has_queued_) send_queued();
    if (sent_.empty()) break;
    const WaitEnd end =
        driver_.wait_until([this] { return has_queued_ || connection_->has_input(); }, WaitKind::kRead,
                           Interruptible::kYes, later(heard, server_->options.timeout));
    if (end == WaitEnd::kInterrupted) throw_callers_interruption();
    if (!connection_->has_input()) {
      if (now() < later(heard, server_->options.timeout)) continue;
      throw CallFailure{FailureKind::kTimeout, "it was silent for too long"};
    }
    connection_->read(false);
    heard = now();
    while (std::optional<redis::Reply> reply = connection_->take_reply()) {
      if (sent_.empty())
        throw CallFailure{FailureKind::kMalformed, "it answered a command that was not sent"};
      sent_.front()->reply = std::move(*reply);
      finish_first(sent_);
    }
  }
  connection_->socket().wake_nobody();
}

// Redis reads on while its replies wait, so this write cannot block for ever.
void SharedConnection::send_queued() {
  {
    const std::scoped_lock guard{mutex_};
    taken_.swap(queued_);
    has_queued_ = false;
  }
  output_.clear();
  for (; !taken_.empty(); taken_.pop_front()) {
    if (taken_.front()->is_abandoned) continue;
    output_ += taken_.front()->bytes;
    sent_.push_back(taken_.front());
  }
  connection_->send(output_);
  if (output_.capacity() > kMaxKeptOutput) std::string{}.swap(output_);
}

void SharedConnection::fail_unsent() noexcept {
  const std::scoped_lock guard{mutex_};
  has_queued_ = false;
  while (!queued_.empty()) finish_first(queued_, explain_failure(false));
}

void SharedConnection::finish_first(Calls& calls, std::exception_ptr failure) noexcept {
  Call& call = *calls.front();
  call.failure = std::move(failure);
  call.permit = {};
  call.done.set_and_notify(call.is_done);
  calls.pop_front();
}

}  // namespace weft::detail::resp

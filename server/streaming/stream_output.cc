// A Stream's writers, and their turns.
#include <exception>
#include <utility>

#include "runtime/ext/timing.h"
#include "server/streaming/stream.h"

namespace weft::detail {
namespace {

// When stalled clients have had their share of memory, one that only lags still gets this long.
constexpr Duration kLagTime = 1s;

}  // namespace

bool StreamLink::send(const SharedFrame& frame) {
  std::unique_lock lock{mutex};
  if (!stream) return false;
  const Queued queued = stream->enqueue(frame);
  stream->wake();
  lock.unlock();
  // In a burst, the stream may be behind only because its flusher has not had a chance to run.
  if (queued == Queued::kButBehind) yield_now();
  return queued == Queued::kYes || queued == Queued::kButBehind;
}

Queued Stream::enqueue(const SharedFrame& frame) noexcept {
  const std::scoped_lock guard{mutex()};
  if (has_ended()) return Queued::kTooLate;
  const Queued queued = backlog_.add(frame, max_backlog_, host_.environment());
  if (queued == Queued::kDropped) end_locked(StreamEnd::kDropped);
  return queued;
}

void Stream::wake() noexcept {
  const std::scoped_lock guard{mutex()};
  start_flusher();
}

void Stream::start_flusher() noexcept try {
  if (turn_ != Turn::kFree || (backlog_.empty() && owed_ == Owed::kNothing)) return;
  if (!actor_ || has_write_failed_ || ending() == StreamEnd::kBroken) return;
  host_.environment().stream_context.spawn({.daemon = true, .runs_when_starved = true}, [this] { flush(); });
  turn_ = Turn::kFlusher;
} catch (const std::exception&) {
  host_.environment().refusals.count(RefusalCause::kMemory);
  abort_output();
}

void Stream::flush() noexcept try {
  charge_run_to(*host_.route().account);
  std::unique_lock lock{mutex()};
  write_in_turn(lock, {}, {});
} catch (...) {
  // The stream has ended, and its actor sees to the rest.
}

void Stream::send(std::string_view first, std::string_view second) {
  yield_if_slice_is_over();
  if (has_ended()) throw Cancelled{cause_of(ending())};
  throw_if_cancelled();  // Or it would take the backlog, and lose it.
  std::unique_lock lock{mutex()};
  const bool must_wait = turn_ != Turn::kFree && !has_ended();
  if (must_wait) wait_for_turn(lock);
  if (has_ended()) {
    if (must_wait) pass_turn();
    throw Cancelled{cause_of(ending())};
  }
  turn_ = Turn::kSender;
  write_in_turn(lock, first, second);
}

void Stream::wait_for_turn(std::unique_lock<Mutex>& lock) {
  Extras& shared = extras();
  ++shared.senders_waiting;
  lock.unlock();
  try {
    shared.next_turn.acquire();
  } catch (...) {
    lock.lock();
    // The turn may have been passed on just now, with no other sender left to take it.
    if (--shared.senders_waiting == 0 && shared.next_turn.try_acquire()) pass_turn();
    throw;
  }
  lock.lock();
  --shared.senders_waiting;
}

void Stream::write_in_turn(std::unique_lock<Mutex>& lock, std::string_view first, std::string_view second) {
  const Owed owed = owed_;
  try {
    const Backlog frames = std::exchange(backlog_, {});
    lock.unlock();
    frames.write_to([this](std::string_view batch, std::string_view frame) { write_message(batch, frame); });
    if (owed == Owed::kFarewell) write_farewell();
    if (owed == Owed::kKeepAlive) {
      write_keep_alive();
      postpone_keep_alive(now());
    }
    if (!first.empty()) write_message(first, second);
  } catch (...) {
    lock.lock();
    const bool had_ended = has_ended();
    abort_output();
    pass_turn();
    if (had_ended) throw Cancelled{cause_of(ending())};
    throw;
  }
  lock.lock();
  if (owed_ == owed) owed_ = Owed::kNothing;
  pass_turn();
}

void Stream::pass_turn() noexcept {
  // Or a writer that never pauses would keep the stream open through a drain.
  if (host_.environment().is_draining()) end_locked(StreamEnd::kDrain);
  if (extras_ && extras_->senders_waiting > 0) {
    turn_ = Turn::kSender;
    return extras_->next_turn.release();
  }
  turn_ = Turn::kFree;
  start_flusher();
  if (has_ended()) resume_actor();
}

void Stream::abort_output() noexcept {
  has_write_failed_ = true;
  end_locked(reason_for_interruption());
  if (extras_ && extras_->stall) extras_->stall->end(Cause::kExplicit);
}

void Stream::write(std::string_view first, std::string_view second) {
  Transport& transport = *host_.transport();
  const int error = transport.write_with(first, second, [&] {
    const Stall stall{*this};
    return transport.wait(Interest::kWrite, deadline_after(host_.environment().options.write_timeout),
                          Interruptible::kYes);
  });
  if (error == 0 || (!has_ended() && drops_write(error))) return;
  if (error == ETIMEDOUT) host_.environment().refusals.count(RefusalCause::kSlowReader);
  if (error == ECANCELED) throw_if_cancelled();
  throw Cancelled{Cause::kClientGone};
}

// A sender's memory is its request's. A flusher has no request, so it needs a permit.
Stream::Stall::Stall(Stream& stream)
    : stream_(stream),
      permit_(stream.host_.environment().backlogs),
      is_permitted_(stream.turn_ == Turn::kSender ||
                    (!is_on_reserve_stack() && permit_.try_resize(Backlog::kStalledWrite))),
      block_(is_permitted_ ? kNever : now() + kLagTime) {
  Environment& environment = stream.host_.environment();
  if (!is_permitted_ && (environment.memory.is_short() || is_on_reserve_stack())) {
    environment.refusals.count(RefusalCause::kMemory);
    throw Cancelled{Cause::kClientGone};
  }
  const std::scoped_lock guard{stream.mutex()};
  if (stream.has_write_failed_ || (stream.has_ended() && stream.turn_ == Turn::kSender))
    throw Cancelled{cause_of(stream.ending())};
  stream.extras().stall = &context_;
}

Stream::Stall::~Stall() {
  if (!is_permitted_ && context_.cause() == Cause::kDeadline)
    stream_.host_.environment().refusals.count(RefusalCause::kMemory);
  const std::scoped_lock guard{stream_.mutex()};
  stream_.extras_->stall = nullptr;
}

}  // namespace weft::detail

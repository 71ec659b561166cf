// A Stream's stages, from its start to its close. stream_output.cc has its writers.
#include "server/streaming/stream.h"

#include <array>
#include <new>
#include <stdexcept>
#include <utility>

#include "runtime/ext/timing.h"
#include "server/streaming/striped_mutex.h"

namespace weft::detail {
namespace {

// After the server has ended its output, how long the client has to close.
constexpr Duration kLingerTime = 1s;
constexpr int kMaxDiscardsAtOnce = 64;

}  // namespace

Stream::Stream(StreamHost& host, StreamKind kind, std::size_t max_backlog, Duration keep_alive)
    : host_(host),
      max_backlog_(narrow_limit(max_backlog)),
      keep_alive_ms_(narrow_limit(std::max<std::int64_t>(keep_alive / 1ms, 1))),
      kind_(kind) {
  if (keep_alive <= Duration::zero()) throw std::invalid_argument("keep_alive must be positive");
}

// The mutex outlives the stream, so the stream may be destroyed as soon as its last user has unlocked it.
Mutex& Stream::mutex() const noexcept {
  static constinit StripedMutex mutexes;
  return mutexes.of(this);
}

void Stream::start(Actor& actor) noexcept {
  postpone_keep_alive(now());
  actor_ = &actor;
}

void Stream::retire() noexcept {
  subscriptions_.clear();
  if (!extras_ || !extras_->link) return;
  const std::scoped_lock guard{extras_->link->mutex};
  extras_->link->stream = nullptr;
}

std::shared_ptr<StreamLink> Stream::link() {
  const std::scoped_lock guard{mutex()};
  std::shared_ptr<StreamLink>& link = extras().link;
  if (!link) (link = std::make_shared<StreamLink>())->stream = this;
  return link;
}

bool Stream::advance() noexcept {
  charge_run_to(*host_.route().account);
  try {
    if (is_on_reserve_stack()) throw std::bad_alloc{};
    if (!has_ended()) serve();
    if (!has_ended() || !take_closing_step()) return true;
  } catch (...) {
    const std::scoped_lock guard{mutex()};
    abort_output();
  }
  stage_ = Stage::kClosed;
  const std::scoped_lock guard{mutex()};
  if (turn_ != Turn::kFree) {
    abort_output();
    return is_actor_waiting_ = true;
  }
  // Or the kernel would hold on to what the client does not read.
  if (Transport* transport = host_.transport();
      has_write_failed_ && transport && transport->socket().is_open())
    transport->reset_on_close();
  return false;
}

void Stream::serve() {
  if (const Environment& environment = host_.environment(); environment.is_draining() || callers_cause()) {
    // A message that is being written is finished first, unless the time for that is over.
    if (environment.stream_context.has_ended() || !await_writer()) end(StreamEnd::kDrain);
    return;
  }
  if (const TimePoint deadline = host_.deadline(); deadline != kNever) {
    actor_->set_alarm(deadline);
    if (now() >= deadline) end(StreamEnd::kDeadline);
  }
  if (has_ended() || (stage_ == Stage::kNew && !host_.try_open())) return;
  stage_ = Stage::kOpen;
  maintain();
  wake();
}

// True once there is nothing more to do with the client. The actor hibernates between the steps, because a
// drain closes all streams at once.
bool Stream::take_closing_step() {
  if (stage_ < Stage::kSayingFarewell) {
    stage_ = Stage::kSayingFarewell;
    due_ = deadline_after(time_to_close(ending()));
    subscriptions_.clear();
    const std::scoped_lock guard{mutex()};
    owed_ = Owed::kFarewell;
    start_flusher();
  }
  if (stage_ == Stage::kSayingFarewell && !await_writer()) stage_ = Stage::kAwaitingFarewell;
  if (stage_ == Stage::kClosed || ending() == StreamEnd::kBroken || has_write_failed_ || now() >= due_.load())
    return true;

  if (stage_ == Stage::kAwaitingFarewell && read_farewell()) {
    if (!host_.transport()) return true;
    // The server is the first to close TCP, so that it is the one left in TIME_WAIT (RFC 6455,
    // section 7.1.1).
    host_.transport()->end_output();
    stage_ = Stage::kLingering;
    due_ = std::min(due_.load(), now() + kLingerTime);
  }
  if (stage_ == Stage::kLingering && discard_input()) return true;
  actor_->set_alarm(due_);
  return false;
}

// Closing with unread input sends a reset, which can destroy the farewell on its way. True at the input's
// end.
bool Stream::discard_input() noexcept {
  std::array<char, 2048> scratch;
  for (int reads = 0; reads < kMaxDiscardsAtOnce; ++reads) {
    const IoResult result = host_.transport()->socket().try_read(scratch);
    if (result.size == 0) return !result.would_block();
  }
  actor_->post();
  return false;
}

// Whether a fiber is writing. The end of its turn then causes another advance().
bool Stream::await_writer() noexcept {
  const std::scoped_lock guard{mutex()};
  is_actor_waiting_ |= turn_ != Turn::kFree;
  return turn_ != Turn::kFree;
}

std::optional<TimePoint> Stream::await_program() noexcept {
  const std::scoped_lock guard{mutex()};
  const std::optional<TimePoint> busy_since = host_.busy_since();
  is_actor_waiting_ |= busy_since.has_value();
  return busy_since;
}

void Stream::resume_actor() noexcept {
  if (std::exchange(is_actor_waiting_, false)) actor_->post();
}

bool Stream::keep_alive(bool is_answered) {
  // While the alarm is still set, the time has not come, and the clock need not be read.
  if (actor_->is_alarm_set_by(due_)) return false;
  const std::scoped_lock guard{mutex()};
  const TimePoint time = now();
  const bool is_due = time >= due_.load();
  if (is_due) {
    // Time spent behind other writes is not held against the client.
    if (!is_answered && owed_ != Owed::kKeepAlive) end_locked(StreamEnd::kBroken);
    owed_ = Owed::kKeepAlive;
    postpone_keep_alive(time);
  }
  actor_->set_alarm(due_);
  return is_due;
}

// The exchange fails if the stream has begun to close meanwhile.
void Stream::postpone_keep_alive(TimePoint time) noexcept {
  TimePoint earlier = due_;
  if (!has_ended())
    due_.compare_exchange_strong(earlier,
                                 keep_alive_ms_ == UINT32_MAX ? kNever : time + keep_alive_ms_ * 1ms);
}

bool Stream::end(StreamEnd reason) noexcept {
  const std::scoped_lock guard{mutex()};
  return end_locked(reason);
}

bool Stream::end_locked(StreamEnd reason) noexcept {
  if (has_ended()) return false;
  ending_.store(reason, std::memory_order_release);
  if (extras_) {
    // An orderly end still owes the backlog to the client. This comes before the host's cancellation, and
    // has a cause of its own, because an Exchange's waits ignore Cause::kClientGone.
    if (extras_->stall && (turn_ == Turn::kSender || is_abrupt(reason)))
      extras_->stall->end(Cause::kExplicit);
    extras_->ended.notify_all();
  }
  host_.cancel(cause_of(reason));
  if (actor_) actor_->post();
  return true;
}

void Stream::wait_for_end() {
  std::unique_lock lock{mutex()};
  extras().ended.wait(lock, [this] { return has_ended(); });
}

StreamEnd Stream::reason_for_interruption() const noexcept {
  const Environment& environment = host_.environment();
  if (environment.is_draining() || environment.context.has_ended()) return StreamEnd::kDrain;
  return now() >= host_.deadline() ? StreamEnd::kDeadline : StreamEnd::kBroken;
}

}  // namespace weft::detail

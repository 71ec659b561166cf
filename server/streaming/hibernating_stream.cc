// A HibernatingStream's stages and its output. hibernating_callbacks.cc runs its callbacks.
#include "server/streaming/hibernating_stream.h"

#include <algorithm>
#include <array>
#include <functional>
#include <new>
#include <stdexcept>

#include "server/streaming/striped_mutex.h"

namespace weft::detail {
namespace {

// After the server has ended its output, how long the client has to close.
constexpr Duration kLingerTime = 1s;
constexpr Duration kLagTime = 1s;
constexpr int kMaxDiscardsAtOnce = 64;

}  // namespace

/// Releases the callback's write permit, if the writer had to take it.
class HibernatingStream::WritePermit {
 public:
  WritePermit(HibernatingStream& stream, CallbackContext* taken) noexcept : stream_(stream), taken_(taken) {}
  WritePermit(const WritePermit&) = delete;
  WritePermit& operator=(const WritePermit&) = delete;
  // Under the mutex, so that the context cannot go back to its pool in the middle of the release.
  ~WritePermit() {
    if (!taken_) return;
    const std::scoped_lock guard{stream_.mutex()};
    taken_->write_permit.release();
    if (std::exchange(taken_->is_over, false)) stream_.give_back(std::move(stream_.callback_));
    if (std::exchange(stream_.is_connection_waiting_, false)) stream_.connection_->post();
  }

 private:
  HibernatingStream& stream_;
  CallbackContext* taken_;
};

HibernatingStream::HibernatingStream(Http1Exchange& exchange, const Settings& settings)
    : origin_(exchange),
      keep_alive_(settings.keep_alive),
      max_backlog_(narrow_limit(settings.max_backlog)),
      kind_(settings.kind) {
  if (keep_alive_ <= Duration::zero()) throw std::invalid_argument("keep_alive must be positive");
}

Mutex& HibernatingStream::mutex() const noexcept {
  static constinit StripedMutex mutexes;
  return mutexes.of(this);
}

void HibernatingStream::start(Connection& connection, std::string_view /*unread*/) {
  opened_ = now();
  postpone_keep_alive(opened_);
  ++environment().streams[static_cast<std::size_t>(kind_)];
  pipeline().counters().note_connection(true);
  const std::scoped_lock guard{mutex()};
  connection_ = &connection;
}

void HibernatingStream::leave() noexcept {
  subscriptions_.clear();
  if (!connection_) return;
  pipeline().counters().end_stream(route().counters, now() - opened_);
  pipeline().counters().note_connection(false);
  --environment().streams[static_cast<std::size_t>(kind_)];
}

// --- Stages ---

bool HibernatingStream::advance(bool /*has_alarm_rung*/) noexcept {
  charge_run_to(*route().account);
  try {
    if (is_on_reserve_stack()) throw std::bad_alloc{};
    if (!has_ended()) serve();
    if (!has_ended() || !close_socket_step()) return true;
  } catch (...) {
    end(reason_for_interruption());
    has_write_failed_.store(true, std::memory_order_release);
  }
  stage_ = Stage::kClosed;
  if (await_callback()) return true;
  if (has_write_failed_ && transport().socket().is_open()) {
    transport().reset_on_close();  // Or the kernel would hold what the client does not read.
    connection_->close_socket();
  }
  if (!has_opened_) return false;
  if (!pipeline().workloads_of(route()).closing.try_enter(*connection_, place_)) return true;
  close_and_run_last_callback();
  return false;
}

void HibernatingStream::serve() {
  if (environment().is_draining() || callers_cause()) {
    // A message that is being written is finished first.
    if (try_send({})) end(StreamEnd::kDrain);
    return;
  }
  if (const TimePoint deadline = origin_.deadline(); deadline != kNever) {
    connection_->set_alarm(deadline);
    if (now() >= deadline) {
      end(StreamEnd::kDeadline);
      return;
    }
  }
  if (stage_ == Stage::kNew) {
    if (!has_room_for_callback()) {
      if (transport().socket().has_hung_up()) end(StreamEnd::kBroken);
      return;
    }
    start_callback([this] {
      has_opened_ = true;
      on_open();
    });
    stage_ = Stage::kOpen;
  }
  maintain();
  if (!has_ended() && has_backlog()) try_send({});
}

// True once there is nothing more to do with the socket.
bool HibernatingStream::close_socket_step() {
  if (stage_ < Stage::kSayingFarewell) {
    stage_ = Stage::kSayingFarewell;
    due_ = deadline_after(time_to_close(ending()));
    subscriptions_.clear();
  }
  if (stage_ == Stage::kClosed || ending() == StreamEnd::kBroken || has_write_failed_ || now() >= due_.load())
    return true;

  if (stage_ == Stage::kSayingFarewell && try_send(farewell())) stage_ = Stage::kAwaitingFarewell;
  if (stage_ == Stage::kAwaitingFarewell && read_farewell()) {
    // The server is the first to close TCP, so that it is the one left in TIME_WAIT (RFC 6455,
    // section 7.1.1).
    transport().end_output();
    stage_ = Stage::kLingering;
    due_ = std::min(due_.load(), now() + kLingerTime);
  }
  if (stage_ == Stage::kLingering && discard_input()) return true;
  connection_->set_alarm(due_);
  return false;
}

// Closing with unread input sends a reset, which can destroy the farewell on its way. True at the input's
// end.
bool HibernatingStream::discard_input() noexcept {
  std::array<char, 2048> scratch;
  for (int reads = 0; reads < kMaxDiscardsAtOnce; ++reads) {
    const IoResult result = transport().socket().try_read(scratch);
    if (result.size == 0) return !result.would_block();
  }
  connection_->post();
  return false;
}

bool HibernatingStream::end(StreamEnd reason) noexcept {
  const std::scoped_lock guard{mutex()};
  return end_locked(reason);
}

bool HibernatingStream::end_locked(StreamEnd reason) noexcept {
  if (has_ended()) return false;
  ending_.store(reason, std::memory_order_release);
  // This comes first, and has a cause of its own, because a Transport's waits ignore Cause::kClientGone.
  if (stalled_write_) stalled_write_->end(Cause::kExplicit);
  if (callback_) cancel_callback(*callback_);
  if (connection_) connection_->post();
  return true;
}

StreamEnd HibernatingStream::reason_for_interruption() const noexcept {
  if (environment().is_draining() || environment().context.has_ended()) return StreamEnd::kDrain;
  return now() >= origin_.deadline() ? StreamEnd::kDeadline : StreamEnd::kBroken;
}

// --- Output ---

Queued HibernatingStream::enqueue(const Publication& publication) noexcept {
  return enqueue_frame(publication.as(kind_));
}

Queued HibernatingStream::enqueue_frame(const SharedFrame& frame) noexcept {
  const std::scoped_lock guard{mutex()};
  if (has_ended()) return Queued::kTooLate;
  const Queued queued = backlog_.add(frame, max_backlog_, environment());
  if (queued == Queued::kDropped) end_locked(StreamEnd::kDropped);
  return queued;
}

void HibernatingStream::wake() noexcept {
  const std::scoped_lock guard{mutex()};
  if (connection_ && !backlog_.empty()) connection_->post();
}

bool HibernatingStream::has_backlog() const noexcept {
  const std::scoped_lock guard{mutex()};
  return !backlog_.empty();
}

// While the alarm is still set, the time has not come, and the clock need not be read.
bool HibernatingStream::is_keep_alive_due() const noexcept {
  return !connection_->is_alarm_set_by(keep_alive_due()) && now() >= keep_alive_due();
}

// The exchange fails if the stream has begun to close meanwhile.
void HibernatingStream::postpone_keep_alive(TimePoint time) noexcept {
  TimePoint earlier = due_;
  if (!has_ended()) due_.compare_exchange_strong(earlier, later(time, keep_alive_));
}

// Only the connection's fiber starts callbacks, so with none running it needs no permit.
bool HibernatingStream::try_send(std::string_view bytes) {
  CallbackContext* taken = nullptr;
  {
    const std::scoped_lock guard{mutex()};
    taken = callback_.get();
    if (taken && !taken->write_permit.try_acquire()) {
      is_connection_waiting_ = true;
      return false;
    }
  }
  const WritePermit permit{*this, taken};
  write_after_backlog(bytes, {}, false);
  return true;
}

void HibernatingStream::send_from_callback(std::string_view first, std::string_view second) {
  yield_if_slice_is_over();
  CallbackContext* context = std::invoke([this] {
    const std::scoped_lock guard{mutex()};
    return callback_.get();
  });
  if (has_ended()) throw Cancelled{cause_of(ending())};
  if (!context) throw std::logic_error("only a stream's own callback, and its helpers, may send on it");
  context->write_permit.acquire();
  const WritePermit permit{*this, context};
  if (has_ended()) throw Cancelled{cause_of(ending())};
  throw_if_cancelled();  // Or it would take the backlog, and lose it.
  write_after_backlog(first, second, true);
}

void HibernatingStream::write_after_backlog(std::string_view first, std::string_view second,
                                            bool is_message) {
  if (has_write_failed_) throw Cancelled{cause_of(ending())};
  const Backlog frames = std::invoke([this] {
    const std::scoped_lock guard{mutex()};
    return std::exchange(backlog_, {});
  });
  try {
    frames.write_to([this](std::string_view batch, std::string_view frame) { write_message(batch, frame); });
    is_message ? write_message(first, second) : write(first);
  } catch (...) {
    // The write may have stopped in the middle of a message, so nothing can follow it.
    has_write_failed_.store(true, std::memory_order_release);
    end(reason_for_interruption());
    throw;
  }
}

void HibernatingStream::write(std::string_view first, std::string_view second) {
  const int error = transport().write_with(first, second, [this] { return wait_for_room(); });
  if (error == 0 || (!has_ended() && drops_write(error))) return;
  if (error == ETIMEDOUT && !has_ended() && now() < origin_.deadline())
    environment().refusals.count(RefusalCause::kSlowReader);
  if (error == ENOMEM) environment().refusals.count(RefusalCause::kMemory);
  if (!has_ended()) throw_if_cancelled();
  throw Cancelled{cause_of(ending())};
}

// The wait has a context of its own, so that end() and a drain can interrupt it.
int HibernatingStream::wait_for_room() {
  const bool is_connection = connection_->is_caller();
  MemoryPermit permit{environment().backlogs};
  // When stalled clients have had their share, one that only lags still gets a moment.
  const bool is_permitted = !is_connection || permit.try_resize(Backlog::kStalledWrite);
  if (!is_permitted && environment().memory.is_short()) return ENOMEM;
  const bool is_farewell = is_connection && stage_ == Stage::kSayingFarewell;
  const TimePoint deadline =
      std::min(deadline_after(is_permitted ? environment().options.write_timeout : kLagTime),
               is_farewell ? due_.load() : origin_.deadline());
  const ContextHandle own = ContextHandle::of_caller();
  const ChildContext child{is_connection ? environment().stream_context : own};
  const auto announce = [this](const ContextHandle* context) {
    const std::scoped_lock guard{mutex()};
    stalled_write_ = context;
  };
  announce(&child.handle());
  const int error = has_ended() && !is_farewell ? ECANCELED : transport().wait(Interest::kWrite, deadline);
  announce(nullptr);
  return error == ETIMEDOUT && !is_permitted ? ENOMEM : error;
}

}  // namespace weft::detail

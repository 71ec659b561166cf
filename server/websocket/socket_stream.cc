#include "server/websocket/socket_stream.h"

#include <utility>

#include "runtime/ext/timing.h"
#include "server/websocket/departure.h"

namespace weft::detail {
namespace {

// For this long, input waits for a program that is busy. Then the server reads up to the next message, so
// that pings and close frames are answered.
constexpr Duration kMaxHandlerAbsence = 250ms;
// Limits the reading in one pass, so that a flood cannot delay other streams.
constexpr int kMaxStepsAtOnce = 64;

// For every end but StreamEnd::kClosed, whose code and reason somebody chose.
http::WebSocket::Closure closure_for(StreamEnd end) {
  switch (end) {
    case StreamEnd::kReturned:
      return {kNormalClosure, ""};
    case StreamEnd::kThrew:
      return {kInternalError, "The handler failed."};
    case StreamEnd::kDropped:
      return {kPolicyViolation, "The client is too far behind."};
    case StreamEnd::kDrain:
      return {kGoingAway, "The server is shutting down."};
    case StreamEnd::kDeadline:
      return {kGoingAway, "The connection's time is up."};
    default:
      return {kAbnormalClosure, ""};
  }
}

RefusalCause refusal_for(int close_code) noexcept {
  if (close_code == kTryAgainLater) return RefusalCause::kMemory;
  return close_code == kMessageTooBig ? RefusalCause::kMessageSize : RefusalCause::kMalformed;
}

}  // namespace

/// It exists only from the first byte of a message until that message is delivered.
struct SocketStream::Input final : FrameReader::Source {
  Input(SocketStream& its_socket, std::string_view early)
      : socket(its_socket), unread(early), frames(*this, its_socket.max_message_size_) {}

  std::size_t read_some(std::span<char> buffer) noexcept override {
    std::size_t size = unread.copy(buffer.data(), buffer.size());
    unread.erase(0, size);
    if (size == 0) {
      const IoResult result = socket.host_.transport()->try_read(buffer);
      socket.is_input_over_ = result.size == 0 && !result.would_block();
      size = result.size;
    }
    if (size > 0) {
      socket.awaits_pong_ = false;
      socket.postpone_keep_alive(recent_time());
    }
    return size;
  }
  bool has_room(std::size_t size) override { return permit.try_resize(size); }

  SocketStream& socket;
  std::string unread;
  FrameReader frames;
  std::optional<Message> message;
  bool is_starved = false;
  MemoryPermit permit{socket.host_.environment().messages};
  MemoryPermit own_permit{socket.host_.environment().messages};
};

SocketStream::SocketStream(StreamHost& host, const http::WebSocketOptions& options, std::string protocol)
    : Stream(host, StreamKind::kWebSocket, options.max_backlog, options.keep_alive),
      max_message_size_(narrow_limit(options.max_message_size)) {
  if (!protocol.empty()) details_ = std::make_unique<Details>(Details{std::move(protocol), {}});
}

SocketStream::~SocketStream() = default;

void SocketStream::take_early_input(std::string_view bytes) {
  if (!bytes.empty()) input_ = std::make_unique<Input>(*this, bytes);
}

void SocketStream::close(int code, std::string reason) {
  const std::scoped_lock guard{mutex()};
  if (has_ended()) return;
  if (details().closure.code == 0) details().closure = {code, std::move(reason)};
  end_locked(StreamEnd::kClosed);
}

std::optional<http::WebSocket::Closure> SocketStream::closure() {
  const std::scoped_lock guard{mutex()};
  if (!has_ended()) return std::nullopt;
  return ending() == StreamEnd::kClosed ? details_->closure : closure_for(ending());
}

std::string_view SocketStream::protocol() const noexcept {
  const std::scoped_lock guard{mutex()};
  return details_ ? std::string_view{details_->protocol} : std::string_view{};
}

void SocketStream::write_keep_alive() { write(frame_head(Opcode::kPing, 0)); }

void SocketStream::write_farewell() {
  const Closure last = *closure();
  write(close_frame(last.code, last.reason));
}

bool SocketStream::drops_write(int error) const noexcept { return is_write_dropped(host_.route(), error); }

void SocketStream::maintain() {
  int steps = 0;
  while (!has_ended() && (has_message() || can_read()) && take_step()) {
    if (++steps < kMaxStepsAtOnce) continue;
    actor().post();
    break;
  }
  put_input_aside();
  if (has_ended()) return;
  if (is_input_over_ || host_.transport()->socket().has_hung_up()) return await_last_messages();
  // A pong may be stuck behind input that has not been read.
  awaits_pong_ |= keep_alive(!awaits_pong_ || has_message() || can_read());
}

void SocketStream::await_last_messages() {
  const std::optional<bool> cancels = host_.route().options.cancel_on_hang_up;
  const bool has_more = !is_input_over_;
  // Input that has not been read yet may be only the end of the connection. take_step() will come to it.
  const bool is_unread = has_more && !has_message();
  if ((has_more && cancels == false) || (is_unread && cancels == true)) return;
  const std::optional<TimePoint> busy_since = await_program();
  const TimePoint time = now();
  const std::scoped_lock guard{mutex()};
  details().left_at = std::min(details().left_at, time);
  const TimePoint handed_at = has_handed_message_ ? busy_since.value_or(kLongAgo) : kLongAgo;
  const Departure departure{host_.route(), details().left_at, is_unread ? time : handed_at, has_more};
  if (!departure.is_over(time)) return actor().set_alarm(departure.deadline());
  end_locked(details().closure.code != 0 ? StreamEnd::kClosed : StreamEnd::kBroken);
}

bool SocketStream::has_message() const noexcept { return input_ && input_->message; }

bool SocketStream::can_read() const noexcept {
  if (is_input_over_) return false;
  return host_.transport()->has_input() ||
         (input_ && (!input_->unread.empty() || (input_->frames.holds_input() && !input_->is_starved)));
}

// Reads, or delivers the next message. False if both must wait.
bool SocketStream::take_step() {
  const std::optional<TimePoint> busy_since = await_program();
  if (has_message()) {
    if (busy_since || !deliver(*input_->message)) return false;
    input_->message.reset();
    input_->permit.resize(0);
    return has_handed_message_ = true;
  }
  if (busy_since && now() < *busy_since + kMaxHandlerAbsence && !host_.transport()->socket().has_hung_up()) {
    actor().set_alarm(*busy_since + kMaxHandlerAbsence);
    return false;
  }
  read_step();
  return true;
}

void SocketStream::read_step() {
  using Kind = FrameReader::Step::Kind;
  if (!input_) input_ = std::make_unique<Input>(*this, "");
  FrameReader::Step step = input_->frames.next();
  input_->is_starved = step.kind == Kind::kStarved;
  switch (step.kind) {
    case Kind::kStarved:
    case Kind::kProgress:
      break;
    case Kind::kText:
    case Kind::kBinary:
      if (!has_ended()) input_->message = {std::move(step.data), step.kind == Kind::kBinary};
      break;
    case Kind::kPing:
      enqueue(share_frame(whole_frame(Opcode::kPong, step.data)));
      break;
    case Kind::kViolation:
      host_.environment().refusals.count(refusal_for(step.code));
      [[fallthrough]];
    case Kind::kClose:
      is_input_over_ = true;
      if (const std::scoped_lock guard{mutex()}; !has_ended())
        details().closure = {step.code, std::move(step.data)};
      break;
  }
}

// A client could stop in the middle of a frame on every connection, so input that stays needs a permit.
void SocketStream::put_input_aside() {
  if (!input_) return;
  if (is_input_over_ || (!input_->message && input_->unread.empty() && input_->frames.is_between_messages()))
    return input_.reset();
  if (input_->own_permit.try_resize(2 * MemoryPermit::kFree)) return;
  host_.environment().refusals.count(RefusalCause::kMemory);
  is_input_over_ = true;
  input_.reset();
  close(kTryAgainLater, "The server has no memory for this message.");
}

bool SocketStream::read_farewell() {
  for (int steps = 0; can_read(); ++steps) {
    if (steps == kMaxStepsAtOnce) {
      actor().post();
      break;
    }
    read_step();
  }
  put_input_aside();
  return is_input_over_;
}

}  // namespace weft::detail

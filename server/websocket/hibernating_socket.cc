#include "server/websocket/hibernating_socket.h"

#include <mutex>
#include <optional>
#include <stdexcept>
#include <utility>

#include "server/streaming/hibernating_stream.h"
#include "server/websocket/backend.h"
#include "server/websocket/departure.h"
#include "server/websocket/frame_reader.h"

namespace weft::detail {

/// The inside of a WebSocket that WebSocket::accept made.
class HibernatingSocket final : public HibernatingStream, private WebSocketBackend {
 public:
  HibernatingSocket(Http1Exchange& exchange, const http::WebSocketOptions& options, std::string protocol,
                    std::shared_ptr<http::WebSocket::Callbacks> callbacks)
      : HibernatingStream(exchange, {StreamKind::kWebSocket, options.max_backlog, options.keep_alive}),
        max_message_size_(narrow_limit(options.max_message_size)),
        callbacks_(std::move(callbacks)) {
    if (!protocol.empty()) details_ = std::make_unique<Details>(Details{std::move(protocol), {}});
  }
  ~HibernatingSocket() override { leave(); }

  void start(Connection& connection, std::string_view unread) override {
    if (!unread.empty()) input_ = std::make_unique<Input>(*this, unread);
    HibernatingStream::start(connection, unread);
  }

 private:
  /// What few sockets have.
  struct Details {
    const std::string protocol;
    /// For StreamEnd::kClosed. The client's is here before the socket has ended.
    http::WebSocket::Closure closure;
    TimePoint left_at = kNever;
  };

  /// It exists only from the first byte of a message until that message's callback starts.
  struct Input final : FrameReader::Source {
    Input(HibernatingSocket& its_socket, std::string_view early)
        : socket(its_socket), unread(early), frames(*this, its_socket.max_message_size_) {}

    std::size_t read_some(std::span<char> buffer) noexcept override;
    bool has_room(std::size_t size) override { return permit.try_resize(size); }

    HibernatingSocket& socket;
    std::string unread;
    FrameReader frames;
    std::optional<http::WebSocket::Message> message;
    bool is_starved = false;
    MemoryPermit permit{socket.environment().messages};
    MemoryPermit own_permit{socket.environment().messages};
  };

  // WebSocketBackend.
  void release() noexcept override {}
  std::optional<http::WebSocket::Message> receive() override {
    throw std::logic_error("this WebSocket's messages go to on_message, so it cannot receive");
  }
  void send_frame(std::string_view head, std::string_view payload) override {
    send_from_callback(head, payload);
  }
  void set_subscribed(const http::Broadcast& broadcast, bool is_subscribed) override {
    is_subscribed ? subscribe_to(broadcast) : unsubscribe_from(broadcast);
  }
  void close(int code, std::string reason) override;
  std::optional<http::WebSocket::Closure> closure() override;
  std::string_view protocol() const noexcept override;

  // HibernatingStream.
  void write_message(std::string_view first, std::string_view second) override { write(first, second); }
  bool drops_write(int error) const noexcept override { return is_write_dropped(route(), error); }
  void maintain() override;
  std::string farewell() override;
  bool read_farewell() override;
  void on_open() override { callbacks_->on_open(view_); }
  void on_close() override { callbacks_->on_close(*closure()); }

  bool has_message() const noexcept { return input_ && input_->message; }
  bool can_read() const noexcept;
  bool take_step();
  void read_step();
  void put_input_aside();
  void check_keep_alive();
  void await_last_messages();
  /// With mutex() held.
  Details& details() { return *(details_ ? details_ : details_ = std::make_unique<Details>()); }

  // These four fill the base class's padding.
  bool has_handed_message_ = false;
  bool awaits_pong_ = false;
  bool is_input_over_ = false;
  const std::uint32_t max_message_size_;
  const std::shared_ptr<http::WebSocket::Callbacks> callbacks_;
  std::unique_ptr<Input> input_;
  std::unique_ptr<Details> details_;  // Guarded by mutex().
  http::WebSocket view_{*this};
};

std::size_t HibernatingSocket::Input::read_some(std::span<char> buffer) noexcept {
  std::size_t size = unread.copy(buffer.data(), buffer.size());
  unread.erase(0, size);
  if (size == 0) {
    const IoResult result = socket.transport().try_read(buffer);
    socket.is_input_over_ = result.size == 0 && !result.would_block();
    size = result.size;
  }
  if (size > 0) {
    socket.awaits_pong_ = false;
    socket.postpone_keep_alive(recent_time());
  }
  return size;
}

void HibernatingSocket::close(int code, std::string reason) {
  const std::scoped_lock guard{mutex()};
  if (has_ended()) return;
  if (details().closure.code == 0) details().closure = {code, std::move(reason)};
  end_locked(StreamEnd::kClosed);
}

std::optional<http::WebSocket::Closure> HibernatingSocket::closure() {
  const std::scoped_lock guard{mutex()};
  return ending() == StreamEnd::kClosed ? details_->closure : closure_for(ending());
}

std::string_view HibernatingSocket::protocol() const noexcept {
  const std::scoped_lock guard{mutex()};
  return details_ ? std::string_view{details_->protocol} : std::string_view{};
}

void HibernatingSocket::maintain() {
  int steps = 0;
  while (!has_ended() && (has_message() || can_read()) && take_step()) {
    if (++steps < kMaxStepsAtOnce) continue;
    connection().post();
    break;
  }
  put_input_aside();
  if (has_ended()) return;
  is_input_over_ || transport().socket().has_hung_up() ? await_last_messages() : check_keep_alive();
}

void HibernatingSocket::await_last_messages() {
  const bool has_more = !is_input_over_;
  if (has_more && route().options.cancel_on_hang_up == false) return;
  const std::optional<TimePoint> busy_since = await_callback();
  // Input that has not been read yet may be only the end of the connection. take_step() will come to it.
  const bool is_unread = has_more && !has_message();
  const TimePoint time = now();
  const std::scoped_lock guard{mutex()};
  details().left_at = std::min(details().left_at, time);
  const TimePoint handed_at = has_handed_message_ ? busy_since.value_or(kLongAgo) : kLongAgo;
  const Departure departure{route(), details().left_at, is_unread ? time : handed_at, has_more};
  if (is_unread && route().options.cancel_on_hang_up == true) return;
  if (!departure.is_over(time)) return connection().set_alarm(departure.deadline());
  end_locked(details().closure.code != 0 ? StreamEnd::kClosed : StreamEnd::kBroken);
}

bool HibernatingSocket::can_read() const noexcept {
  if (is_input_over_) return false;
  return transport().has_input() ||
         (input_ && (!input_->unread.empty() || (input_->frames.holds_input() && !input_->is_starved)));
}

// Reads, or starts the next callback. False if both must wait.
bool HibernatingSocket::take_step() {
  const std::optional<TimePoint> busy_since = await_callback();
  if (busy_since && now() < *busy_since + kMaxHandlerAbsence) {
    connection().set_alarm(*busy_since + kMaxHandlerAbsence);
    return false;
  }
  if (!has_message()) {
    read_step();
    return true;
  }
  if (busy_since || !has_room_for_callback()) return false;
  start_callback([this, message = *std::exchange(input_->message, std::nullopt)]() mutable {
    count_for_caller(message.data.capacity());
    callbacks_->on_message(view_, std::move(message));
  });
  input_->permit.resize(0);
  has_handed_message_ = true;
  return true;
}

void HibernatingSocket::read_step() {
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
      enqueue_frame(share_frame(whole_frame(Opcode::kPong, step.data)));
      break;
    case Kind::kViolation:
      environment().refusals.count(refusal_for(step.code));
      [[fallthrough]];
    case Kind::kClose:
      is_input_over_ = true;
      if (const std::scoped_lock guard{mutex()}; !has_ended())
        details().closure = {step.code, std::move(step.data)};
      break;
  }
}

// A client could stop in the middle of a frame on every connection, so input that stays needs a permit.
void HibernatingSocket::put_input_aside() {
  if (!input_) return;
  if (is_input_over_ || (!input_->message && input_->unread.empty() && input_->frames.is_between_messages()))
    return input_.reset();
  if (input_->own_permit.try_resize(2 * MemoryPermit::kFree)) return;
  environment().refusals.count(RefusalCause::kMemory);
  is_input_over_ = true;
  input_.reset();
  close(kTryAgainLater, "The server has no memory for this message.");
}

void HibernatingSocket::check_keep_alive() {
  if (is_keep_alive_due()) {
    // A pong may be stuck behind input that has not been read.
    if (awaits_pong_ && !has_message() && !can_read()) {
      end(StreamEnd::kBroken);
      return;
    }
    if (!try_send(frame_head(Opcode::kPing, 0))) return;
    awaits_pong_ = true;
    postpone_keep_alive(now());
  }
  connection().set_alarm(keep_alive_due());
}

std::string HibernatingSocket::farewell() {
  const http::WebSocket::Closure last = *closure();
  return close_frame(last.code, last.reason);
}

bool HibernatingSocket::read_farewell() {
  for (int steps = 0; can_read(); ++steps) {
    if (steps == kMaxStepsAtOnce) {
      connection().post();
      break;
    }
    read_step();
  }
  put_input_aside();
  return is_input_over_;
}

void start_hibernating_socket(Exchange& exchange, const http::WebSocketOptions& options, std::string protocol,
                              std::shared_ptr<http::WebSocket::Callbacks> callbacks) {
  auto* http1 = dynamic_cast<Http1Exchange*>(&exchange);
  if (!http1) throw http::Error{400, "A WebSocket needs HTTP/1.1."};
  auto socket =
      std::make_unique<HibernatingSocket>(*http1, options, std::move(protocol), std::move(callbacks));
  if (options.broadcast) socket->subscribe_to(*options.broadcast);
  switch_to_websocket(exchange);
  http1->hand_over(std::move(socket));
}

}  // namespace weft::detail

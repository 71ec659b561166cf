// http::WebSocket, and its two hosts.
#include <stdexcept>
#include <utility>

#include <weft/http/websocket.h>

#include "server/pipeline/hang_up.h"
#include "server/streaming/callback_host.h"
#include "server/streaming/handler_host.h"
#include "server/websocket/handshake.h"
#include "server/websocket/socket_stream.h"

namespace weft::detail {
namespace {

// From then on a hang-up does not cancel the request: see departure.h.
Upgraded switch_to_websocket(Exchange& exchange) {
  if (exchange.route->options.cancel_on_hang_up != true) exchange.context.set_on_hang_up(OnHangUp::kIgnore);
  return exchange.switch_protocols();
}

/// The actor puts each message in a slot, from which receive() takes it. A message counts as handled when
/// receive() is called again.
class BlockingSocket final : private HandlerHost, public SocketStream {
 public:
  BlockingSocket(Exchange& exchange, const http::WebSocketOptions& options, std::string protocol)
      : HandlerHost(exchange), SocketStream(*this, options, std::move(protocol)) {}
  ~BlockingSocket() {
    finish();
    exchange_.context.set_on_hang_up(choose_on_hang_up(exchange_));
  }

  void open() {
    const Upgraded upgraded = switch_to_websocket(exchange_);
    take_early_input(upgraded.unread);
    begin(StreamKind::kWebSocket, &upgraded.transport);
  }

  std::optional<Message> receive() override {
    yield_if_slice_is_over();
    std::unique_lock lock{mutex()};
    if (has_ended()) return std::nullopt;
    if (std::exchange(is_receiving_, true))
      throw std::logic_error("only one fiber at a time may receive from a WebSocket");
    resume_actor();
    lock.unlock();
    exchange_.context.memory().restart();
    // The actor decides what a hang-up means, since messages may have come before it.
    change_.wait_until([this] { return is_slot_full_ || has_ended(); }, WaitKind::kRead,
                       Interruptible::kExceptByHangUp);
    lock.lock();
    is_receiving_ = false;
    if (!is_slot_full_.exchange(false)) {
      busy_since_ = kLongAgo;
      lock.unlock();
      end_or_throw();
      return std::nullopt;
    }
    exchange_.context.memory().add(static_cast<Bytes>(slot_.data.capacity()));
    return std::exchange(slot_, {});
  }

 private:
  Stream& stream() noexcept override { return *this; }
  void release() noexcept override { delete this; }

  void write_message(std::string_view first, std::string_view second) override {
    exchange_.context.memory().restart();
    write(first, second);
  }

  std::optional<TimePoint> busy_since() const noexcept override {
    return is_receiving_ && !is_slot_full_ ? std::nullopt : std::optional{busy_since_};
  }

  bool deliver(Message& message) override {
    const std::scoped_lock guard{mutex()};
    slot_ = std::move(message);
    busy_since_ = recent_time();
    change_.set_and_notify(is_slot_full_);
    return true;
  }

  void cancel(Cause cause) noexcept override {
    HandlerHost::cancel(cause);
    change_.notify();
  }

  // These change under mutex().
  Message slot_;
  std::atomic<bool> is_slot_full_{false};
  bool is_receiving_ = false;
  TimePoint busy_since_ = now();
  Wakeup change_;
};

std::string begin_handshake(http::Request& request, http::Response& response,
                            const http::WebSocketOptions& options) {
  if (response.started()) throw std::logic_error("the response has started, so it cannot be a WebSocket");
  return accept_handshake(request, response, options);
}

SocketStream& open_blocking_socket(http::Request& request, http::Response& response,
                                   const http::WebSocketOptions& options) {
  auto socket = std::make_unique<BlockingSocket>(Exchange::of(request), options,
                                                 begin_handshake(request, response, options));
  if (options.broadcast) socket->subscribe(*options.broadcast);
  socket->open();
  return *socket.release();
}

void check_text(std::string_view text) {
  if (!is_utf8(text)) throw std::invalid_argument("a text message must be UTF-8: use send_binary");
}

void check_closure(int code, std::string_view reason) {
  if (!is_close_code(code))
    throw std::invalid_argument("a close code must be 1000 to 1003, 1007 to 1014, or 3000 to 4999");
  if (reason.size() > kLongestCloseReason || !is_utf8(reason))
    throw std::invalid_argument("a close reason must be UTF-8, of at most 123 bytes");
}

}  // namespace

class CallbackSocket final : public CallbackHost, public SocketStream {
 public:
  CallbackSocket(Exchange& exchange, const http::WebSocketOptions& options, std::string protocol,
                 std::shared_ptr<http::WebSocket::Callbacks> callbacks)
      : CallbackHost(exchange, StreamKind::kWebSocket),
        SocketStream(*this, options, std::move(protocol)),
        callbacks_(std::move(callbacks)) {}
  ~CallbackSocket() override { retire(); }

 private:
  Stream& stream() noexcept override { return *this; }
  void start(Connection& connection, std::string_view unread) override {
    take_early_input(unread);
    CallbackHost::start(connection, unread);
  }
  std::optional<Message> receive() override {
    throw std::logic_error("this WebSocket's messages go to on_message, so it cannot receive");
  }
  void on_open() override { callbacks_->on_open(view_); }
  void on_close() override { callbacks_->on_close(*closure()); }

  bool deliver(Message& next) override {
    if (!has_room_for_callback()) return false;
    start_callback([this, message = std::move(next)]() mutable {
      count_for_caller(message.data.capacity());
      callbacks_->on_message(view_, std::move(message));
    });
    return true;
  }

  const std::shared_ptr<http::WebSocket::Callbacks> callbacks_;
  http::WebSocket view_{*this};
};

}  // namespace weft::detail

namespace weft::http {

WebSocket::WebSocket(Request& request, Response& response, const WebSocketOptions& options)
    : WebSocket(detail::open_blocking_socket(request, response, options)) {}

void WebSocket::accept(Request& request, Response& response, std::shared_ptr<Callbacks> callbacks,
                       const WebSocketOptions& options) {
  static const auto kNone = std::make_shared<Callbacks>();
  if (!callbacks) callbacks = kNone;
  detail::Exchange& exchange = detail::Exchange::of(request);
  auto socket = std::make_unique<detail::CallbackSocket>(
      exchange, options, detail::begin_handshake(request, response, options), std::move(callbacks));
  if (options.broadcast) socket->subscribe(*options.broadcast);
  detail::switch_to_websocket(exchange);
  exchange.hand_over(std::move(socket));
}

WebSocket::~WebSocket() { stream_->release(); }

std::optional<WebSocket::Message> WebSocket::receive() { return stream_->receive(); }

void WebSocket::send(std::string_view text) {
  detail::check_text(text);
  stream_->send(detail::frame_head(detail::Opcode::kText, text.size()), text);
}

void WebSocket::send_binary(std::string_view bytes) {
  stream_->send(detail::frame_head(detail::Opcode::kBinary, bytes.size()), bytes);
}

WebSocket::Sender WebSocket::sender() { return Sender{stream_->link()}; }
void WebSocket::subscribe(const Broadcast& broadcast) { stream_->subscribe(broadcast); }
void WebSocket::unsubscribe(const Broadcast& broadcast) { stream_->unsubscribe(broadcast); }

void WebSocket::close(int code, std::string_view reason) {
  detail::check_closure(code, reason);
  stream_->close(code, std::string{reason});
}

std::optional<WebSocket::Closure> WebSocket::closure() const { return stream_->closure(); }
std::string_view WebSocket::protocol() const noexcept { return stream_->protocol(); }

bool WebSocket::Sender::send(std::string_view text) const {
  detail::check_text(text);
  return link_ && link_->send(detail::share_frame(detail::whole_frame(detail::Opcode::kText, text)));
}

bool WebSocket::Sender::send_binary(std::string_view bytes) const {
  return link_ && link_->send(detail::share_frame(detail::whole_frame(detail::Opcode::kBinary, bytes)));
}

void WebSocket::Sender::close(int code, std::string_view reason) const {
  detail::check_closure(code, reason);
  if (!link_) return;
  const std::scoped_lock guard{link_->mutex};
  if (link_->stream) static_cast<detail::SocketStream*>(link_->stream)->close(code, std::string{reason});
}

}  // namespace weft::http

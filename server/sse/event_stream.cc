// http::EventStream, and its two hosts.
#include <exception>
#include <stdexcept>
#include <string>
#include <utility>

#include <fmt/core.h>

#include <weft/http/event_stream.h>

#include "server/sse/event_format.h"
#include "server/streaming/callback_host.h"
#include "server/streaming/handler_host.h"

namespace weft::detail {
namespace {

// Clients ignore it, so it serves as a keep-alive.
constexpr std::string_view kEventComment = ":\n\n";
// A larger event is written from where it is, at the price of a second write.
constexpr std::size_t kMaxCopiedEvent = 2048;

void send_event_stream_head(Exchange& exchange, const http::EventStreamOptions& options) {
  http::Response& response = exchange.response;
  response.status(200).header("Content-Type", "text/event-stream");
  if (!response.header("Cache-Control")) response.header("Cache-Control", "no-cache");
  response.header("X-Accel-Buffering", "no");  // Or nginx would hold events back.
  // Some clients and proxies pass on no head until the body has begun.
  exchange.send_part(options.retry ? fmt::format("retry: {}\n\n", options.retry->count()) : kEventComment);
}

}  // namespace

/// The protocol of server-sent events.
class EventFeed : public Stream {
 public:
  /// The http::EventStream is being destroyed.
  virtual void release() noexcept {}
  virtual void wait() = 0;

 protected:
  EventFeed(StreamHost& host, const http::EventStreamOptions& options)
      : Stream(host, StreamKind::kEvents, options.max_backlog, options.keep_alive) {}
  ~EventFeed() = default;

  virtual void write_events(std::string_view first, std::string_view second) = 0;

 private:
  void write_message(std::string_view first, std::string_view second) final {
    write_events(first, second);
    postpone_keep_alive(now());
  }
  // It also detects a client that has vanished without closing the connection.
  void write_keep_alive() final { write_events(kEventComment, {}); }

  void maintain() final {
    Transport* transport = host_.transport();
    if (transport && transport->socket().has_hung_up() && host_.route().options.cancel_on_hang_up != false)
      end(StreamEnd::kBroken);
    keep_alive(true);
  }
};

/// It has taken over an HTTP/1.1 connection, so it frames its own chunks.
class CallbackFeed final : public CallbackHost, public EventFeed {
 public:
  CallbackFeed(Exchange& exchange, const http::EventStreamOptions& options,
               std::shared_ptr<http::EventStream::Callbacks> callbacks)
      : CallbackHost(exchange, StreamKind::kEvents),
        EventFeed(*this, options),
        callbacks_(std::move(callbacks)) {}
  ~CallbackFeed() override { retire(); }

 private:
  Stream& stream() noexcept override { return *this; }
  void on_open() override { callbacks_->on_open(view_); }
  void on_close() override { callbacks_->on_close(); }

  void wait() override try { wait_for_end(); } catch (const Cancelled&) {
    if (!has_ended()) throw;
  }

  void write_events(std::string_view first, std::string_view second) override {
    const std::size_t size = first.size() + second.size();
    if (size <= kMaxCopiedEvent) return write(fmt::format("{:x}\r\n{}{}\r\n", size, first, second));
    if (second.empty()) std::swap(first, second);
    write(fmt::format("{:x}\r\n{}", size, first), second);
    write("\r\n");
  }

  // Without its last chunk, the client sees that the response was aborted.
  void write_farewell() override {
    if (ending() != StreamEnd::kThrew) write("0\r\n\r\n");
  }

  const std::shared_ptr<http::EventStream::Callbacks> callbacks_;
  http::EventStream view_{*this};
};

namespace {

/// It writes through its Exchange, and so works over every protocol and filter.
class BlockingFeed final : private HandlerHost, public EventFeed {
 public:
  BlockingFeed(Exchange& exchange, const http::EventStreamOptions& options)
      : HandlerHost(exchange), EventFeed(*this, options) {}
  ~BlockingFeed() { finish(); }

  void open(const http::EventStreamOptions& options) {
    send_event_stream_head(exchange_, options);
    exchange_.head.method == "HEAD" ? void(end(StreamEnd::kClosed)) : begin(StreamKind::kEvents, nullptr);
  }

 private:
  Stream& stream() noexcept override { return *this; }
  void release() noexcept override { delete this; }

  void wait() override try { wait_for_end(); } catch (const Cancelled&) {
    end_or_throw();
  }

  void write_events(std::string_view first, std::string_view second) override {
    exchange_.context.memory().restart();
    const Stall stall{*this};
    if (!second.empty()) exchange_.response.write(first);
    exchange_.send_part(second.empty() ? first : second);
  }
};

Exchange& exchange_for_events(http::Request& request, const http::Response& response,
                              const http::EventStreamOptions& options) {
  if (response.started()) throw std::logic_error("the response has started, so it cannot be an EventStream");
  if (options.retry && options.retry->count() < 0) throw std::invalid_argument("retry must not be negative");
  return Exchange::of(request);
}

EventFeed& open_blocking_feed(Exchange& exchange, const http::EventStreamOptions& options) {
  auto feed = std::make_unique<BlockingFeed>(exchange, options);
  if (options.broadcast) feed->subscribe(*options.broadcast);
  feed->open(options);
  return *feed.release();
}

/// Calls the callbacks on the handler's own fiber, for a response that cannot outlive its handler.
void serve_events_in_place(http::Request& request, http::Response& response,
                           http::EventStream::Callbacks& callbacks, const http::EventStreamOptions& options) {
  bool has_opened = false;
  std::exception_ptr failure;
  try {
    http::EventStream stream{request, response, options};
    if (request.method() == "HEAD") return;
    {
      const Timeout block{kNever};  // Its end cancels the fibers that on_open has started.
      has_opened = true;
      callbacks.on_open(stream);
    }
    stream.wait();
  } catch (...) {
    failure = std::current_exception();
  }
  if (has_opened) call_on_close([&] { callbacks.on_close(); });
  if (failure) std::rethrow_exception(failure);
}

}  // namespace
}  // namespace weft::detail

namespace weft::http {

EventStream::EventStream(Request& request, Response& response, const EventStreamOptions& options)
    : EventStream(
          detail::open_blocking_feed(detail::exchange_for_events(request, response, options), options)) {}

void EventStream::accept(Request& request, Response& response, std::shared_ptr<Callbacks> callbacks,
                         const EventStreamOptions& options) {
  static const auto kNone = std::make_shared<Callbacks>();
  if (!callbacks) callbacks = kNone;
  detail::Exchange& exchange = detail::exchange_for_events(request, response, options);
  if (!exchange.can_hand_over() || request.method() == "HEAD" || exchange.reply.promised_length)
    return detail::serve_events_in_place(request, response, *callbacks, options);

  auto feed = std::make_unique<detail::CallbackFeed>(exchange, options, std::move(callbacks));
  if (options.broadcast) feed->subscribe(*options.broadcast);
  exchange.remove_filters();  // A compressor's state is hundreds of times the size of the stream.
  response.header("Connection", "close");
  detail::send_event_stream_head(exchange, options);
  exchange.hand_over(std::move(feed));
}

EventStream::~EventStream() { feed_->release(); }

void EventStream::send(const Event& event) { feed_->send(detail::format_event(event)); }
EventStream::Sender EventStream::sender() { return Sender{feed_->link()}; }
void EventStream::subscribe(const Broadcast& broadcast) { feed_->subscribe(broadcast); }
void EventStream::unsubscribe(const Broadcast& broadcast) { feed_->unsubscribe(broadcast); }
void EventStream::wait() { feed_->wait(); }

bool EventStream::Sender::send(const Event& event) const {
  const detail::SharedFrame frame = detail::share_frame(detail::format_event(event));
  return link_ && link_->send(frame);
}

}  // namespace weft::http

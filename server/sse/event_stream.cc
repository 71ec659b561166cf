#include <exception>
#include <stdexcept>
#include <string>

#include <weft/http/event_stream.h>

#include "server/sse/backend.h"
#include "server/sse/event_format.h"
#include "server/sse/hibernating_feed.h"
#include "server/streaming/push_stream.h"

namespace weft::detail {
namespace {

/// The inside of an EventStream whose handler runs for as long as it is open.
class EventFeed final : public EventStreamBackend, private PushStream {
 public:
  EventFeed(Exchange& exchange, const http::EventStreamOptions& options)
      : PushStream(exchange,
                   {StreamKind::kEvents, options.max_backlog, options.keep_alive, options.broadcast}) {
    http::Response& response = exchange.response;
    set_event_stream_head(response);
    if (exchange.head.method == "HEAD") {
      response.flush();
      end(End::kClosed);
      return;
    }
    write(first_event_bytes(options), {});
    start();
  }
  ~EventFeed() { finish(); }

  void release() noexcept override { delete this; }
  void send_event(std::string_view bytes) override { send(bytes); }
  void set_subscribed(const http::Broadcast& broadcast, bool is_subscribed) override {
    is_subscribed ? subscribe(broadcast) : unsubscribe(broadcast);
  }
  void wait() override {
    const Call call{*this};
    Wakeup{}.wait_until([this] { return has_ended(); }, WaitKind::kContext, Interruptible::kYes);
    end_or_throw();
  }

 private:
  void write(std::string_view first, std::string_view second) override {
    if (!second.empty()) exchange_.response.write(first);
    exchange_.send_part(second.empty() ? first : second);
    last_written_.store(now(), std::memory_order_relaxed);
  }

  // A keep-alive write also detects a client that has vanished without closing the connection.
  TimePoint maintain(Actor& /*actor*/) override {
    const auto due = [this] { return later(last_written_.load(std::memory_order_relaxed), keep_alive_); };
    if (due() <= now()) send(kEventComment);
    return due();
  }

  void close_gracefully() override {
    if (!has_write_failed() && ending() != End::kBroken) send_even_if_ended({});
  }

  std::atomic<TimePoint> last_written_{kLongAgo};
};

Exchange& exchange_for_events(http::Request& request, const http::Response& response,
                              const http::EventStreamOptions& options) {
  if (response.started()) throw std::logic_error("the response has started, so it cannot be an EventStream");
  if (options.retry && options.retry->count() < 0) throw std::invalid_argument("retry must not be negative");
  return Exchange::of(request);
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
    : EventStream(*new detail::EventFeed(detail::exchange_for_events(request, response, options), options)) {}

void EventStream::accept(Request& request, Response& response, const std::shared_ptr<Callbacks>& callbacks,
                         const EventStreamOptions& options) {
  if (detail::start_hibernating_feed(detail::exchange_for_events(request, response, options), options,
                                     callbacks))
    return;
  Callbacks none;
  detail::serve_events_in_place(request, response, callbacks ? *callbacks : none, options);
}

EventStream::~EventStream() { feed_->release(); }

void EventStream::send(const Event& event) { feed_->send_event(detail::format_event(event)); }
void EventStream::subscribe(const Broadcast& broadcast) { feed_->set_subscribed(broadcast, true); }
void EventStream::unsubscribe(const Broadcast& broadcast) { feed_->set_subscribed(broadcast, false); }
void EventStream::wait() { feed_->wait(); }

}  // namespace weft::http

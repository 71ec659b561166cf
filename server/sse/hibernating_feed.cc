#include "server/sse/hibernating_feed.h"

#include <string>
#include <utility>

#include <fmt/core.h>

#include "server/sse/backend.h"
#include "server/streaming/hibernating_stream.h"

namespace weft::detail {
namespace {

// A larger event is written from where it is, at the price of a second write.
constexpr std::size_t kMaxCopiedEvent = 2048;

std::string as_chunk(std::string_view first, std::string_view second = {}) {
  return fmt::format("{:x}\r\n{}{}\r\n", first.size() + second.size(), first, second);
}

}  // namespace

/// The inside of an event stream that EventStream::accept made over HTTP/1.1.
class HibernatingFeed final : public HibernatingStream, private EventStreamBackend {
 public:
  HibernatingFeed(Http1Exchange& exchange, const http::EventStreamOptions& options,
                  std::shared_ptr<http::EventStream::Callbacks> callbacks)
      : HibernatingStream(exchange, {StreamKind::kEvents, options.max_backlog, options.keep_alive}),
        callbacks_(std::move(callbacks)) {}
  ~HibernatingFeed() override { leave(); }

 private:
  // EventStreamBackend.
  void release() noexcept override {}
  void send_event(std::string_view bytes) override { send_from_callback(bytes); }
  void set_subscribed(const http::Broadcast& broadcast, bool is_subscribed) override {
    is_subscribed ? subscribe_to(broadcast) : unsubscribe_from(broadcast);
  }
  void wait() override {
    Wakeup{}.wait_until([this] { return has_ended(); }, WaitKind::kContext, Interruptible::kYes);
    if (!has_ended()) throw_if_cancelled();
  }

  // HibernatingStream.
  void write_message(std::string_view first, std::string_view second) override {
    if (first.size() + second.size() <= kMaxCopiedEvent) {
      write(as_chunk(first, second));
    } else {
      const std::string size = fmt::format("{:x}\r\n", first.size() + second.size());
      second.empty() ? write(size, first) : write(size + std::string{first}, second);
      write("\r\n");
    }
    postpone_keep_alive(recent_time());
  }

  // A keep-alive write also detects a client that has vanished without closing the connection.
  void maintain() override {
    if (transport().socket().has_hung_up() && route().options.cancel_on_hang_up != false) {
      end(StreamEnd::kBroken);
      return;
    }
    if (is_keep_alive_due()) {
      if (!try_send(as_chunk(kEventComment))) return;
      postpone_keep_alive(now());
    }
    connection().set_alarm(keep_alive_due());
  }

  // Without its last chunk, the client sees that the response was aborted.
  std::string farewell() override { return ending() == StreamEnd::kThrew ? "" : "0\r\n\r\n"; }

  void on_open() override {
    if (callbacks_) callbacks_->on_open(view_);
  }
  void on_close() override {
    if (callbacks_) callbacks_->on_close();
  }

  const std::shared_ptr<http::EventStream::Callbacks> callbacks_;
  http::EventStream view_{*this};
};

bool start_hibernating_feed(Exchange& exchange, const http::EventStreamOptions& options,
                            const std::shared_ptr<http::EventStream::Callbacks>& callbacks) {
  auto* http1 = dynamic_cast<Http1Exchange*>(&exchange);
  if (!http1 || exchange.head.version.ends_with('0') || exchange.head.method == "HEAD" ||
      exchange.reply.promised_length)
    return false;
  auto feed = std::make_unique<HibernatingFeed>(*http1, options, callbacks);
  if (options.broadcast) feed->subscribe_to(*options.broadcast);
  exchange.remove_filters();  // A compressor's state is hundreds of times the size of the stream.
  exchange.reply.wants_close = true;
  set_event_stream_head(exchange.response);
  exchange.send_part(first_event_bytes(options));
  http1->hand_over(std::move(feed));
  return true;
}

}  // namespace weft::detail

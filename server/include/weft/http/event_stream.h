#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include <weft/http/broadcast.h>
#include <weft/http/message.h>
#include <weft/time.h>

namespace weft::detail {
class CallbackFeed;
class EventFeed;
struct StreamLink;
}  // namespace weft::detail

namespace weft::http {

struct EventStreamOptions {
  /// Subscribes to this broadcast before the response starts, so that a connected client misses nothing.
  std::optional<Broadcast> broadcast = {};
  /// How many bytes from broadcasts and Senders may be queued for the client before the client is dropped.
  std::size_t max_backlog = std::size_t{1024} * 1024;
  /// After this much silence weft sends a comment, so that proxies keep the connection open. Duration::max()
  /// disables it.
  Duration keep_alive = std::chrono::seconds{15};
  /// Tells the client how long to wait before it reconnects.
  std::optional<std::chrono::milliseconds> retry = {};
};

/// Turns a response into a stream of server-sent events (SSE), over any HTTP version.
///
/// Make it a local variable of the handler. Like a Timeout, it derives a new context for the rest of the
/// block. That context ends when the client disconnects or is dropped, and between writes once a graceful
/// shutdown begins. The server's `request_timeout` no longer applies, but a route's own timeout does. Any of
/// the handler's fibers may use the stream.
///
/// That handler holds a stack for as long as the stream is open. For many idle streams, use accept() instead.
class EventStream {
 public:
  /// As WebSocket::Sender.
  class Sender {
   public:
    Sender() noexcept = default;

    bool send(const Event& event) const;
    bool send(std::string_view data) const { return send(Event{.data = data}); }

    bool operator==(const Sender&) const noexcept = default;

   private:
    friend EventStream;
    explicit Sender(std::shared_ptr<detail::StreamLink> link) noexcept : link_(std::move(link)) {}

    std::shared_ptr<detail::StreamLink> link_;
  };

  /// The optional code of a stream that hibernates. The rules are those of WebSocket::Callbacks, and an
  /// exception aborts the response.
  class Callbacks {
   public:
    virtual ~Callbacks() = default;

    virtual void on_open(EventStream& /*stream*/) {}
    /// Called last, if on_open was called, however the stream has ended. It may wait for five seconds.
    virtual void on_close() {}
  };

  /// Starts the stream as the constructor does, and leaves it to its broadcasts and to `callbacks`, which may
  /// be null. Make it the handler's last statement. Over HTTP/1.1 it returns at once, and the stream lives on
  /// with no stack and no compression. Over other protocols it returns when the stream has ended. A
  /// `max_backlog` above 4 GiB counts as 4 GiB.
  static void accept(Request& request, Response& response, std::shared_ptr<Callbacks> callbacks,
                     const EventStreamOptions& options = {});

  /// Sends the status and the headers that are set so far. Throws std::logic_error if the response has
  /// started, std::invalid_argument for a bad option, and anything that Response::flush throws.
  [[nodiscard("name it, or it ends at once")]] EventStream(Request& request, Response& response,
                                                           const EventStreamOptions& options = {});
  EventStream(const EventStream&) = delete;
  EventStream& operator=(const EventStream&) = delete;
  /// Sends the broadcasts that are queued, for a few seconds at most.
  ~EventStream();

  /// Waits while the client is not reading. Throws Cancelled if the stream or the context has ended, and
  /// std::invalid_argument for a malformed event.
  void send(const Event& event);
  void send(std::string_view data) { send(Event{.data = data}); }

  Sender sender();

  /// While subscribed, the client is sent every published event, whatever the handler is doing. Repeating
  /// either call does nothing. Both ignore cancellation, and wait only for internal locks.
  void subscribe(const Broadcast& broadcast);
  void unsubscribe(const Broadcast& broadcast);

  /// Waits until the stream has ended. Throws Cancelled if an inner context, such as a Timeout, ends first.
  void wait();

 private:
  friend detail::CallbackFeed;

  explicit EventStream(detail::EventFeed& feed) noexcept : feed_(&feed) {}

  detail::EventFeed* feed_;
};

}  // namespace weft::http

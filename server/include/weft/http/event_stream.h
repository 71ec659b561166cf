#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>

#include <weft/http/broadcast.h>
#include <weft/http/message.h>
#include <weft/time.h>

namespace weft::detail {
class EventFeed;
}  // namespace weft::detail

namespace weft::http {

struct EventStreamOptions {
  /// Subscribes to it before the client is answered, so that a client misses nothing once it is connected.
  std::optional<Broadcast> broadcast = {};
  /// How many bytes of broadcasts may wait for the client before it is dropped.
  std::size_t max_backlog = std::size_t{1024} * 1024;
  /// A silence this long gets a comment, which keeps proxies from closing it. Duration::max() is never.
  Duration keep_alive = std::chrono::seconds{15};
  /// Tells the client how long to wait before it reconnects.
  std::optional<std::chrono::milliseconds> retry = {};
};

/// Makes a response a stream of server-sent events, over any protocol.
///
/// Make it a local variable of the handler. Like a Timeout, it refines the context for the rest of the block:
/// that ends when the client goes or is dropped, and between writes once the server begins to drain. The
/// server's `request_timeout` no longer applies, but a route's own does. Any of the handler's fibers may use
/// it.
class EventStream {
 public:
  /// Sends the head, with the headers that are set so far. Throws std::logic_error if the response has
  /// started, std::invalid_argument for a bad option, and what Response::flush does.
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

  /// What is published from now on is sent too, whatever the handler is doing. A second call does nothing.
  /// Both ignore the context, and wait only for their own locks.
  void subscribe(const Broadcast& broadcast);
  void unsubscribe(const Broadcast& broadcast);

  /// Waits until the stream has ended. Throws Cancelled if only an inner context, such as a Timeout, has.
  void wait();

 private:
  std::unique_ptr<detail::EventFeed> feed_;
};

}  // namespace weft::http

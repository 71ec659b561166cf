#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/http/broadcast.h>
#include <weft/http/message.h>
#include <weft/time.h>

namespace weft::detail {
class CallbackSocket;
class SocketStream;
struct StreamLink;
}  // namespace weft::detail

namespace weft::http {

struct WebSocketOptions {
  /// Subscribes to this broadcast before the handshake is answered, so that a connected client misses
  /// nothing.
  std::optional<Broadcast> broadcast = {};
  /// Allowed origins besides the request's own host, such as "https://app.example". "*" allows all, which
  /// lets any site connect with a visitor's cookies. A request without an Origin header is always allowed.
  std::vector<std::string> origins = {};
  /// The subprotocols that the handler supports, in order of preference.
  std::vector<std::string> protocols = {};
  /// A larger message from the client closes the socket with 1009.
  std::size_t max_message_size = std::size_t{1024} * 1024;
  /// How many bytes from broadcasts and Senders may be queued for the client before the client is dropped.
  std::size_t max_backlog = std::size_t{1024} * 1024;
  /// A client that is silent for this long is sent a ping, and has the same time again to answer.
  /// Duration::max() disables pings.
  Duration keep_alive = std::chrono::seconds{30};
};

/// Upgrades an HTTP/1.1 request to a WebSocket (RFC 6455). weft answers ping and close frames itself, except
/// while they are queued behind a message that the handler has not yet received.
///
/// Make it a local variable of the handler. Like a Timeout, it derives a new context for the rest of the
/// block. That context ends when the socket closes; a graceful shutdown closes it with 1001. The server's
/// `request_timeout` no longer applies, but a route's own timeout does. One of the handler's fibers may
/// receive while any number of others send.
///
/// That handler holds a stack for as long as the socket is open. For many idle sockets, use accept() instead.
class WebSocket {
 public:
  struct Message {
    std::string data = {};
    /// If false, `data` is text and is valid UTF-8.
    bool is_binary = false;
  };

  struct Closure {
    int code = 0;
    std::string reason = {};
  };

  /// A handle through which any fiber or thread can send to one socket. It may be copied, and may outlive the
  /// socket. Like a Broadcast, it queues each message and never waits for the client.
  class Sender {
   public:
    /// Refers to no socket.
    Sender() noexcept = default;

    // These return false if the socket has closed, or is dropped now for being `max_backlog` behind.
    bool send(std::string_view text) const;
    bool send_binary(std::string_view bytes) const;
    void close(int code = 1000, std::string_view reason = {}) const;

    /// Whether both refer to the same socket.
    bool operator==(const Sender&) const noexcept = default;

   private:
    friend WebSocket;
    explicit Sender(std::shared_ptr<detail::StreamLink> link) noexcept : link_(std::move(link)) {}

    std::shared_ptr<detail::StreamLink> link_;
  };

  /// The code of a socket that hibernates. Derive from it, and keep the socket's state in the object.
  ///
  /// One socket's callbacks run one at a time and in order, as ordinary blocking code. Each has a context of
  /// its own, with the handler's ContextValues, request id and tenant. That context ends when the callback
  /// returns or the socket closes. `socket` is valid until on_close returns, so give other code a
  /// sender(). An exception closes the socket with 1011.
  class Callbacks {
   public:
    virtual ~Callbacks() = default;

    virtual void on_open(WebSocket& /*socket*/) {}
    // NOLINTNEXTLINE(performance-unnecessary-value-param): an override may keep the message.
    virtual void on_message(WebSocket& /*socket*/, Message /*message*/) {}
    /// Called last, if on_open was called, however the socket has closed. It may wait for five seconds.
    virtual void on_close(const Closure& /*closure*/) {}
  };

  /// Answers the handshake as the constructor does, and returns. Once the handler and its middleware have
  /// returned normally, the socket lives on with no stack, and `callbacks`, which may be null, serve it.
  /// Sockets may share one Callbacks object if it is thread-safe. A size limit above 4 GiB counts as 4 GiB.
  static void accept(Request& request, Response& response, std::shared_ptr<Callbacks> callbacks,
                     const WebSocketOptions& options = {});

  /// Answers the handshake, with the headers that are set so far. Throws Error with 426 or 400 if the request
  /// is not a valid handshake, and with 403 if its origin is not allowed. Also throws std::logic_error if the
  /// response has started, std::invalid_argument for a bad option, and anything that Response::flush throws.
  [[nodiscard("name it, or it ends at once")]] WebSocket(Request& request, Response& response,
                                                         const WebSocketOptions& options = {});
  WebSocket(const WebSocket&) = delete;
  WebSocket& operator=(const WebSocket&) = delete;
  /// Closes the socket if it is open, with 1011 during stack unwinding and 1000 otherwise. Then waits for the
  /// client's close frame, for a few seconds at most.
  ~WebSocket();

  /// Waits for a whole message. Returns nullopt once the socket has closed. If an inner context such as a
  /// Timeout ends first, `receive` throws Cancelled, loses no data and may be called again. Inside
  /// Callbacks it throws std::logic_error.
  std::optional<Message> receive();

  // `send` and `send_binary` wait while the client is not reading. They throw Cancelled if the socket has
  // closed or the context has ended. If that happens in the middle of a message, the connection is aborted.

  /// Throws std::invalid_argument unless the text is UTF-8.
  void send(std::string_view text);
  void send_binary(std::string_view bytes);

  Sender sender();

  /// While subscribed, the client is sent every published message, whatever the handler is doing. Repeating
  /// either call does nothing. Both ignore cancellation, and wait only for internal locks.
  void subscribe(const Broadcast& broadcast);
  void unsubscribe(const Broadcast& broadcast);

  /// Starts the closing handshake, if the socket is open. Throws std::invalid_argument for a code that may
  /// not be sent, and for a reason that is not UTF-8 or is longer than 123 bytes. Ignores cancellation, and
  /// waits only for internal locks.
  void close(int code = 1000, std::string_view reason = {});
  /// The close code and reason from the side that closed first, or nullopt while the socket is open. The code
  /// is 1005 if the client gave none, and 1006 if the connection broke. Ignores cancellation, and waits only
  /// for internal locks.
  std::optional<Closure> closure() const;

  /// The first of `protocols` that the client offered, or empty.
  std::string_view protocol() const noexcept;

 private:
  friend detail::CallbackSocket;

  explicit WebSocket(detail::SocketStream& stream) noexcept : stream_(&stream) {}

  detail::SocketStream* stream_;
};

}  // namespace weft::http

#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <string_view>

#include <weft/http/websocket.h>

#include "server/streaming/push_stream.h"
#include "server/websocket/backend.h"
#include "server/websocket/frame_reader.h"

namespace weft::detail {

/// The inside of a WebSocket whose handler runs for as long as it is open.
///
/// The fiber that calls receive() reads the socket. If none has for a while, the actor reads up to the next
/// message, so that a handler which only sends still answers pings and close frames. A reader never writes:
/// it adds its pongs to the backlog. A message counts as handled when receive() is called again.
class WebSocketSession final : public WebSocketBackend, public PushStream, private FrameReader::Source {
 public:
  /// Answers the handshake, whose headers are in the reply.
  WebSocketSession(Exchange& exchange, const http::WebSocketOptions& options, std::string protocol);
  ~WebSocketSession();

  void release() noexcept override { delete this; }
  std::optional<http::WebSocket::Message> receive() override;
  void send_frame(std::string_view head, std::string_view payload) override { send(head, payload); }
  void set_subscribed(const http::Broadcast& broadcast, bool is_subscribed) override {
    is_subscribed ? subscribe(broadcast) : unsubscribe(broadcast);
  }
  void close(int code, std::string reason) override;
  std::optional<http::WebSocket::Closure> closure() override;
  std::string_view protocol() const noexcept override { return protocol_; }

 private:
  void write(std::string_view first, std::string_view second) override;
  TimePoint maintain(Actor& actor) override;
  void stop_maintaining() noexcept override;
  void close_gracefully() override;
  std::size_t read_some(std::span<char> buffer) noexcept override;
  bool has_room(std::size_t size) override { return permit_.try_resize(size); }

  // These need `reading_`.
  /// False if it must wait for input.
  bool read_step();
  void end_as_client_did();
  void queue_pong(std::string_view payload);
  bool await_input();
  void await_close();

  TimePoint read_for_handler(TimePoint time);
  TimePoint await_last_messages(TimePoint time);
  TimePoint check_keep_alive(TimePoint time);

  const std::string protocol_;
  Transport* transport_ = nullptr;

  Mutex reading_;
  std::string_view unread_;
  FrameReader frames_;
  MemoryPermit permit_{exchange_.environment.messages};
  std::optional<http::WebSocket::Message> inbox_;
  std::optional<http::WebSocket::Closure> last_word_;  // What the client's close or violation calls for.
  TimePoint handed_at_ = kLongAgo;  // When receive() returned the message that is being handled.

  std::atomic<bool> is_input_over_{false};  // Set with `reading_` held.
  std::atomic<TimePoint> last_heard_;
  std::atomic<TimePoint> last_received_;       // When receive() last returned.
  std::atomic<bool> is_actor_waiting_{false};  // The actor has no alarm for its next read.
  // The actor's own.
  TimePoint last_pinged_ = kLongAgo;
  TimePoint pong_due_ = kNever;
  TimePoint left_at_ = kNever;

  Mutex closure_mutex_;
  http::WebSocket::Closure closure_;  // For End::kClosed.
};

}  // namespace weft::detail

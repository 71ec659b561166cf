// What the two forms of a WebSocket have in common.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <weft/http/websocket.h>

#include "server/message/exchange.h"
#include "server/message/refusal.h"
#include "server/streaming/stream_end.h"

namespace weft::detail {

/// For this long, input waits for user code that is busy. Then the server reads up to the next message, so
/// that pings and close frames are answered.
inline constexpr Duration kMaxHandlerAbsence = 250ms;
/// Limits the reading in one pass, so that a flood cannot delay writes and pings.
inline constexpr int kMaxStepsAtOnce = 64;

/// What an http::WebSocket calls, after it has checked the arguments.
class WebSocketBackend {
 public:
  /// The http::WebSocket is being destroyed.
  virtual void release() noexcept = 0;
  virtual std::optional<http::WebSocket::Message> receive() = 0;
  virtual void send_frame(std::string_view head, std::string_view payload) = 0;
  virtual void set_subscribed(const http::Broadcast& broadcast, bool is_subscribed) = 0;
  virtual void close(int code, std::string reason) = 0;
  virtual std::optional<http::WebSocket::Closure> closure() = 0;
  virtual std::string_view protocol() const noexcept = 0;

 protected:
  ~WebSocketBackend() = default;
};

/// As Exchange::switch_protocols(). From then on a hang-up does not cancel the request: see departure.h.
std::optional<Upgraded> switch_to_websocket(Exchange& exchange);

/// For every end but StreamEnd::kClosed, whose code and reason somebody chose.
std::optional<http::WebSocket::Closure> closure_for(StreamEnd end);

/// How a violation with this close code is counted.
RefusalCause refusal_for(int code) noexcept;

}  // namespace weft::detail

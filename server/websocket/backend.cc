#include "server/websocket/backend.h"

#include "server/websocket/frame.h"

namespace weft::detail {

std::optional<Upgraded> switch_to_websocket(Exchange& exchange) {
  if (exchange.route->options.cancel_on_hang_up != true) exchange.context.set_on_hang_up(OnHangUp::kIgnore);
  return exchange.switch_protocols();
}

std::optional<http::WebSocket::Closure> closure_for(StreamEnd end) {
  using Closure = http::WebSocket::Closure;
  switch (end) {
    case StreamEnd::kNotYet:
      return std::nullopt;
    case StreamEnd::kReturned:
    case StreamEnd::kClosed:
      return Closure{kNormalClosure, ""};
    case StreamEnd::kThrew:
      return Closure{kInternalError, "The handler failed."};
    case StreamEnd::kDropped:
      return Closure{kPolicyViolation, "The client is too far behind."};
    case StreamEnd::kDrain:
      return Closure{kGoingAway, "The server is shutting down."};
    case StreamEnd::kDeadline:
      return Closure{kGoingAway, "The connection's time is up."};
    case StreamEnd::kBroken:
      break;
  }
  return Closure{kAbnormalClosure, ""};
}

RefusalCause refusal_for(int code) noexcept {
  if (code == kTryAgainLater) return RefusalCause::kMemory;
  return code == kMessageTooBig ? RefusalCause::kMessageSize : RefusalCause::kMalformed;
}

}  // namespace weft::detail

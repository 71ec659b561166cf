#include "server/websocket/departure.h"

#include <algorithm>
#include <cerrno>

#include <weft/log.h>

namespace weft::detail {
namespace {

// A handler that takes longer is taken to be doing something else, such as streaming to the client.
constexpr Duration kTimeForMessage = 5s;

}  // namespace

TimePoint Departure::deadline() const noexcept {
  if (route.options.cancel_on_hang_up == true) return left_at;
  const TimePoint busy_since = has_more ? std::max(handed_at, left_at) : handed_at;
  return std::min(busy_since + kTimeForMessage, left_at + kTimeToFinish);
}

bool Departure::is_over(TimePoint now) const noexcept {
  if (now < deadline()) return false;
  if (has_more && route.options.cancel_on_hang_up != true) {
    static log::RateLimiter limiter{10s};
    limiter.warn("a WebSocket's client has left, and its last messages were not handled in time",
                 {{"route", route.name}});
  }
  return true;
}

bool is_write_dropped(const Route& route, int error) noexcept {
  return (error == EPIPE || error == ECONNRESET) && route.options.cancel_on_hang_up != true;
}

}  // namespace weft::detail

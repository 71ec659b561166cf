// A client that closes, or drops its connection, may leave messages behind. The socket stays open until they
// have been handled, and output that can no longer be sent is dropped meanwhile.
#pragma once

#include "runtime/ext/base.h"
#include "server/message/route.h"

namespace weft::detail {

/// A socket whose client has left.
struct Departure {
  /// When to close the socket although its handler has not finished.
  TimePoint deadline() const noexcept;
  /// True at the deadline. It then logs the messages that are lost, if there are any.
  bool is_over(TimePoint now) const noexcept;

  const Route& route;
  TimePoint left_at;
  /// When the handler got the message that it is busy with, or kLongAgo.
  TimePoint handed_at;
  /// Whether input remains behind that message.
  bool has_more;
};

/// Whether a write that failed with this error is to be dropped, so that the input can still be handled.
bool is_write_dropped(const Route& route, int error) noexcept;

}  // namespace weft::detail

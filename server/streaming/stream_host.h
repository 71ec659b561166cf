#pragma once

#include <optional>

#include "server/message/environment.h"
#include "server/message/route.h"
#include "server/transport/transport.h"

namespace weft::detail {

class Stream;

/// How the program's code is attached to a Stream: as a handler that is still running, or as callbacks. The
/// host supplies the actor that drives the stream, and outlives the stream.
class StreamHost {
 public:
  virtual Environment& environment() const noexcept = 0;
  virtual const Route& route() const noexcept = 0;
  /// When the route's own timeout ends the stream.
  virtual TimePoint deadline() const noexcept = 0;
  /// Null unless the stream has taken a connection over.
  virtual Transport* transport() noexcept = 0;
  /// On the actor, before all else. If it is false, the actor will be woken for another try.
  virtual bool try_open() { return true; }

  // With the stream's mutex held.

  /// Since when the program has been unable to take a message. Nothing if it can take one.
  virtual std::optional<TimePoint> busy_since() const noexcept { return std::nullopt; }
  /// The stream has ended, so the program's code must stop.
  virtual void cancel(Cause cause) noexcept = 0;

 protected:
  ~StreamHost() = default;

  virtual Stream& stream() noexcept = 0;
};

}  // namespace weft::detail

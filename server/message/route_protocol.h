#pragma once

#include <string_view>

#include <weft/time.h>

namespace weft::detail {

struct RequestHead;
struct ResponseState;

/// A protocol on top of HTTP, such as gRPC, that has its own deadlines and errors. Requests share it.
class RouteProtocol {
 public:
  virtual ~RouteProtocol() = default;

  /// A request that does not speak it gets ordinary errors.
  virtual bool is_spoken_by(const RequestHead& head) const noexcept = 0;
  /// What the client asks for, or kNever.
  virtual TimePoint deadline_of(const RequestHead& head) const noexcept = 0;
  /// Ends the reply with an error, even if it has started. After an exception, that one is the current
  /// exception.
  virtual void end_with_error(ResponseState& reply, int status, std::string_view message) const = 0;
  /// Counts a finished request. `status` differs from the reply's if weft answered in the handler's place.
  virtual void count(const ResponseState& reply, int status) const noexcept = 0;
};

}  // namespace weft::detail

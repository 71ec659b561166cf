#pragma once

#include <atomic>
#include <exception>

#include "runtime/ext/wakeup.h"
#include "server/message/exchange.h"
#include "server/streaming/stream.h"

namespace weft::detail {

/// Hosts a stream for as long as a block of its handler lasts. The handler's fiber is taken, so the stream
/// gets an actor of its own. Make it and destroy it on that fiber.
class HandlerHost : public StreamHost {
 public:
  Environment& environment() const noexcept final { return exchange_.environment; }
  const Route& route() const noexcept final { return *exchange_.route; }
  TimePoint deadline() const noexcept final { return exchange_.context.deadline(); }
  Transport* transport() noexcept final { return transport_; }
  void cancel(Cause cause) noexcept override { context_.end(cause); }

 protected:
  explicit HandlerHost(Exchange& exchange);
  ~HandlerHost() = default;

  /// After the response's head.
  void begin(StreamKind kind, Transport* transport);
  /// Ends the stream, and waits until it has closed. Call it first in the destructor.
  void finish() noexcept;
  /// For a caller that has been interrupted: returns if the stream is over, and throws if only the call is.
  void end_or_throw();

  Exchange& exchange_;

 private:
  class Driver;

  std::optional<StreamEnd> end_of_context() const noexcept;

  const int exceptions_at_entry_ = std::uncaught_exceptions();
  // The handler's context while the stream lives. It can be ended without ending the request.
  const Timeout block_{kNever};
  const ContextHandle context_ = ContextHandle::of_caller();
  Transport* transport_ = nullptr;
  std::atomic<bool> has_no_driver_{true};
  Wakeup driver_exit_;
};

}  // namespace weft::detail

#pragma once

#include <exception>
#include <memory>
#include <utility>

#include "runtime/ext/turnstile.h"
#include "server/pipeline/callback_context.h"
#include "server/pipeline/pipeline.h"
#include "server/streaming/stream.h"
#include "server/transport/connection.h"

namespace weft::detail {

/// Hosts a stream that has outlived its handler, and holds no stack while it is idle. The Connection is its
/// actor. Each callback gets a fiber and a request's context of its own, one at a time.
class CallbackHost : public Successor, public StreamHost {
 public:
  void start(Connection& connection, std::string_view unread) override;
  bool advance(bool has_alarm_rung) noexcept final;
  const char* route_name() const noexcept final { return route().name; }

  Environment& environment() const noexcept final { return pipeline().environment(); }
  const Route& route() const noexcept final { return origin_.route(); }
  TimePoint deadline() const noexcept final { return origin_.deadline(); }
  Transport* transport() noexcept final { return &connection().transport(); }
  bool try_open() final;
  std::optional<TimePoint> busy_since() const noexcept final;
  void cancel(Cause cause) noexcept final;

 protected:
  /// On the handler's fiber.
  CallbackHost(Exchange& exchange, StreamKind kind) : origin_(exchange), kind_(kind) {}
  ~CallbackHost() override;

  /// If it is false, the alarm is set for another try.
  bool has_room_for_callback() noexcept;
  /// Runs `callback` on a fiber of its own. None may be running. Throws std::bad_alloc.
  template <class Callback>
  void start_callback(Callback callback) {
    CallbackContext* context = &take_context();
    try {
      context->home.spawn({.runs_when_starved = true}, [this, context, call = std::move(callback)]() mutable {
        run_callback(*context, call);
        return_context();
      });
    } catch (...) {
      return_context();
      throw;
    }
  }

  /// These call the program's code. The second is called only if the first was.
  virtual void on_open() = 0;
  virtual void on_close() = 0;

 private:
  /// It wraps round after 497 days, which a difference survives.
  using Ticks = std::chrono::duration<std::uint32_t, std::centi>;

  Connection& connection() noexcept { return static_cast<Connection&>(stream().actor()); }
  Pipeline& pipeline() const noexcept { return *route().pipeline; }
  std::unique_ptr<CallbackContext> make_context();
  CallbackContext& take_context();
  void give_back(std::unique_ptr<CallbackContext> context) noexcept;
  void return_context() noexcept;
  void run_callback(CallbackContext& context, FunctionRef callback) noexcept;
  void run_last_callback() noexcept;
  void log_failure(const std::exception_ptr& failure) const noexcept;

  const StreamOrigin origin_;
  std::unique_ptr<CallbackContext> callback_;  // The one that is running. The stream's mutex guards it.
  Ticks opened_{};
  const StreamKind kind_;
  bool has_started_ = false;
  bool has_opened_ = false;
  Turnstile::Place place_ = Turnstile::Place::kOutside;
};

}  // namespace weft::detail

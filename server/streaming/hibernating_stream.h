#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "runtime/ext/turnstile.h"
#include "server/http1/http1_exchange.h"
#include "server/pipeline/callback_context.h"
#include "server/streaming/stream_end.h"
#include "server/streaming/topic.h"

namespace weft::detail {

/// A WebSocket or an event stream that has outlived its handler, and holds no stack while it is idle. It and
/// the Connection are then all of its memory, so every member here counts a million times.
///
/// The connection's fiber reads, writes the backlog and keeps time. It runs no user code while the stream is
/// open: each callback gets a fiber of its own, one at a time. So broadcasts, pings and the drain go on while
/// a callback waits.
///
///   kNew -> kOpen -> kSayingFarewell -> kAwaitingFarewell -> kLingering -> kClosed
///
/// Any fiber may end the stream, and the first reason stays. That cancels the callback, and interrupts a
/// write that is waiting for the client. The connection's fiber then goes through the remaining stages. It
/// hibernates in each, because a drain closes all streams at once.
class HibernatingStream : public Successor, private Subscriber {
 public:
  void start(Connection& connection, std::string_view unread) override;
  bool advance(bool has_alarm_rung) noexcept final;
  const char* route_name() const noexcept final { return origin_.route().name; }

  void subscribe_to(const http::Broadcast& broadcast) { subscriptions_.add(broadcast, *this); }
  void unsubscribe_from(const http::Broadcast& broadcast) noexcept { subscriptions_.remove(broadcast); }

 protected:
  struct Settings {
    StreamKind kind;
    std::size_t max_backlog;
    Duration keep_alive;
  };

  /// On the handler's fiber. Throws std::invalid_argument for a bad setting.
  HibernatingStream(Http1Exchange& exchange, const Settings& settings);
  /// A subclass calls leave() first in its own destructor.
  ~HibernatingStream() override = default;
  void leave() noexcept;
  /// A limit on a size is kept in four bytes.
  static std::uint32_t narrow_limit(std::size_t limit) noexcept {
    return static_cast<std::uint32_t>(std::min<std::size_t>(limit, UINT32_MAX));
  }

  // --- For callbacks and their helpers ---

  /// Writes the two as one message, after the backlog. Throws Cancelled once the stream has ended.
  void send_from_callback(std::string_view first, std::string_view second = {});

  // --- For any fiber ---

  Mutex& mutex() const noexcept;
  /// False if the stream had ended already. The second needs mutex().
  bool end(StreamEnd reason) noexcept;
  bool end_locked(StreamEnd reason) noexcept;
  StreamEnd ending() const noexcept { return ending_.load(std::memory_order_acquire); }
  bool has_ended() const noexcept { return ending() != StreamEnd::kNotYet; }
  Environment& environment() const noexcept { return pipeline().environment(); }
  const Route& route() const noexcept { return origin_.route(); }
  Transport& transport() const noexcept { return connection_->transport(); }
  TimePoint keep_alive_due() const noexcept { return due_.load(std::memory_order_relaxed); }
  void postpone_keep_alive(TimePoint time) noexcept;
  /// For write_message(). Writes all of both as they are, or throws.
  void write(std::string_view first, std::string_view second = {});

  // --- For the connection's fiber ---

  /// If it is false, the alarm is set for another try.
  bool has_room_for_callback() noexcept;
  /// Runs `callback` on a fiber of its own. None may be running. Throws std::bad_alloc.
  template <class Callback>
  void start_callback(Callback&& callback) {
    CallbackContext* context = &take_context();
    try {
      context->home.spawn({.runs_when_starved = true},
                          [this, context, call = std::forward<Callback>(callback)]() mutable {
                            run_callback(*context, call);
                            return_context(*context);
                          });
    } catch (...) {
      return_context(*context);
      throw;
    }
  }
  /// When the running callback began, or nothing if none is running. Its end causes another advance().
  std::optional<TimePoint> await_callback() noexcept;
  /// Writes the backlog, and then these bytes as they are. False, having done nothing, if a callback is
  /// writing. The end of that write causes another advance().
  bool try_send(std::string_view bytes);
  bool is_keep_alive_due() const noexcept;
  /// Adds to the backlog, which is written after maintain().
  Queued enqueue_frame(const SharedFrame& frame) noexcept;
  Connection& connection() const noexcept { return *connection_; }

  // --- What a protocol supplies ---

  /// Writes the two as one message, with any framing that the connection needs.
  virtual void write_message(std::string_view first, std::string_view second) = 0;
  /// Whether the stream stays open after a write that has failed with this error.
  virtual bool drops_write(int /*error*/) const noexcept { return false; }
  /// After each event while the stream is open: acts on input, and sends keep-alives.
  virtual void maintain() = 0;
  /// The last bytes of a stream that has ended.
  virtual std::string farewell() = 0;
  /// After the farewell: false while the client's own is still to come.
  virtual bool read_farewell() { return true; }
  /// These call the user's code. The second is called only if the first was.
  virtual void on_open() = 0;
  virtual void on_close() = 0;

 private:
  enum class Stage : std::uint8_t { kNew, kOpen, kSayingFarewell, kAwaitingFarewell, kLingering, kClosed };

  Pipeline& pipeline() const noexcept { return *route().pipeline; }
  Queued enqueue(const Publication& publication) noexcept final;
  void wake() noexcept final;
  bool has_backlog() const noexcept;

  void serve();
  bool close_socket_step();
  bool discard_input() noexcept;
  void close_and_run_last_callback() noexcept;

  CallbackContext& take_context();
  std::unique_ptr<CallbackContext> make_context();
  void give_back(std::unique_ptr<CallbackContext> context) noexcept;
  void return_context(CallbackContext& context) noexcept;
  void cancel_callback(CallbackContext& context) noexcept;
  bool begin_callback(CallbackContext& context) noexcept;
  void end_callback(CallbackContext& context, const std::exception_ptr& failure) noexcept;
  template <class Callback>
  void run_callback(CallbackContext& context, Callback& callback) noexcept {
    std::exception_ptr failure;
    try {
      if (begin_callback(context)) callback();
    } catch (...) {
      failure = std::current_exception();
    }
    end_callback(context, failure);
  }
  void log_failure(const std::exception_ptr& failure) const noexcept;

  class WritePermit;
  void write_after_backlog(std::string_view first, std::string_view second, bool is_message);
  int wait_for_room();
  StreamEnd reason_for_interruption() const noexcept;

  const StreamOrigin origin_;
  const Duration keep_alive_;
  TimePoint opened_{};
  // When the next keep-alive is due, and once the stream is closing, when that must be over.
  std::atomic<TimePoint> due_{kNever};
  Subscriptions subscriptions_;

  // mutex() guards the next five. The connection's fiber alone sets the first, so it may also read it.
  Connection* connection_ = nullptr;
  Backlog backlog_;
  std::unique_ptr<CallbackContext> callback_;
  const ContextHandle* stalled_write_ = nullptr;
  bool is_connection_waiting_ = false;  // For the callback to end, or to finish a write.

  const std::uint32_t max_backlog_;
  const StreamKind kind_;
  Stage stage_ = Stage::kNew;
  bool has_opened_ = false;
  Turnstile::Place place_ = Turnstile::Place::kOutside;
  std::atomic<StreamEnd> ending_{StreamEnd::kNotYet};
  std::atomic<bool> has_write_failed_{false};
};

}  // namespace weft::detail

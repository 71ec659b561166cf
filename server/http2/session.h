#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "server/http2/flood_guard.h"
#include "server/http2/multiplexer.h"
#include "server/http2/protocol.h"
#include "server/http2/socket_writer.h"
#include "server/transport/connection.h"

namespace weft::detail::http2 {

/// One HTTP/2 connection: it moves bytes between the socket and the multiplexer, and decides when to end.
///
/// Only the connection's fiber touches nghttp2, so nghttp2 needs no lock. That fiber makes one *pass* for
/// each batch of events, and hibernates between passes even while handlers run. A pass never waits for the
/// client.
class Session final : public ProtocolSession {
 public:
  /// On the connection's fiber. Throws std::bad_alloc.
  Session(Protocol& protocol, Connection& connection);

  bool advance(bool has_alarm_rung) noexcept override;

 private:
  enum class Phase {
    kServing,
    kWarned,   ///< The client has been told to open no more streams.
    kLeaving,  ///< The client has been told which stream is the last.
    kEnding,   ///< nghttp2 is gone. The socket writer may still be busy.
    kClosed,   ///< The socket is closed too. Handlers may still run.
  };

  /// What becomes of output that the client has yet to get.
  enum class Manner { kLinger, kClose, kAbort };

  bool is_open() const noexcept { return phase_ < Phase::kEnding; }
  bool is_trimmed() const noexcept { return trim_at_ == kNever; }

  void serve(bool has_alarm_rung, Workspace& workspace);
  std::string_view read(Workspace& workspace);
  void receive(std::string_view input, Workspace& workspace);
  void advance_goaway();
  void expire_streams(Workspace& workspace);
  void write(Workspace& workspace);
  void end_if_finished(Workspace& workspace);
  void trim_when_quiet() noexcept;
  void terminate(nghttp2_error_code code, Manner manner, Workspace& workspace);
  void end(Manner manner) noexcept;
  void close_socket() noexcept;
  bool update_activity() noexcept;

  Connection& connection_;
  Transport& transport_;
  Protocol& protocol_;
  Environment& environment_;
  const TimePoint began_;
  const ContextHandle home_;  // Of the streams' fibers and the socket writer's.

  FloodGuard guard_;
  SocketWriter writer_;
  Multiplexer streams_;

  std::optional<Connection::Evictable> evictable_;
  Phase phase_ = Phase::kServing;
  Manner manner_ = Manner::kClose;
  TimePoint now_{};
  TimePoint warning_ends_ = kNever;
  TimePoint trim_at_ = began_;  // kNever while it is trimmed.
  bool is_input_over_ = false;
  bool lacks_memory_ = false;
  bool has_more_output_ = false;
  bool is_active_ = false;
};

}  // namespace weft::detail::http2

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "server/http2/codec.h"
#include "server/http2/flood_guard.h"
#include "server/http2/mailbox.h"
#include "server/http2/protocol.h"
#include "server/http2/stream.h"

namespace weft::detail::http2 {

/// A connection's streams: it stands between their fibers and the codec. Only the connection's fiber calls
/// it.
///
/// A stream is kept until nghttp2 has closed it *and* its handler has returned. At most `max_streams`
/// handlers run, so one that ignores a reset makes a later stream wait. Handlers that are only finishing
/// after a reset (OnHangUp::kLetFinish) have a bound of their own.
class Multiplexer final : private Codec::Events {
 public:
  /// Handlers run in `home`. All four arguments must outlive it.
  Multiplexer(Protocol& protocol, Connection& connection, const ContextHandle& home, FloodGuard& guard);
  /// It must be empty.
  virtual ~Multiplexer() = default;

  bool empty() const noexcept { return streams_.empty() && waiting_.empty() && spent_.empty(); }
  /// Whether its only stream is one whose head has yet to arrive in full.
  bool has_only_partial_head() const noexcept;
  /// Whether it has had a stream since this was last asked.
  bool was_used() noexcept { return std::exchange(was_used_, false); }
  /// Whether a handler has said "Connection: close".
  bool wants_close() const noexcept { return wants_close_; }
  /// Until close().
  Codec& codec() noexcept { return *codec_; }

  /// Begins a pass of the connection's fiber, whose input came at `arrived`.
  void set_times(TimePoint now, TimePoint arrived) noexcept {
    now_ = now;
    arrived_ = arrived;
  }

  // If one of these throws std::bad_alloc, close() must follow.

  /// Does what the streams have asked for.
  void read_mail(ResponseFields& fields);
  /// Ends the streams that are overdue. False if one of them blocks the connection, which must end too.
  bool expire(ResponseFields& fields, bool is_socket_full);
  /// Starts the handlers for which there is room.
  void launch();
  /// The client will send no more. That ends the contexts, but what the handlers make is still sent.
  void hang_up();
  /// Once nothing more will be read, gives up on the streams that wait for a window or for their heads.
  void drop_stalled();

  /// Destroys the codec, and cancels every stream. Those that run must still be collected.
  void close() noexcept;
  /// After close(), in place of read_mail().
  void collect() noexcept;
  /// Counts the streams that are over, and gives them back.
  void retire() noexcept;

 private:
  /// A request that was answered before all of it had come.
  struct Leftover {
    std::int32_t id;
    TimePoint due;
  };

  Stream* on_open(std::int32_t id, bool has_body) override;
  void on_head(Stream& stream, bool has_body) override;
  void on_data(Stream& stream, std::string_view data) override;
  void on_data_frame_end(std::size_t frame_size, std::size_t body_size) override;
  void on_request_end(Stream& stream) override;
  void on_head_sent(Stream& stream) override;
  void on_data_sent(Stream& stream, std::size_t size) override;
  void on_response_end(Stream& stream) override;
  void on_close(Stream& stream) noexcept override;
  void on_refusal(RefusalCause cause) override;

  bool has_room_for(Stream& stream, std::size_t size) noexcept;
  void feed(Stream& stream);
  void send_continue(Stream& stream, ResponseFields& fields);
  void write(Stream& stream, ResponseFields& fields);
  void finish(Stream& stream, ResponseFields& fields);
  void outlast_upload(Stream& stream);
  void end_held_response(Stream& stream);
  void answer_for(Stream& stream, Refusal refusal, ResponseFields& fields);
  void start_response(Stream& stream, std::span<const nghttp2_nv> head, bool has_body);
  void queue(Stream& stream, Part part, bool is_last);
  void leave_rest_of_request(Stream& stream);
  void release_writer_if_done(Stream& stream) noexcept;
  void extend_deadline(Stream& stream, Duration timeout) noexcept;
  void reset(Stream& stream, nghttp2_error_code code);
  void cut(Stream& stream, Cause cause) noexcept;
  bool must_run_after_reset(const Stream& stream) const noexcept;
  void set_aside(Stream& stream) noexcept;
  void note_done(Stream& stream) noexcept;
  void record(Stream& stream) noexcept;

  Protocol& protocol_;
  Environment& environment_;
  const http::ServerOptions& options_;
  Connection& connection_;
  const ContextHandle& home_;
  FloodGuard& guard_;
  Addresses addresses_;
  Mailbox mailbox_;
  std::optional<Codec> codec_;

  List<Stream> streams_;  // Streams that are in neither of the next two lists.
  List<Stream> waiting_;
  List<Stream> spent_;
  std::vector<Leftover> leftovers_;
  std::uint32_t stream_limit_;
  std::uint32_t refused_for_memory_ = 0;  // Refused streams whose resets are not yet sent and counted.
  TimePoint raise_stream_limit_at_ = kNever;
  std::uint32_t open_ = 0;
  std::uint32_t uploads_ = 0;
  std::uint32_t running_ = 0;
  std::uint32_t abandoned_ = 0;
  std::uint32_t wide_windows_ = 0;
  TimePoint now_{};
  TimePoint arrived_{};
  TimePoint last_progress_{};
  bool was_full_ = false;
  bool was_used_ = false;
  bool wants_close_ = false;
};

}  // namespace weft::detail::http2

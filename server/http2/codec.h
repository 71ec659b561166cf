#pragma once

#include <nghttp2/nghttp2.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include <weft/http/server.h>

#include "server/http2/session_memory.h"
#include "server/http2/stream_ids.h"
#include "server/message/buffer.h"
#include "server/message/refusal.h"

namespace weft::detail::http2 {

class Stream;

/// An nghttp2 server session: bytes in, events out, and responses in, bytes out. It does no I/O and never
/// waits. Whatever needs memory throws std::bad_alloc, after which it can only be destroyed.
class Codec {
 public:
  /// These are called from inside nghttp2, so they must not wait.
  class Events {
   public:
    /// The stream must stay until on_close(), disown() or the end of the codec. Null refuses it.
    virtual Stream* on_open(std::int32_t id, bool has_body) = 0;
    virtual void on_head(Stream& stream, bool has_body) = 0;
    virtual void on_data(Stream& stream, std::string_view data) = 0;
    /// A DATA frame of an open stream has come whole. `body_size` is `frame_size` without the padding.
    virtual void on_data_frame_end(std::size_t frame_size, std::size_t body_size) = 0;
    virtual void on_request_end(Stream& stream) = 0;
    virtual void on_head_sent(Stream& stream) = 0;
    /// That much has been taken from the stream's `unsent`.
    virtual void on_data_sent(Stream& stream, std::size_t size) = 0;
    virtual void on_response_end(Stream& stream) = 0;
    virtual void on_close(Stream& stream) = 0;
    /// nghttp2 has rejected a stream, or the connection.
    virtual void on_refusal(RefusalCause cause) = 0;

   protected:
    ~Events() = default;
  };

  enum class Input {
    kTaken,      ///< If it broke a rule, the answer to that is queued.
    kNotHttp2,   ///< The preface is wrong.
    kExcessive,  ///< The input is abusive, so the connection must end.
  };

  Codec(const http::ServerOptions& options, Events& events);
  Codec(const Codec&) = delete;
  Codec& operator=(const Codec&) = delete;
  ~Codec() { memory_.restore(); }

  Input receive(std::string_view bytes);
  /// Adds frames to `output` until it has about `enough`. False if it ran out of frames first.
  bool produce(Buffer& output, std::size_t enough);
  std::size_t frames_queued() const noexcept;
  /// Whether a GOAWAY has left nothing to do.
  bool is_over() const noexcept;
  /// Gives back memory that an idle session does not need, until its next use. The last produce() must have
  /// run out of frames.
  void trim() noexcept { memory_.trim(); }

  void send_interim(Stream& stream, std::span<const nghttp2_nv> fields);
  /// The body is taken from the stream's `unsent`, as flow control allows.
  void respond(Stream& stream, std::span<const nghttp2_nv> fields, bool has_body);
  /// There is more in `unsent`, or it has become the last.
  void resume(Stream& stream);
  /// Makes it share the connection frame by frame, whatever the client asked for.
  void interleave(Stream& stream);
  void reset(Stream& stream, nghttp2_error_code code);
  /// For a stream whose response is complete. What still comes for it is dropped, and there are no more
  /// events.
  void disown(Stream& stream) noexcept;
  /// Tells the client to stop sending that request, if it is unfinished (RFC 9113, section 8.1).
  void stop_request(std::int32_t id);
  bool has_window(const Stream& stream) const noexcept;
  bool has_connection_window() const noexcept;

  void set_stream_limit(std::uint32_t limit);
  /// Lets the client send that much more on the stream.
  void acknowledge(Stream& stream, std::size_t size);
  void set_window(Stream& stream, std::int32_t size);

  /// A graceful end has two steps (RFC 9113, section 6.8). The first tells the client to open no more
  /// streams, and the second, which should wait until it has heard, names the last that is served.
  void warn_of_end();
  bool has_client_heard() const noexcept { return has_client_heard_; }
  void go_away();
  /// Drops what is queued, and says GOAWAY.
  void terminate(nghttp2_error_code code);

 private:
  struct Callbacks;

  struct DeleteSession {
    void operator()(nghttp2_session* session) const noexcept { nghttp2_session_del(session); }
  };

  /// Every use of the session goes through this, because it may have been trimmed.
  nghttp2_session* session() const noexcept {
    memory_.restore();
    return session_.get();
  }
  Stream* find(std::int32_t id) const noexcept;

  Events& events_;
  mutable SessionMemory memory_;
  std::unique_ptr<nghttp2_session, DeleteSession> session_;
  Stream* heading_ = nullptr;  // The stream whose header block is being decoded.
  Buffer* output_ = nullptr;
  std::size_t enough_output_ = 0;
  StreamIds stream_ids_;
  bool has_protocol_error_ = false;  // One that nghttp2 overlooks.
  bool is_excessive_ = false;
  bool has_warned_ = false;
  bool has_client_heard_ = false;
};

}  // namespace weft::detail::http2

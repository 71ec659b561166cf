#include "server/http2/codec.h"

#include <algorithm>
#include <array>
#include <new>

#include "server/http2/response_fields.h"
#include "server/http2/stream.h"

namespace weft::detail::http2 {
namespace {

// The connection's window is large, so that only the streams' windows limit a client. Otherwise a handler
// that does not read would stall the other uploads on its connection.
constexpr std::int32_t kConnectionWindow = 1 << 24;

constexpr std::size_t kMaxResponseHead = std::size_t{1} << 20;
// The HPACK table for responses. It holds the usual repeated headers, and costs an idle connection a kilobyte
// less than the default of 4 KiB.
constexpr std::size_t kResponseTableSize = 512;
constexpr std::size_t kFrameHeaderSize = 9;
constexpr std::array<std::uint8_t, 8> kFarewellPing{'f', 'a', 'r', 'e', 'w', 'e', 'l', 'l'};

// Other errors say that the stream or the session is closing already, which an event reports.
void require_memory(ssize_t result) {
  if (result <= NGHTTP2_ERR_FATAL) throw std::bad_alloc{};
}

std::string_view as_text(const std::uint8_t* data, std::size_t size) noexcept {
  return {reinterpret_cast<const char*>(data), size};
}

bool has_flag(const nghttp2_frame& frame, nghttp2_flag flag) noexcept { return (frame.hd.flags & flag) != 0; }

bool is_message(const nghttp2_frame& frame) noexcept {
  return frame.hd.type == NGHTTP2_HEADERS || frame.hd.type == NGHTTP2_DATA;
}

// Whether the server gives this code only to a client that has broken a rule.
bool blames_client(std::uint32_t code) noexcept {
  return code == NGHTTP2_PROTOCOL_ERROR || code == NGHTTP2_FLOW_CONTROL_ERROR ||
         code == NGHTTP2_STREAM_CLOSED || code == NGHTTP2_FRAME_SIZE_ERROR ||
         code == NGHTTP2_COMPRESSION_ERROR;
}

const nghttp2_option* session_options() {
  static const nghttp2_option* const options = [] {
    nghttp2_option* made = nullptr;
    require_memory(nghttp2_option_new(&made));
    nghttp2_option_set_no_auto_window_update(made, 1);
    nghttp2_option_set_no_closed_streams(made, 1);
    nghttp2_option_set_max_send_header_block_length(made, kMaxResponseHead);
    nghttp2_option_set_max_deflate_dynamic_table_size(made, kResponseTableSize);
    // The FloodGuard's limits stand in for these. They grow with the server's own, and with work done.
    nghttp2_option_set_max_outbound_ack(made, SIZE_MAX);
    nghttp2_option_set_max_continuations(made, SIZE_MAX);
    nghttp2_option_set_stream_reset_rate_limit(made, UINT32_MAX, UINT32_MAX);
#ifdef WEFT_NGHTTP2_HAS_GLITCH_LIMIT
    // This one counts DATA that was on its way when its stream was reset, which is no fault of the client.
    nghttp2_option_set_glitch_rate_limit(made, UINT32_MAX, UINT32_MAX);
#endif
    return made;
  }();
  return options;
}

}  // namespace

struct Codec::Callbacks {
  /// Wraps a function as an nghttp2 callback, and keeps exceptions out of C code.
  template <auto function, class... Arguments>
  static int guarded(nghttp2_session* /*session*/, Arguments... arguments, void* codec) noexcept try {
    return function(*static_cast<Codec*>(codec), arguments...);
  } catch (const std::bad_alloc&) {
    return NGHTTP2_ERR_CALLBACK_FAILURE;
  }

  template <auto function, class... Arguments>
  static constexpr auto adapt(int (* /*signature*/)(Codec&, Arguments...)) noexcept {
    return &guarded<function, Arguments...>;
  }

  template <auto function>
  static constexpr auto callback() noexcept {
    return adapt<function>(function);
  }

  // nghttp2 ignores these two connection errors (RFC 9113, sections 5.1.1 and 6.3). receive() ends the
  // session afterwards, because some versions of nghttp2 fail an assertion if this callback does it.
  static int begin_frame(Codec& codec, const nghttp2_frame_hd* frame) {
    const auto id = static_cast<std::uint32_t>(frame->stream_id);
    if (frame->type == NGHTTP2_HEADERS && id % 2 == 1)
      codec.has_protocol_error_ |= !codec.stream_ids_.note_headers(id);
    codec.has_protocol_error_ |= frame->type == NGHTTP2_PRIORITY && id == 0;
    return 0;
  }

  static int begin_headers(Codec& codec, const nghttp2_frame* frame) {
    if (codec.has_protocol_error_) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    const std::int32_t id = frame->hd.stream_id;
    if (frame->headers.cat != NGHTTP2_HCAT_REQUEST) {
      codec.heading_ = codec.find(id);
      return 0;
    }
    codec.heading_ = codec.events_.on_open(id, !has_flag(*frame, NGHTTP2_FLAG_END_STREAM));
    if (!codec.heading_) {
      require_memory(
          nghttp2_submit_rst_stream(codec.session(), NGHTTP2_FLAG_NONE, id, NGHTTP2_REFUSED_STREAM));
      return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    nghttp2_session_set_stream_user_data(codec.session(), id, codec.heading_);
    return 0;
  }

  static int header(Codec& codec, const nghttp2_frame* frame, const std::uint8_t* name, std::size_t name_size,
                    const std::uint8_t* value, std::size_t value_size, std::uint8_t /*flags*/) {
    // These are trailers of a request that has been answered. Resetting the stream avoids validating them.
    if (!codec.heading_) {
      codec.stop_request(frame->hd.stream_id);
      return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    RequestFields& fields = codec.heading_->fields;
    if (frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
      fields.add(as_text(name, name_size), as_text(value, value_size));
    } else {
      fields.skip(as_text(name, name_size), as_text(value, value_size));
    }
    if (!fields.are_bloated()) return 0;
    codec.is_excessive_ = true;
    return NGHTTP2_ERR_PAUSE;
  }

  static int frame_received(Codec& codec, const nghttp2_frame* frame) {
    if (frame->hd.type == NGHTTP2_PING && has_flag(*frame, NGHTTP2_FLAG_ACK))
      codec.has_client_heard_ |=
          codec.has_warned_ && std::ranges::equal(frame->ping.opaque_data, kFarewellPing);
    if (!is_message(*frame)) return 0;
    const bool is_headers = frame->hd.type == NGHTTP2_HEADERS;
    Stream* stream = is_headers ? std::exchange(codec.heading_, nullptr) : codec.find(frame->hd.stream_id);
    if (!stream) return 0;
    const bool ends = has_flag(*frame, NGHTTP2_FLAG_END_STREAM);
    if (!is_headers) codec.events_.on_data_frame_end(frame->hd.length, frame->hd.length - frame->data.padlen);
    if (is_headers && frame->headers.cat == NGHTTP2_HCAT_REQUEST) codec.events_.on_head(*stream, !ends);
    if (ends) codec.events_.on_request_end(*stream);
    return 0;
  }

  static int data(Codec& codec, std::uint8_t /*flags*/, std::int32_t id, const std::uint8_t* bytes,
                  std::size_t size) {
    require_memory(nghttp2_session_consume_connection(codec.session(), size));
    if (Stream* stream = codec.find(id)) codec.events_.on_data(*stream, as_text(bytes, size));
    return 0;
  }

  static int frame_sent(Codec& codec, const nghttp2_frame* frame) {
    if (!is_message(*frame)) {
      note_objection(codec, *frame);
      // nghttp2 sends a PING ahead of all else, so one that was queued with the warning would overtake it.
      if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.last_stream_id == INT32_MAX) {
        codec.has_warned_ = true;
        require_memory(nghttp2_submit_ping(codec.session(), NGHTTP2_FLAG_NONE, kFarewellPing.data()));
      }
      return 0;
    }
    const bool is_headers = frame->hd.type == NGHTTP2_HEADERS;
    const bool ends = has_flag(*frame, NGHTTP2_FLAG_END_STREAM);
    Stream* stream = is_headers || ends ? codec.find(frame->hd.stream_id) : nullptr;
    if (stream && is_headers) codec.events_.on_head_sent(*stream);
    if (stream && ends) codec.events_.on_response_end(*stream);
    return 0;
  }

  static void note_objection(Codec& codec, const nghttp2_frame& frame) {
    if (frame.hd.type != NGHTTP2_RST_STREAM && frame.hd.type != NGHTTP2_GOAWAY) return;
    const std::uint32_t code =
        frame.hd.type == NGHTTP2_GOAWAY ? frame.goaway.error_code : frame.rst_stream.error_code;
    if (code == NGHTTP2_REFUSED_STREAM) codec.events_.on_refusal(RefusalCause::kStreamLimit);
    if (blames_client(code)) codec.events_.on_refusal(RefusalCause::kMalformed);
  }

  // nghttp2 would leave the stream open, and the client waiting.
  static int frame_not_sent(Codec& codec, const nghttp2_frame* frame, int error) {
    if (frame->hd.type != NGHTTP2_HEADERS || error != NGHTTP2_ERR_FRAME_SIZE_ERROR) return 0;
    if (Stream* stream = codec.find(frame->hd.stream_id)) codec.reset(*stream, NGHTTP2_INTERNAL_ERROR);
    return 0;
  }

  static int stream_closed(Codec& codec, std::int32_t id, std::uint32_t /*code*/) {
    Stream* stream = codec.find(id);
    if (stream == codec.heading_) codec.heading_ = nullptr;
    if (stream) codec.events_.on_close(*stream);
    return 0;
  }

  static bool submit_trailers(nghttp2_session* session, Stream& stream) noexcept try {
    ResponseFields fields;
    const std::span<const nghttp2_nv> trailers = fields.of_trailers(*stream.state.trailers);
    ++stream.state.heads_unsent;
    require_memory(nghttp2_submit_trailer(session, stream.state.id, trailers.data(), trailers.size()));
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }

  // The body goes straight from the handler's bytes to the output: this sizes a frame, and send_data follows.
  static ssize_t size_data(nghttp2_session* session, std::int32_t /*id*/, std::uint8_t* /*buffer*/,
                           std::size_t room, std::uint32_t* flags, nghttp2_data_source* source,
                           void* /*codec*/) noexcept {
    Stream& stream = *static_cast<Stream*>(source->ptr);
    const StreamState& state = stream.state;
    const std::size_t size = state.unsent.size();
    const bool is_last = state.response == StreamState::Response::kEnding;
    if (size == 0 && !is_last) return NGHTTP2_ERR_DEFERRED;
    *flags |= NGHTTP2_DATA_FLAG_NO_COPY;
    if (size <= room && is_last) {
      *flags |= NGHTTP2_DATA_FLAG_EOF;
      if (state.trailers) {
        *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
        if (!submit_trailers(session, stream)) return NGHTTP2_ERR_CALLBACK_FAILURE;
      }
    }
    return static_cast<ssize_t>(std::min(size, room));
  }

  static int send_data(Codec& codec, nghttp2_frame* /*frame*/, const std::uint8_t* frame_header,
                       std::size_t size, nghttp2_data_source* source) {
    Stream& stream = *static_cast<Stream*>(source->ptr);
    codec.output_->append(as_text(frame_header, kFrameHeaderSize));
    std::size_t left = size;
    for (std::string_view& piece : stream.state.unsent.pieces) {
      const std::string_view taken = piece.substr(0, left);
      codec.output_->append(taken);
      piece.remove_prefix(taken.size());
      left -= taken.size();
    }
    codec.events_.on_data_sent(stream, size);
    return codec.output_->size() < codec.enough_output_ ? 0 : NGHTTP2_ERR_PAUSE;
  }

  static const nghttp2_session_callbacks* all() {
    static const nghttp2_session_callbacks* const callbacks = [] {
      nghttp2_session_callbacks* made = nullptr;
      require_memory(nghttp2_session_callbacks_new(&made));
      nghttp2_session_callbacks_set_on_begin_frame_callback(made, callback<begin_frame>());
      nghttp2_session_callbacks_set_on_begin_headers_callback(made, callback<begin_headers>());
      nghttp2_session_callbacks_set_on_header_callback(made, callback<header>());
      nghttp2_session_callbacks_set_on_frame_recv_callback(made, callback<frame_received>());
      nghttp2_session_callbacks_set_on_data_chunk_recv_callback(made, callback<data>());
      nghttp2_session_callbacks_set_on_frame_send_callback(made, callback<frame_sent>());
      nghttp2_session_callbacks_set_on_frame_not_send_callback(made, callback<frame_not_sent>());
      nghttp2_session_callbacks_set_on_stream_close_callback(made, callback<stream_closed>());
      nghttp2_session_callbacks_set_send_data_callback(made, callback<send_data>());
      return made;
    }();
    return callbacks;
  }
};

Codec::Codec(const http::ServerOptions& options, Events& events) : events_(events) {
  nghttp2_session* session = nullptr;
  nghttp2_mem functions = memory_.functions();
  require_memory(
      nghttp2_session_server_new3(&session, Callbacks::all(), this, session_options(), &functions));
  memory_.stop_placing();
  session_.reset(session);
  const auto settings =
      std::to_array<nghttp2_settings_entry>({{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, options.max_streams},
                                             {NGHTTP2_SETTINGS_NO_RFC7540_PRIORITIES, 1}});
  require_memory(nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, settings.data(), settings.size()));
  require_memory(nghttp2_session_set_local_window_size(session, NGHTTP2_FLAG_NONE, 0, kConnectionWindow));
}

Stream* Codec::find(std::int32_t id) const noexcept {
  return static_cast<Stream*>(nghttp2_session_get_stream_user_data(session(), id));
}

Codec::Input Codec::receive(std::string_view bytes) {
  const ssize_t result =
      nghttp2_session_mem_recv(session(), reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  if (result == NGHTTP2_ERR_BAD_CLIENT_MAGIC) return Input::kNotHttp2;
  require_memory(result);
  if (has_protocol_error_) terminate(NGHTTP2_PROTOCOL_ERROR);
  return is_excessive_ ? Input::kExcessive : Input::kTaken;
}

bool Codec::produce(Buffer& output, std::size_t enough) {
  output_ = &output;
  enough_output_ = enough;
  while (output.size() < enough) {
    const std::uint8_t* frame = nullptr;
    const ssize_t size = nghttp2_session_mem_send(session(), &frame);
    require_memory(size);
    if (size <= 0) break;
    output.append(as_text(frame, size));
  }
  return output.size() >= enough;
}

std::size_t Codec::frames_queued() const noexcept {
  return nghttp2_session_get_outbound_queue_size(session());
}

bool Codec::is_over() const noexcept {
  return nghttp2_session_want_read(session()) == 0 && nghttp2_session_want_write(session()) == 0;
}

void Codec::send_interim(Stream& stream, std::span<const nghttp2_nv> fields) {
  require_memory(nghttp2_submit_headers(session(), NGHTTP2_FLAG_NONE, stream.state.id, nullptr, fields.data(),
                                        fields.size(), nullptr));
}

void Codec::respond(Stream& stream, std::span<const nghttp2_nv> fields, bool has_body) {
  const nghttp2_data_provider body{.source = {.ptr = &stream}, .read_callback = Callbacks::size_data};
  require_memory(nghttp2_submit_response(session(), stream.state.id, fields.data(), fields.size(),
                                         has_body ? &body : nullptr));
}

void Codec::resume(Stream& stream) {
  require_memory(nghttp2_session_resume_data(session(), stream.state.id));
}

void Codec::interleave(Stream& stream) {
  const nghttp2_extpri incremental{.urgency = NGHTTP2_EXTPRI_DEFAULT_URGENCY, .inc = 1};
  require_memory(nghttp2_session_change_extpri_stream_priority(session(), stream.state.id, &incremental, 1));
}

void Codec::reset(Stream& stream, nghttp2_error_code code) {
  require_memory(nghttp2_submit_rst_stream(session(), NGHTTP2_FLAG_NONE, stream.state.id, code));
}

void Codec::disown(Stream& stream) noexcept {
  nghttp2_session_set_stream_user_data(session(), stream.state.id, nullptr);
  if (heading_ == &stream) heading_ = nullptr;
}

void Codec::stop_request(std::int32_t id) {
  if (nghttp2_session_get_stream_remote_close(session(), id) != 0) return;
  require_memory(nghttp2_submit_rst_stream(session(), NGHTTP2_FLAG_NONE, id, NGHTTP2_NO_ERROR));
}

bool Codec::has_window(const Stream& stream) const noexcept {
  return nghttp2_session_get_stream_remote_window_size(session(), stream.state.id) > 0;
}

bool Codec::has_connection_window() const noexcept {
  return nghttp2_session_get_remote_window_size(session()) > 0;
}

void Codec::set_stream_limit(std::uint32_t limit) {
  const nghttp2_settings_entry setting{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, limit};
  require_memory(nghttp2_submit_settings(session(), NGHTTP2_FLAG_NONE, &setting, 1));
}

void Codec::acknowledge(Stream& stream, std::size_t size) {
  require_memory(nghttp2_session_consume_stream(session(), stream.state.id, size));
}

void Codec::set_window(Stream& stream, std::int32_t size) {
  require_memory(nghttp2_session_set_local_window_size(session(), NGHTTP2_FLAG_NONE, stream.state.id, size));
}

void Codec::warn_of_end() { require_memory(nghttp2_submit_shutdown_notice(session())); }

void Codec::go_away() {
  require_memory(nghttp2_submit_goaway(session(), NGHTTP2_FLAG_NONE,
                                       nghttp2_session_get_last_proc_stream_id(session()), NGHTTP2_NO_ERROR,
                                       nullptr, 0));
}

void Codec::terminate(nghttp2_error_code code) {
  require_memory(nghttp2_session_terminate_session(session(), code));
}

}  // namespace weft::detail::http2

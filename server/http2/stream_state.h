#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "runtime/ext/base.h"
#include "server/message/header_list.h"

namespace weft::detail::http2 {

/// Whether more of a request's body will come, and if not, why.
enum class Inflow : std::uint8_t { kOpen, kEnded, kCutShort, kGone, kNoMemory };

/// Bytes of a response, in up to two pieces.
struct Part {
  std::size_t size() const noexcept { return pieces[0].size() + pieces[1].size(); }

  std::array<std::string_view, 2> pieces;
};

/// How far a stream's frames have got. Only the connection's fiber touches it.
struct StreamState {
  enum class Stage : std::uint8_t {
    kHeading,   ///< Its head is arriving.
    kWaiting,   ///< Its handler has yet to be started.
    kRunning,   ///< Its fiber is serving it.
    kAnswered,  ///< Its fiber is done with it.
  };

  /// How far the client has got with its request.
  enum class Request : std::uint8_t {
    kAwaitingContinue,
    kSending,
    kEnded,
  };

  /// How far the server has got with its response.
  enum class Response : std::uint8_t {
    kNotStarted,
    kSending,
    kEnding,  ///< Nothing follows `unsent`.
    kEnded,   ///< The client has all of it.
  };

  bool has_started() const noexcept { return response != Response::kNotStarted; }

  std::int32_t id = 0;
  Stage stage = Stage::kHeading;
  /// nghttp2 has not yet closed the stream.
  bool is_open = true;
  /// The stream was reset or timed out, so the handler's further output is dropped.
  bool is_cut = false;
  /// Its handler is finishing after a reset, and no longer counts against `max_streams`.
  bool is_abandoned = false;
  /// The deadline for the rest of the head, or for the client to read more of the response.
  TimePoint due = kNever;

  /// When the server sends a 504 in the handler's place, unless the response has started.
  TimePoint times_out_at = kNever;

  // The request.
  Request request = Request::kSending;
  Inflow inflow = Inflow::kOpen;
  bool is_upload = false;
  bool is_head_request = false;
  bool has_wide_window = false;
  std::uint64_t bytes_received = 0;
  std::uint64_t bytes_read = 0;

  // The response.
  Response response = Response::kNotStarted;
  Part unsent;
  /// If not null, these end the stream, in place of its last DATA frame.
  const HeaderList* trailers = nullptr;
  /// When the server read its first frame.
  TimePoint opened{};
  /// When a whole response stops waiting for the end of its request.
  TimePoint ends_by = kNever;
  bool has_writer = false;
  /// The response has started, and may have no body.
  bool drops_parts = false;
  bool is_interleaved = false;
  std::uint8_t heads_unsent = 0;
  /// The status that the server sent in the handler's place, or zero.
  int own_status = 0;
  /// Bytes sent since `due` was last extended.
  std::uint64_t bytes_taken = 0;
};

}  // namespace weft::detail::http2

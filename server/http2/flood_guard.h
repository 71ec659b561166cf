#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <weft/http/server.h>

#include "runtime/ext/base.h"

namespace weft::detail::http2 {

/// Detects frame floods, without cutting off a client that is merely busy.
///
/// Every frame without body bytes costs one credit from a single allowance, so mixing frame types gains an
/// attacker nothing. Credit is refilled by time and by useful work. Work is measured in units that a client
/// cannot multiply by splitting frames: responses, a handler's writes, and body bytes. The guard parses frame
/// headers itself, because nghttp2 does not report the frames that it ignores.
///
/// Streams that are reset as soon as they open ("rapid reset") also draw on a second allowance, which bytes
/// do not refill. One that was open for a while has been cancelled, as by a timeout, and counts as a
/// response. nghttp2's own reset limit is not used: it counts every RST_STREAM against the clock alone, and
/// so would end the busy connection of a gateway whose users cancel a few requests.
class FloodGuard {
 public:
  FloodGuard(const http::ServerOptions& options, TimePoint time) noexcept;

  /// Charges for the next bytes of the connection.
  void charge(std::string_view input, TimePoint time) noexcept;
  /// For a stream that was reset, by either side, this long after it opened and before its response started.
  void note_early_reset(Duration age) noexcept;

  void credit_response() noexcept {
    credit_ += kForResponse;
    early_resets_left_ += kEarlyResetsForResponse;
  }
  /// For a whole DATA frame, `frame_size` long, that brought an open stream `body_size` bytes.
  void credit_received(std::size_t frame_size, std::size_t body_size) noexcept;
  /// For a DATA frame of `size` bytes. `ends_write` says that it has the last of what a handler wrote.
  void credit_sent(std::size_t size, bool ends_write) noexcept;

  /// `unsent` is the number of frames that wait for the client to read.
  bool is_flooded(std::size_t unsent) const noexcept;

 private:
  // Room for the WINDOW_UPDATEs, PINGs and priorities that real clients send along with each.
  static constexpr std::int64_t kForResponse = 6;
  static constexpr std::int64_t kForWrite = 4;
  static constexpr std::int64_t kEarlyResetsForResponse = 3;

  static constexpr std::size_t kPrefaceSize = 24;

  void count_frame() noexcept;

  const std::int64_t max_credit_;
  const std::size_t max_continuations_;
  std::int64_t credit_;
  std::int64_t early_resets_left_;
  TimePoint refilled_;
  std::size_t continuations_ = 0;
  std::size_t to_skip_ = kPrefaceSize;
  std::array<std::uint8_t, 9> header_{};
  std::uint8_t header_size_ = 0;
};

}  // namespace weft::detail::http2

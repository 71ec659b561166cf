#include "server/http2/flood_guard.h"

#include <nghttp2/nghttp2.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace weft::detail::http2 {
namespace {

constexpr std::int64_t kBurst = 1000;
constexpr std::int64_t kBurstPerStream = 4;
constexpr Duration kTimePerCredit = 5ms;
// A client that keeps each stream this long gets no more of them than one that asks for a quick route.
constexpr Duration kMinAgeOfCancelled = 10ms;

// A DATA frame with body bytes is free, even if it was in flight when its stream ended. One that is padded
// and smaller than this may have none.
constexpr std::size_t kMinFreePadded = 256;

// A client answers what it receives with WINDOW_UPDATEs, so sent bytes earn more than received ones.
constexpr std::size_t kReceivedPerCredit = 1024;
constexpr std::size_t kSentPerCredit = 64;

}  // namespace

FloodGuard::FloodGuard(const http::ServerOptions& options, TimePoint time) noexcept
    : max_credit_(kBurst + kBurstPerStream * static_cast<std::int64_t>(options.max_streams)),
      max_continuations_(16 + options.max_header_size / 1024),
      credit_(max_credit_),
      early_resets_left_(max_credit_),
      refilled_(time) {}

void FloodGuard::charge(std::string_view input, TimePoint time) noexcept {
  const std::int64_t earned = (time - refilled_) / kTimePerCredit;
  refilled_ += earned * kTimePerCredit;
  credit_ = std::min(credit_ + earned, max_credit_);
  early_resets_left_ = std::min(early_resets_left_ + earned, max_credit_);

  while (to_skip_ < input.size()) {
    input.remove_prefix(std::exchange(to_skip_, 0));
    const std::size_t size = std::min(header_.size() - header_size_, input.size());
    std::memcpy(&header_[header_size_], input.data(), size);
    input.remove_prefix(size);
    header_size_ += static_cast<std::uint8_t>(size);
    if (header_size_ == header_.size()) count_frame();
  }
  to_skip_ -= input.size();
}

// The header's layout is in RFC 9113, section 4.1.
void FloodGuard::count_frame() noexcept {
  header_size_ = 0;
  to_skip_ = std::size_t{header_[0]} << 16 | std::size_t{header_[1]} << 8 | header_[2];
  const std::uint8_t type = header_[3];
  const bool is_padded = (header_[4] & NGHTTP2_FLAG_PADDED) != 0;
  if (type != NGHTTP2_DATA || to_skip_ < (is_padded ? kMinFreePadded : 1)) --credit_;
  if (type == NGHTTP2_CONTINUATION) {
    ++continuations_;
  } else if (continuations_ <= max_continuations_) {
    continuations_ = 0;
  }
}

void FloodGuard::note_early_reset(Duration age) noexcept {
  if (age >= kMinAgeOfCancelled) {
    credit_ += kForResponse;
  } else {
    --early_resets_left_;
  }
}

// A small padded frame that carries body bytes earns back only its own cost. So an upload in small frames is
// free, but cannot pay for other frames.
void FloodGuard::credit_received(std::size_t frame_size, std::size_t body_size) noexcept {
  if (body_size > 0 && body_size < frame_size && frame_size < kMinFreePadded) ++credit_;
  credit_ += static_cast<std::int64_t>(body_size / kReceivedPerCredit);
}

// The client's window decides how many frames a write takes, so the frames themselves earn nothing.
void FloodGuard::credit_sent(std::size_t size, bool ends_write) noexcept {
  credit_ += static_cast<std::int64_t>(size / kSentPerCredit) + (ends_write ? kForWrite : 0);
}

bool FloodGuard::is_flooded(std::size_t unsent) const noexcept {
  return credit_ < 0 || early_resets_left_ < 0 || continuations_ > max_continuations_ ||
         std::cmp_greater(unsent, max_credit_);
}

}  // namespace weft::detail::http2

#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

namespace weft::detail {

/// Why the server refused a request or ended a connection.
enum class RefusalCause : std::uint8_t {
  kMalformed,
  kHeaderSize,
  kBodySize,
  kMessageSize,
  kSlowHeader,
  kSlowBody,
  kSlowReader,
  kSlowSubscriber,
  kQueueTime,
  kMemory,
  kConnectionLimit,
  kDescriptors,
  kStreamLimit,
  kFlood,
  kThreads,
  kPool,
};

/// In the same order, for metrics.
inline constexpr auto kRefusalCauseNames = std::to_array<const char*>(
    {"malformed", "header_size", "body_size", "message_size", "slow_header", "slow_body", "slow_reader",
     "slow_subscriber", "queue_time", "memory", "connection_limit", "descriptors", "stream_limit", "flood",
     "threads", "pool"});
static_assert(kRefusalCauseNames.size() == static_cast<std::size_t>(RefusalCause::kPool) + 1);

/// How often a server has refused, by cause. Thread-safe.
class RefusalCounts {
 public:
  void count(RefusalCause cause) noexcept {
    counts_[static_cast<std::size_t>(cause)].fetch_add(1, std::memory_order_relaxed);
  }
  std::uint64_t of(RefusalCause cause) const noexcept {
    return counts_[static_cast<std::size_t>(cause)].load(std::memory_order_relaxed);
  }

 private:
  std::array<std::atomic<std::uint64_t>, kRefusalCauseNames.size()> counts_{};
};

/// Why a request is not served. The message is the response's text.
struct Refusal {
  explicit operator bool() const noexcept { return status != 0; }

  int status = 0;
  std::string_view message;
  RefusalCause cause = RefusalCause::kMalformed;
  /// The head was cut short, but its method, its target and its first headers can be read.
  bool is_routable = false;
};

inline constexpr Refusal kTimedOut{504, "The request was not done by its deadline."};
inline constexpr Refusal kHandlerFailed{500, "The handler failed. The server's log says why."};
inline constexpr Refusal kBodyTooLarge{413, "The request body is larger than the server allows.",
                                       RefusalCause::kBodySize};
inline constexpr Refusal kBodyTooSlow{408, "The request's body arrives too slowly.", RefusalCause::kSlowBody};
inline constexpr Refusal kOutOfMemory{503, "The server has no memory for this request.",
                                      RefusalCause::kMemory};

}  // namespace weft::detail

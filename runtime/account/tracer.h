#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/account/cpu_account.h"
#include "runtime/base/clock.h"

namespace weft::detail {

struct TraceEvent {
  enum class Kind : std::uint8_t {
    kRun,    ///< `fiber` had the processor.
    kWake,   ///< `fiber` became runnable.
    kSteal,  ///< The processor took `fiber`, and maybe more, from `victim`.
    kPreemption,
    kHandoff,
    kPause,     ///< Pacing kept the processor idle.
    kHoldBack,  ///< Pacing kept the background waiting.
  };

  static constexpr std::int16_t kNoProcessor = -1;

  Kind kind = Kind::kRun;
  std::int16_t processor = kNoProcessor;
  std::int16_t victim = kNoProcessor;
  TimePoint begin{};
  TimePoint end{};
  std::uint64_t fiber = 0;
  const CpuAccount* account = nullptr;
  /// Where the id of its request lies in Trace::request_ids.
  std::uint32_t request_at = 0;
  std::uint32_t request_size = 0;
};

struct Trace {
  /// Empty if it served no request, or if there was no room left for ids.
  std::string_view request_of(const TraceEvent& event) const {
    return std::string_view{request_ids}.substr(event.request_at, event.request_size);
  }

  TimePoint begin;
  TimePoint end;
  int processors = 0;
  /// Each lies within the trace's time, and no two spans of one processor overlap.
  std::vector<TraceEvent> events;
  /// The number of events that came after the buffer was full. The trace then ends early.
  std::uint64_t dropped = 0;
  std::string request_ids;
};

/// Collects a scheduler's events while a trace is being recorded. At other times it costs one load.
class Tracer {
 public:
  bool is_on() const noexcept { return is_on_.load(std::memory_order_relaxed); }

  /// Runtime code, for any thread.
  void add(const TraceEvent& event, std::string_view request_id = {}) noexcept;

  /// Collects events into the trace's buffers, until stop(). False if another trace is being recorded.
  bool try_start(Trace& trace) noexcept;
  void stop(Trace& trace) noexcept;

 private:
  static constexpr std::uint64_t kClosed = std::uint64_t{1} << 62;

  std::atomic<bool> is_on_{false};
  std::atomic<bool> is_taken_{false};
  TraceEvent* events_ = nullptr;
  std::size_t capacity_ = 0;
  std::span<char> request_ids_;
  std::atomic<std::size_t> request_ids_size_{0};
  // A writer that claims an index below kClosed may use the buffer until it increments `done_`.
  alignas(64) std::atomic<std::uint64_t> claimed_{kClosed};
  std::atomic<std::uint64_t> done_{0};
};

}  // namespace weft::detail

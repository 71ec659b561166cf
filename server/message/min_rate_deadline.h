#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <weft/http/server.h>

#include "runtime/ext/base.h"
#include "runtime/ext/timing.h"

namespace weft::detail {

/// Enforces a minimum transfer rate on one request body. Time spent waiting counts against `body_timeout`,
/// and each byte earns time back at the minimum rate. So a client cannot hold a request open by sending a
/// byte now and then.
class MinRateDeadline {
 public:
  explicit MinRateDeadline(const http::ServerOptions& options) noexcept : options_(options) {}

  void restart() noexcept { owed_ = {}; }

  /// Returns the wait's deadline.
  TimePoint begin_wait() noexcept {
    began_ = now();
    paused_before_ = time_paused_for_memory();
    return later(began_, options_.body_timeout - owed_);
  }

  /// A pause for memory is not the client's fault.
  void end_wait(std::size_t bytes) noexcept {
    if (options_.min_body_rate == 0) return;
    const Duration waited = now() - began_ - (time_paused_for_memory() - paused_before_);
    const Duration earned{std::min<std::uint64_t>(bytes, 1 << 30) * 1'000'000'000 / options_.min_body_rate};
    owed_ = std::clamp(owed_ + waited - earned, Duration::zero(), options_.body_timeout);
  }

 private:
  const http::ServerOptions& options_;
  Duration owed_{};
  TimePoint began_{};
  Duration paused_before_{};
};

}  // namespace weft::detail

#pragma once

#include <array>
#include <atomic>
#include <string>
#include <utility>

#include <weft/grpc.h>
#include <weft/metrics.h>

namespace weft::detail {

/// One method's series of weft_grpc_calls_total. That of an error appears with its first call.
class CallCounters {
 public:
  explicit CallCounters(std::string route) : route_(std::move(route)) { series(grpc::Code::kOk); }

  void add(grpc::Code code) noexcept;

 private:
  static constexpr std::size_t kCodes = static_cast<std::size_t>(grpc::Code::kUnauthenticated) + 1;

  metrics::Counter& series(grpc::Code code);

  const std::string route_;
  std::array<std::atomic<metrics::Counter*>, kCodes> series_{};
};

}  // namespace weft::detail

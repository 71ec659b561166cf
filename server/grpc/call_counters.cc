#include "server/grpc/call_counters.h"

#include <new>

namespace weft::detail {

void CallCounters::add(grpc::Code code) noexcept try { series(code).add(); } catch (const std::bad_alloc&) {
  return;  // weft_http_requests_total still has the call.
}

metrics::Counter& CallCounters::series(grpc::Code code) {
  static constexpr std::array<const char*, kCodes> kNames{
      "OK",        "CANCELLED",      "UNKNOWN",           "INVALID_ARGUMENT",   "DEADLINE_EXCEEDED",
      "NOT_FOUND", "ALREADY_EXISTS", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION",
      "ABORTED",   "OUT_OF_RANGE",   "UNIMPLEMENTED",     "INTERNAL",           "UNAVAILABLE",
      "DATA_LOSS", "UNAUTHENTICATED"};
  // Never destroyed, since a server may outlive main().
  static auto& family =
      *new metrics::Family<metrics::Counter>{"weft_grpc_calls_total", "Finished gRPC calls, by status."};

  const auto index = static_cast<std::size_t>(code);
  if (series_[index].load() == nullptr)
    series_[index] = &family.with({{"route", route_}, {"code", kNames[index]}});
  return *series_[index].load();
}

}  // namespace weft::detail

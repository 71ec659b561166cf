#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include <weft/detail/list.h>

#include "runtime/ext/request_context.h"
#include "server/message/exchange.h"

namespace weft::detail {

/// What a hibernating stream needs only while one of its callbacks runs. The Pipeline keeps a pool of them.
struct CallbackContext : ListNode<CallbackContext> {
  explicit CallbackContext(ContextHandle its_home) noexcept : home(std::move(its_home)) {}

  /// The parent of `request`, and the context of the callback's fiber.
  const ContextHandle home;
  RequestContext request;
  TimePoint began{};
  /// Whether `request` is this callback's.
  bool is_cancellable = false;
};

/// What the callbacks of a hibernating stream inherit from the request that opened it. For most streams it
/// needs no allocation.
class StreamOrigin {
 public:
  /// On the handler's fiber. It lifts the server's timeout from the request. Throws std::bad_alloc.
  explicit StreamOrigin(Exchange& exchange);

  const Route& route() const noexcept { return route_; }
  TimePoint deadline() const noexcept { return details_ ? details_->deadline : kNever; }
  /// A context with the handler's ContextValues, or null if it had none of its own.
  const ContextHandle* values() const noexcept {
    return details_ && details_->values ? &details_->values : nullptr;
  }

  /// Begins a request with the same route, id and tenant. The caller must finish it.
  void begin(RequestContext& request, Workload& workload, TimePoint deadline) const noexcept;

 private:
  struct Details {
    TimePoint deadline;
    std::string given_id;
    RequestContext::NamedTenant tenant;
    ContextHandle values;
  };

  const Route& route_;
  const std::uint64_t id_number_;
  std::unique_ptr<const Details> details_;
};

}  // namespace weft::detail

#include "server/pipeline/callback_context.h"

#include <new>
#include <utility>

namespace weft::detail {

StreamOrigin::StreamOrigin(Exchange& exchange)
    : route_(*exchange.route), id_number_(exchange.context.id().number()) {
  exchange.lift_server_timeout();
  const ContextHandle& streams = exchange.environment.stream_context;
  Details details{exchange.context.deadline(), std::string{exchange.context.id().given()},
                  exchange.context.tenant(),
                  streams.has_callers_values() ? ContextHandle{} : streams.make_child_with_callers_values()};
  if (details.deadline != kNever || !details.given_id.empty() || !details.tenant.name.empty() ||
      details.values)
    details_ = std::make_unique<Details>(std::move(details));
}

void StreamOrigin::begin(RequestContext& request, Workload& workload, TimePoint deadline) const noexcept {
  RequestId::Digits digits;
  request.begin({.account = *route_.account,
                 .deadline = deadline,
                 .given_id = details_ && !details_->given_id.empty() ? details_->given_id
                                                                     : RequestId::format(id_number_, digits),
                 .client = nullptr,
                 .keep_thread = route_.keep_thread(),
                 .workload = workload,
                 .queued_since = recent_time()});
  if (!details_ || details_->tenant.name.empty()) return;
  try {
    request.set_tenant(details_->tenant.name, {details_->tenant.weight, TenantWeight::kIfNew});
  } catch (const std::bad_alloc&) {
    // This one callback is charged to its route alone.
  }
}

}  // namespace weft::detail

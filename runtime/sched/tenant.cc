#include <weft/tenant.h>

#include "runtime/sched/admission.h"
#include "runtime/sched/request_scope.h"
#include "runtime/sched/wait.h"

namespace weft {

Tenant::Tenant(std::string_view name, const TenantOptions& options) {
  const bool is_valid = options.weight >= 0.001 && options.weight <= 1e6;  // False for a NaN too.
  if (!is_valid) throw std::invalid_argument("a Tenant's weight must be from 0.001 to 1000000");
  detail::Waiter& self = detail::Waiter::current();
  detail::RequestUsage* usage = self.fiber() ? detail::Worker::current()->usage() : nullptr;
  if (!usage || name.empty()) return;

  if (!usage->route->names_tenant_late.load(std::memory_order_relaxed))
    usage->route->names_tenant_late = true;
  outer_group_ = &usage->group();
  outer_ = detail::enter_tenant(*usage, name, {options.weight, detail::TenantWeight::kAlways});
  usage_ = usage;
  // A request that has been admitted is never refused later.
  if (usage->flags.was_queued || !detail::needs_admission(*usage)) return;

  const detail::Admission admission = detail::wait_for_admission(*usage);
  if (admission == detail::Admission::kAdmitted) return;
  leave();
  if (admission == detail::Admission::kInterrupted) detail::throw_interruption(self);
  throw Overloaded{"The server has more requests from this tenant than it can serve."};
}

Tenant::~Tenant() { leave(); }

void Tenant::leave() noexcept {
  if (!usage_) return;
  const detail::RequestScope& request = *detail::Waiter::current().scope->request();
  detail::leave_tenant(*usage_, outer_, *outer_group_, request.is_shared());
}

}  // namespace weft

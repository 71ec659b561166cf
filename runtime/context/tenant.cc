#include <weft/tenant.h>

#include "runtime/context/admission.h"
#include "runtime/context/request_scope.h"
#include "runtime/context/wait.h"

namespace weft {
namespace detail {
namespace {

// What the request has done so far was one job of the group that it leaves. The rest is one of the tenant's.
void readmit_as_tenant(Fiber& self, Job& job, std::string_view name, TenantWeight weight) {
  {
    const RuntimeSection section;
    Worker& worker = *Worker::current();
    worker.ledger().charge_job();
    worker.end_turn();
    settle_job(job, false);
  }
  enter_tenant(job, *job.workload, name, weight);
  job.begin_again();
  const Admission admission = admit_job(job, now());
  if (admission == Admission::kInterrupted) throw_interruption(self);
  if (admission == Admission::kRefused)
    throw Overloaded{"The server has more requests from this tenant than it can serve."};
}

}  // namespace
}  // namespace detail

Tenant::Tenant(std::string_view name, const TenantOptions& options) {
  const double given = options.weight.value_or(1);
  const bool is_valid = given >= 0.001 && given <= 1e6;  // False for a NaN too.
  if (!is_valid) throw std::invalid_argument("a Tenant's weight must be from 0.001 to 1000000");
  detail::Fiber* const self = detail::Waiter::current().fiber();
  detail::RequestScope* const request = self && self->job ? self->scope->request() : nullptr;
  if (!request || name.empty()) return;

  detail::Job& job = *self->job;
  const detail::TenantWeight weight{
      given, options.weight ? detail::TenantWeight::kAlways : detail::TenantWeight::kIfNew};
  if (request->is_served_by(*self) && !std::exchange(job.flags.has_named_tenant, true) &&
      !job.flags.is_noted) {
    detail::readmit_as_tenant(*self, job, name, weight);
    return;
  }
  group_ = &self->scheduler().tenants().acquire(name, weight, *job.workload);
  job_ = &job;
  const detail::RuntimeSection section;
  outer_ = &detail::charge_to(job, *group_);
}

Tenant::~Tenant() {
  if (!job_) return;
  const detail::RuntimeSection section;
  detail::Worker::current()->ledger().charge_job();
  // Another fiber may have named a tenant since.
  detail::SchedulingGroup* own = group_;
  job_->current_group.compare_exchange_strong(own, outer_);
  detail::TenantSlot::release(*group_);
}

}  // namespace weft

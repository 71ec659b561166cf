#include "runtime/ext/request_context.h"

#include "runtime/sched/section.h"

namespace weft::detail {

[[gnu::flatten]] void RequestContext::begin(const Request& request) noexcept {
  Waiter& self = Waiter::current();
  outer_ = self.scope;
  client_ = request.client;
  const RuntimeSection section;
  scope_->begin(self, request.account, request.deadline, request.given_id, request.on_hang_up);
  scope_->keep_thread = request.keep_thread;
  scope_->crash_listener = request.crash_listener;
  RequestUsage& usage = scope_->usage();
  usage.arrived = request.queued_since;
  usage.max_wait = request.max_wait;
  begin_usage(usage, request.load);
  if (client_) client_->record().set_hang_up_scope(scope_.get());
}

// Queueing before the tenant is known would refuse a quiet tenant for the sake of a noisy one. But if the
// handlers name no tenant for some requests, and those pile up, there is no other place to stop them.
Admission RequestContext::wait_to_start() noexcept {
  RequestUsage& usage = scope_->usage();
  const SchedulingGroup& group = usage.group();
  const int piled_up = group.started() + group.overruns() + group.blocked;
  if (usage.route->names_tenant_late && piled_up < 2 * FairQueue::kFewStarted) return Admission::kAdmitted;
  return wait_for_admission(usage);
}

void RequestContext::cancel_helpers() noexcept {
  end_task(Waiter::current());  // First, because the destructors of FiberLocals may still wait.
  scope_->end(Cause::kRequestDone);
}

[[gnu::flatten]] void RequestContext::finish() noexcept {
  Fiber& self = *Worker::current()->fiber();
  end_program_code(self);
  scope_->finish(self, [this] {
    if (client_) client_->record().set_hang_up_scope(nullptr);
    Worker::current()->end_request();
    RequestUsage& usage = scope_->usage();
    if (!usage.flags.is_timed.load(std::memory_order_relaxed)) return;
    usage.note_finished();
    if (TenantSlot* tenant = usage.tenant.exchange(nullptr)) tenant->release();
  });
  self.scope = outer_;
}

}  // namespace weft::detail

#include "runtime/ext/request_context.h"

#include <new>

#include "runtime/base/section.h"

namespace weft::detail {

[[gnu::flatten]] void RequestContext::begin(const Request& request) noexcept {
  Fiber& self = *Worker::current()->fiber();
  outer_ = self.scope;
  outer_job_ = self.job;
  client_ = request.client;
  const RuntimeSection section;
  scope_->begin(self, request.account, request.deadline, request.given_id, request.on_hang_up);
  scope_->keep_thread = request.keep_thread;
  scope_->crash_listener = request.crash_listener;
  scope_->job().begin(request.workload, request.queued_since);
  Worker::current()->ledger().begin_job(scope_->job());
  if (client_) client_->record().set_hang_up_scope(scope_.get());
}

void RequestContext::become_stream() noexcept {
  Job& job = scope_->job();
  try {
    if (scope_->is_served_by(Waiter::current()))
      continue_as_stream(job, find_stream_workload(scope_->name()));
  } catch (const std::bad_alloc&) {
    // It stays in its group.
  }
  job.flags.is_noted = true;
}

void RequestContext::cancel_helpers() noexcept {
  end_task(Waiter::current());  // First, because the destructors of FiberLocals may still wait.
  scope_->end(Cause::kRequestDone);
}

[[gnu::flatten]] void RequestContext::finish_but_keep_memory() noexcept {
  Fiber& self = *Worker::current()->fiber();
  end_program_code(self);
  scope_->finish(self, [this] {
    if (client_) client_->record().set_hang_up_scope(nullptr);
    finish_job(scope_->job(), outer_job_, [this] {
      return scope_->has_hung_up() || (scope_->deadline() != kNever && now() >= scope_->deadline());
    });
  });
  self.scope = outer_;
}

}  // namespace weft::detail

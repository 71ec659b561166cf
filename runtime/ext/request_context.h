#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "runtime/context/admission.h"
#include "runtime/context/request_scope.h"
#include "runtime/context/thread_ties.h"
#include "runtime/ext/context.h"
#include "runtime/ext/job.h"
#include "runtime/ext/socket.h"

namespace weft::detail {

/// The context of one request at a time, with its id and the CPU account that pays for it. A request that
/// starts no helper leaves it reusable, so the next one allocates nothing.
///
/// *Helpers* are the fibers that a handler starts in its context, with `go` or `async`.
class RequestContext {
 public:
  struct Request {
    CpuAccount& account;
    TimePoint deadline;
    /// The client's name for the request, or empty.
    std::string_view given_id;
    /// If not null, a hang-up of this socket's peer calls hang_up().
    Socket* client;
    OnHangUp on_hang_up = OnHangUp::kIgnore;
    KeepThread keep_thread = KeepThread::kIfNeeded;
    CrashListener* crash_listener = nullptr;
    /// From find_workload().
    Workload& workload;
    /// Since when it has waited for the server.
    TimePoint queued_since;
  };

  struct NamedTenant {
    /// Empty if there is none.
    std::string name;
    double weight = 1;
  };

  /// Call it before each begin(), always with the same parent. Throws std::bad_alloc.
  void prepare(const ContextHandle& parent) {
    if (!scope_ || !scope_->is_reusable()) scope_ = RequestScope::make(*parent.scope_);
  }
  /// Makes it the calling fiber's context, until finish().
  void begin(const Request& request) noexcept;
  /// Puts the request in a trace. Call it before the handler. Throws std::bad_alloc.
  void set_trace(const SpanContext& span, std::string_view state) { scope_->set_trace(span, state); }
  /// Charges the request to a tenant, until finish(). Throws std::bad_alloc.
  void set_tenant(std::string_view name, TenantWeight weight = {}) {
    enter_tenant(scope_->job(), *scope_->job().workload, name, weight);
  }
  /// The tenant that it is charged to now. Throws std::bad_alloc.
  NamedTenant tenant() const {
    const TenantSlot* slot = scope_->job().tenant();
    return slot ? NamedTenant{slot->name(), slot->weight} : NamedTenant{};
  }
  /// Refuses the request, or waits until it may start.
  Admission admit() noexcept { return admit_job(scope_->job(), scope_->job().arrived); }
  /// The program's code runs from now until finish(). The caller may be on another thread afterwards.
  static void enter_program() noexcept { begin_program_code(*Worker::current()->fiber()); }
  /// Call it last before a handler. If the route's handlers block their threads, this one leaves its
  /// processor to others at once.
  void expect_blocking_if_usual() noexcept {
    if (Workload& workload = *scope_->job().workload;
        workload.blocking_score.load(std::memory_order_relaxed) >= Workload::kBlocksUsually) [[unlikely]] {
      Worker::current()->hand_off_in_advance(workload);
    }
  }
  /// Why admit(), a weft::Tenant or a lack of memory has refused it.
  Job::Refusal refusal() const noexcept { return scope_->job().flags.refusal; }
  /// For a request that stays open for long, whose total cost says nothing about the next. It goes on in the
  /// group of its route's streams, unless a helper calls this.
  void become_stream() noexcept;
  /// Cancels the helpers, destroys the fiber's FiberLocals, and gives the fiber its earlier context back.
  void finish() noexcept {
    finish_but_keep_memory();
    release_memory();
  }
  /// For a request that has yet to send its response. Its memory counts until release_memory().
  void finish_but_keep_memory() noexcept;
  /// Any fiber may call it.
  void release_memory() noexcept {
    if (scope_->job().memory.published() == 0 && !is_shared()) return;
    const RuntimeSection section;
    detail::release_memory(*scope_->scheduler(), scope_->job());
  }
  /// Does the first two of those now. The request's id stays in the fiber's log lines.
  void cancel_helpers() noexcept;

  // Any thread may call the rest, from begin() until the next prepare().

  /// Whether anything but the handler's own fiber may refer to it. If not, nothing runs beside the handler.
  bool is_shared() const noexcept { return scope_->is_shared(); }
  bool has_ended() const noexcept { return scope_->has_ended(); }
  /// Does nothing if it has ended. A deadline that has passed unnoticed ends it first.
  void cancel(Cause cause) noexcept {
    if (!has_ended()) scope_->cancel(cause);
  }
  /// The client has left. If that cancels the context, now or later, the cause is Cause::kClientGone.
  void hang_up() noexcept {
    if (!has_ended()) scope_->hang_up();
  }
  bool has_hung_up() const noexcept { return scope_->has_hung_up(); }
  OnHangUp on_hang_up() const noexcept { return scope_->on_hang_up(); }
  /// It also applies to a hang-up that has come already.
  void set_on_hang_up(OnHangUp action) noexcept { scope_->set_on_hang_up(action); }
  std::optional<Cause> cause() const noexcept {
    return has_ended() ? std::optional{scope_->cause()} : std::nullopt;
  }
  TimePoint deadline() const noexcept { return scope_->deadline(); }
  /// Removes the deadline that begin() gave, unless it has passed.
  void lift_deadline() noexcept {
    if (!has_ended()) scope_->lift_deadline();
  }
  const RequestId& id() const noexcept { return scope_->id(); }
  /// Zero if the request is in no trace.
  TraceId trace_id() const noexcept {
    return scope_->trace().span ? scope_->trace().span.trace_id : TraceId{};
  }
  /// The CPU time of its helpers. Runs that are too short to be timed are missing.
  Duration helpers_cpu_time() const noexcept {
    return scope_->job().helpers_cpu.load(std::memory_order_relaxed);
  }

  Holding& memory() const noexcept { return scope_->job().memory; }

  /// Whether any helper is still alive. It may be called at any time.
  bool has_helpers() const noexcept { return scope_ && scope_->has_children(); }
  /// Waits for the helpers to end, whatever the caller's context. False at the deadline.
  bool join_helpers(TimePoint deadline) noexcept { return scope_->join_children(deadline); }

 private:
  Owned<RequestScope> scope_;
  Scope* outer_ = nullptr;
  Job* outer_job_ = nullptr;
  Socket* client_ = nullptr;
};

}  // namespace weft::detail

// How the server has the scheduler time a request's phases.
#pragma once

#include <algorithm>
#include <atomic>
#include <optional>
#include <string_view>
#include <utility>

#include "runtime/account/request_timing.h"
#include "runtime/base/section.h"
#include "runtime/sched/worker.h"

namespace weft::detail {

/// Begins `timing`, which follows the calling fiber until stop_following(). The request could have started at
/// `queued_since`.
inline void follow_caller(RequestTiming& timing, TimePoint arrived, TimePoint queued_since) noexcept {
  const Worker& worker = *Worker::current();
  timing.begin(arrived, std::max(queued_since, worker.recent_time()));
  worker.fiber()->set_timing(&timing);
}

/// About when the calling fiber last began to run. It is much cheaper than now().
inline TimePoint recent_time() noexcept { return Worker::current()->recent_time(); }

/// Charges the calling fiber's CPU time to `account`, until it next waits or hibernates.
inline void charge_run_to(CpuAccount& account) noexcept {
  const RuntimeSection section;
  Worker::current()->ledger().work_for(account);
}

/// Call it after the request's context has finished, and before anyone reads the final phases.
inline void stop_following() noexcept {
  Worker::current()->fiber()->set_timing(nullptr);
  std::atomic_signal_fence(std::memory_order_seq_cst);  // Against the preemption signal's handler.
}

/// The phases so far. For any thread, but exact only on the request's own fiber.
inline Phases phases_so_far(const RequestTiming& timing) noexcept {
  const RuntimeSection section;
  if (Worker* worker = Worker::current()) worker->ledger().charge_job();
  return timing.read(now());
}

/// For how long, in all, the calling fiber's request has been paused. Zero on a helper.
inline Duration time_paused_for_memory() noexcept {
  const Worker* worker = Worker::current();
  const RequestTiming* timing = worker ? worker->fiber()->timing() : nullptr;
  return timing ? timing->total_of(Phase::kMemory) : Duration{};
}

/// While it lives, all the waits of the calling fiber count as one phase. It does nothing on a helper fiber.
class WaitingFor {
 public:
  /// `subject` names the waits in reports, and must outlive this.
  explicit WaitingFor(Phase phase, std::string_view subject = {}) noexcept {
    if (const Worker* worker = Worker::current()) timing_ = worker->fiber()->timing();
    if (!timing_) return;
    outer_ = timing_->count_waits_as(phase);
    outer_subject_ = std::exchange(timing_->subject, subject);
  }
  WaitingFor(const WaitingFor&) = delete;
  WaitingFor& operator=(const WaitingFor&) = delete;
  ~WaitingFor() {
    if (!timing_) return;
    timing_->count_waits_as(outer_);
    timing_->subject = outer_subject_;
  }

 private:
  RequestTiming* timing_ = nullptr;
  std::optional<Phase> outer_;
  std::string_view outer_subject_;
};

}  // namespace weft::detail

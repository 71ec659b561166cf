// How the server tells the scheduler what kind of work a client has caused.
#pragma once

#include <optional>
#include <string_view>

#include "runtime/base/section.h"
#include "runtime/context/admission.h"

namespace weft::detail {

/// The calling fiber's runtime's record of one kind of job on a route. It lasts as long as any context of
/// that runtime. With no `max_wait`, its jobs are never refused. Throws std::bad_alloc.
inline Workload& find_workload(std::string_view route, std::string_view kind,
                               std::optional<Duration> max_wait) {
  return Worker::current()->scheduler().tenants().workload(route, kind, max_wait);
}

/// What the route's open streams do, which is never refused.
inline Workload& find_stream_workload(std::string_view route) {
  return find_workload(route, "stream", std::nullopt);
}

/// Makes the rest of a block a job, for work that has no request and starts no helper.
class BlockJob {
 public:
  explicit BlockJob(Workload& workload) noexcept {
    const RuntimeSection section;
    Worker& worker = *Worker::current();
    outer_ = worker.fiber()->job;
    job_.begin(workload, worker.recent_time());
    worker.ledger().begin_job(job_);
  }
  BlockJob(const BlockJob&) = delete;
  BlockJob& operator=(const BlockJob&) = delete;

  ~BlockJob() {
    const RuntimeSection section;
    finish_job(job_, outer_, [this] { return is_abandoned_; });
    if (job_.memory.published() > 0) release_memory(Worker::current()->scheduler(), job_);
  }

  /// Waits until it may start. False if it is refused, or the caller's context has ended.
  bool admit() noexcept {
    return !needs_admission(job_) || wait_for_admission(job_, job_.arrived) == Admission::kAdmitted;
  }
  /// Its client has left while it waited, so the work is not done.
  void abandon() noexcept {
    is_abandoned_ = true;
    job_.flags.is_noted = true;
  }

 private:
  Job job_;
  Job* outer_ = nullptr;
  bool is_abandoned_ = false;
};

}  // namespace weft::detail

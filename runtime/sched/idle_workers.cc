#include "runtime/sched/idle_workers.h"

namespace weft::detail {

namespace {

// Longer than a new thread takes to start.
constexpr Duration kWorkerOverdue = 500us;

}  // namespace

bool IdleWorkers::try_reserve_wake_up() noexcept {
  int nobody = 0;
  return searching_.compare_exchange_strong(nobody, 1);
}

bool IdleWorkers::try_start_searching(WorkerRecord& worker, int procs) noexcept {
  const int busy = procs - idle_processors();
  if (procs == 1 || 2 * searching() >= busy) return false;
  ++searching_;
  worker.is_searching = true;
  return true;
}

void IdleWorkers::stop_searching(WorkerRecord& worker) noexcept {
  if (std::exchange(worker.is_searching, false)) --searching_;
}

void IdleWorkers::add_processor(Processor& processor) noexcept {
  idle_.push_front(processor);
  ++idle_count_;
}

Processor* IdleWorkers::take_processor() noexcept {
  Processor* processor = idle_.pop_front();
  if (processor) --idle_count_;
  return processor;
}

bool IdleWorkers::post_wake_up() noexcept {
  wake_pending_ = true;
  if (WorkerRecord* worker = spare_[has_spare(wanted_kind_) ? wanted_kind_ : !wanted_kind_].back()) {
    wake_spare(*worker);
    return true;
  }
  if (polling_) {
    lock_.interrupt(poller_);
    return true;
  }
  wake_since_ = now();
  if (threads_ >= max_threads_) {
    ++thread_waits_;
  } else {
    thread_requests_ = 2;  // One extra, so that the next hand-off finds a spare worker.
    lock_.set(housekeeper_);
  }
  return false;
}

bool IdleWorkers::take_wake_up(WorkerRecord& worker, bool work_seen) noexcept {
  if (!wake_pending_ && !work_seen) return false;
  if (!std::exchange(wake_pending_, false)) ++searching_;
  worker.is_searching = true;
  wake_since_ = {};
  return true;
}

bool IdleWorkers::is_wake_up_overdue(TimePoint now) const noexcept {
  return wake_pending_ && wake_since_ != TimePoint{} && now - wake_since_ > kWorkerOverdue;
}

void IdleWorkers::stop_polling(WorkerRecord& worker) noexcept {
  polling_ = false;
  if (worker.processor && std::exchange(wake_pending_, false)) worker.is_searching = true;
}

void IdleWorkers::add_spare(WorkerRecord& worker) noexcept {
  worker.state = WorkerState::kSpare;
  spare_[worker.marks.has_used_locals].push(worker);
}

WorkerRecord* IdleWorkers::take_spare(bool has_used_locals) noexcept {
  WorkerRecord* worker = spare_[wanted_kind_ = has_used_locals].back();
  if (worker) remove_spare(*worker);
  return worker;
}

void IdleWorkers::request_thread() noexcept {
  const TimePoint time = now();
  if (thread_requests_ > 0 || time - requested_at_ < kWorkerOverdue) return;
  requested_at_ = time;
  thread_requests_ = 1;
  lock_.set(housekeeper_);
}

void IdleWorkers::remove_spare(WorkerRecord& worker) noexcept {
  spare_[worker.marks.has_used_locals].remove(worker);
  worker.state = WorkerState::kActive;
}

void IdleWorkers::wake_spare(WorkerRecord& worker) noexcept {
  remove_spare(worker);
  lock_.set(worker.unparked);
}

bool IdleWorkers::try_retire(WorkerRecord& worker, int threads_needed) noexcept {
  if (worker.state != WorkerState::kSpare || threads_ <= threads_needed) return false;
  remove_spare(worker);
  --threads_;
  return true;
}

void IdleWorkers::stop() noexcept {
  for (const WorkerList& list : spare_) {
    while (WorkerRecord* worker = list.front()) wake_spare(*worker);
  }
  lock_.interrupt(poller_);
  lock_.set(housekeeper_);
}

bool IdleWorkers::take_thread_request() noexcept {
  if (threads_ >= max_threads_) thread_requests_ = 0;
  if (thread_requests_ == 0) return false;
  --thread_requests_;
  ++threads_;
  return true;
}

void IdleWorkers::thread_failed() noexcept {
  --threads_;
  ++thread_waits_;
  thread_requests_ = wake_pending_ ? 1 : 0;
}

}  // namespace weft::detail

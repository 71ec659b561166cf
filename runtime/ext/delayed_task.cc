#include "runtime/ext/delayed_task.h"

#include <utility>

#include "runtime/base/section.h"
#include "runtime/sched/worker.h"

namespace weft::detail {

class DelayedTask::Runner final : public Fiber {
 public:
  explicit Runner(DelayedTask& task) noexcept : Fiber(std::source_location::current()), task_(task) {}

 private:
  Then run() noexcept override {
    task_.work_();
    leave_home();
    task_.done_.set_and_notify(task_.is_done_);
    return Then::kExit;
  }

  DelayedTask& task_;
};

DelayedTask::DelayedTask(std::function<void()> work) noexcept : work_(std::move(work)) {}

DelayedTask::~DelayedTask() { cancel(); }

[[gnu::noinline]] void DelayedTask::schedule(const ContextHandle& home, TimePoint time) {
  cancel();
  if (!runner_) runner_ = std::make_unique<Runner>(*this);
  home_ = home.scope_.get();
  const RuntimeSection section;
  Worker::current()->start_timer(*this, time, Worker::Urgency::kLazy);
}

TimePoint DelayedTask::fire(TimePoint /*now*/) noexcept {
  runner_.release()->start_without_parent(*home_);
  return kNever;
}

[[gnu::noinline]] void DelayedTask::cancel_scheduled() noexcept {
  disarm();
  home_ = nullptr;
  if (runner_) return;
  done_.wait_until([this] { return is_done_.load(); }, WaitKind::kJoin, Interruptible::kNo);
  is_done_ = false;
}

}  // namespace weft::detail

#include "runtime/sync/blocking_pool.h"

#include <pthread.h>

#include <exception>
#include <memory>
#include <optional>
#include <system_error>

#include <weft/blocking.h>
#include <weft/tenant.h>

#include "runtime/account/thread_probe.h"
#include "runtime/context/queued_wait.h"
#include "runtime/context/root_scope.h"
#include "runtime/context/signals.h"

namespace weft::detail {
namespace {

constexpr Duration kIdleLifetime = 10s;

/// Adds one to a gauge for the rest of the block.
class Counted {
 public:
  explicit Counted(std::atomic<int>& gauge) noexcept : gauge_(gauge) { ++gauge_; }
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted() { --gauge_; }

 private:
  std::atomic<int>& gauge_;
};

/// Charges a job for what the calling thread uses in the rest of the block.
class ChargedCall {
 public:
  ChargedCall(Scheduler& scheduler, Job& job) noexcept : scheduler_(scheduler), job_(job) {
    scheduler.call_clocks().start(call_);
    heap_.attach(scheduler.memory());
  }
  ChargedCall(const ChargedCall&) = delete;
  ChargedCall& operator=(const ChargedCall&) = delete;

  // A call that never slept was off the CPU only because it had to share that, which is no reason to start
  // more.
  ~ChargedCall() {
    heap_.end_run(&job_.memory);
    heap_.detach();
    const bool has_slept = times_slept() != slept_before_;
    const Duration cpu = scheduler_.call_clocks().stop(call_);
    job_.charge(cpu, {}, false);
    job_.note_active_elsewhere(has_slept ? cpu : now() - began_);
    if (CpuAccount* account = job_.account) account->charge(0, cpu);
    if (job_.flags.was_queued) scheduler_.pacer().add_background(cpu);
  }

 private:
  Scheduler& scheduler_;
  Job& job_;
  CallClocks::Call call_;
  ThreadHeap heap_;
  const TimePoint began_ = now();
  const long slept_before_ = times_slept();
};

}  // namespace

struct BlockingPool::Call : ListNode<Call> {
  void run() noexcept {
    Waiter& self = Waiter::current();
    RootScope::ForeignSpawnGuard::exempt_this_thread(*scope.scheduler());
    scope.add_member(self);
    self.scope = &scope;
    try {
      const auto charged = job ? std::make_optional<ChargedCall>(*scope.scheduler(), *job) : std::nullopt;
      fn();
    } catch (...) {
      failure = std::current_exception();
    }
    end_task(self);
    self.scope = nullptr;
    scope.remove_member(self);
    scope.release();
  }

  FunctionRef fn;
  Scope& scope;
  Job* job;
  std::exception_ptr failure;
  bool done = false;
  WaitQueue caller;
};

void BlockingPool::run(FunctionRef fn, std::source_location where) {
  Fiber& self = *Waiter::current().fiber();
  const auto call_of_job = self.job && self.job->is_managed()
                               ? std::make_optional<Counted>(self.job->group().calls)
                               : std::nullopt;
  const Permits::Permit room = [&] {
    const Counted queued{queued_};
    // Only a request can be refused, since only then is there somebody to tell.
    return room_.acquire(self.job ? self.job->workload->max_wait.value_or(Duration::max()) : Duration::max(),
                         where);
  }();
  if (!room) throw Overloaded{"Every thread for blocking calls stayed in use for too long."};
  const Counted busy{busy_};

  Call call{.fn = fn, .scope = *self.scope, .job = self.job};
  submit(call);
  Wait wait{self, WaitKind::kBlockingCall, where, Interruptible::kNo};
  wait_in(call.caller, wait, [&] { return call.done; });
  if (call.failure) std::rethrow_exception(call.failure);
}

void BlockingPool::submit(Call& call) {
  const std::scoped_lock guard{mutex_};
  MemoryPressure& memory = call.scope.scheduler()->memory();
  if (unfinished_ >= threads() && (threads() == 0 || memory.headroom() > memory.margin())) {
    memory.note(kThreadBytes);
    const auto slot = threads_.emplace(threads_.end());
    try {
      *slot = std::thread{[this, slot, signal_stack = std::make_unique<SignalStack>()] {
        const SignalStack::Use use_signal_stack{*signal_stack};
        serve(slot);
      }};
      ++thread_count_;
    } catch (const std::exception&) {
      threads_.erase(slot);
      if (threads_.empty()) throw;  // Otherwise the call waits for one of the others.
    }
  }
  ++unfinished_;
  calls_.push_back(call);
  changed_.notify_one();
}

void BlockingPool::serve(std::list<std::thread>::iterator self) noexcept {
  pthread_setname_np(pthread_self(), name_);
  std::unique_lock guard{mutex_};
  while (changed_.wait_for(guard, kIdleLifetime, [this] { return !calls_.empty() || stopping_; })) {
    if (stopping_) return;
    Call& call = *calls_.pop_front();
    guard.unlock();
    call.run();
    guard.lock();
    --unfinished_;
    const Critical critical{call.caller.lock};
    call.done = true;
    wake_first(call.caller);
  }
  if (ended_.joinable()) ended_.join();
  ended_ = std::move(*self);
  threads_.erase(self);
  --thread_count_;
}

void BlockingPool::stop() noexcept {
  {
    const std::scoped_lock guard{mutex_};
    stopping_ = true;
    changed_.notify_all();
  }
  for (; !threads_.empty(); threads_.pop_front()) threads_.front().join();
  if (ended_.joinable()) ended_.join();
}

void run_blocking(FunctionRef fn, std::source_location where) {
  if (const Fiber* fiber = Waiter::current().fiber(); fiber && !fiber->simulated) {
    return fiber->scheduler().blocking_executor->run(fn, where);
  }
  begin_interruptible();
  fn();
}

}  // namespace weft::detail

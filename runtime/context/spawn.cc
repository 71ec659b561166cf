#include "runtime/context/spawn.h"

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <system_error>

#include <boost/core/demangle.hpp>

#include <weft/fiber.h>
#include <weft/log.h>

#include "runtime/context/admission.h"
#include "runtime/context/group.h"
#include "runtime/context/request_scope.h"
#include "runtime/context/root_scope.h"
#include "runtime/context/thread_ties.h"
#include "runtime/sched/worker.h"

namespace weft::detail {
namespace {

/// A fiber that runs a user's callable, which follows it in the same allocation.
class ClosureFiber final : public Fiber {
 public:
  static void* operator new(std::size_t /*size*/, const Closure::Type& type) {
    Worker* const worker = Worker::current();
    const std::size_t size = size_with(type);
    return worker && size == BlockCache::kBlockSize ? worker->blocks().take() : ::operator new(size);
  }
  static void operator delete(void* memory, const Closure::Type& type) noexcept {
    Worker* const worker = Worker::current();
    worker&& size_with(type) == BlockCache::kBlockSize ? worker->blocks().give(memory)
                                                       : ::operator delete(memory);
  }
  static void operator delete(ClosureFiber* fiber, std::destroying_delete_t /*tag*/) noexcept {
    const Closure::Type& type = fiber->type_;
    fiber->~ClosureFiber();
    operator delete(fiber, type);
  }

  ClosureFiber(const SpawnOptions& options, Closure closure, std::source_location where)
      : Fiber(where),
        type_(*closure.type),
        group_(options.group),
        runs_when_starved_(options.runs_when_starved),
        is_weft_code_(options.is_weft_code) {
    daemon = options.daemon;
    type_.move(callable(), closure.source);
  }

  /// The job wants a CPU and a stack from now on, and not only once this fiber has them.
  void count_in(Job& its_job) noexcept {
    its_job.memory.add(kStackBytes, kStackBytes);
    if (Worker* worker = Worker::current()) worker->ledger().heap().note_spawn();
    is_managed_ = its_job.is_managed();
    if (is_managed_) its_job.note_active(now);
  }

 private:
  static std::size_t size_with(const Closure::Type& type) noexcept {
    const std::size_t padding = type.alignment > alignof(ClosureFiber) ? type.alignment : 0;
    return std::max(sizeof(ClosureFiber) + padding + type.size, BlockCache::kBlockSize);
  }

  void* callable() noexcept {
    const auto end = reinterpret_cast<std::uintptr_t>(this + 1);
    return reinterpret_cast<void*>((end + type_.alignment - 1) & ~(type_.alignment - 1));
  }

  Then run() noexcept override {
    if (is_managed_) begin_as_helper();
    try {
      if (is_on_reserve_stack() && !runs_when_starved_)
        throw std::system_error(ENOMEM, std::generic_category(), "no stack for a new fiber");
      if (!is_weft_code_) begin_program_code(*this);
      type_.call(callable());
    } catch (const Cancelled& cancelled) {
      if (group_) {
        group_->child_cancelled(std::current_exception(), spawn_site());
      } else if (!scope->has_ended() && (daemon || cancelled.cause() == Cause::kDeadline)) {
        log_failure("a fiber has ended because it did not catch its own timeout; see weft::with_timeout",
                    std::current_exception(), spawn_site());
      }
    } catch (...) {
      fail(std::current_exception());
    }
    type_.destroy(callable());
    end_program_code(*this);
    if (is_managed_) job->note_inactive(now);
    if (job) job->memory.add(-kStackBytes);
    leave_home();  // Before the joiner resumes, so that ContextValues are destroyed with their block.
    if (group_) group_->child_ended();
    return Then::kExit;
  }

  const Scope* joined_in() const noexcept override { return group_; }

  bool is_awaited() const noexcept override { return scope->is_awaited.load(std::memory_order_relaxed); }

  [[gnu::noinline]] void begin_as_helper() noexcept {
    if (job->expected_run() < policy::kTrivial || is_on_reserve_stack() || scope->has_ended()) return;
    const RuntimeSection section;
    wait_to_run(*job, false);
  }

  void fail(const std::exception_ptr& failure) noexcept {
    if (group_) return group_->child_failed(failure, spawn_site());
    report_unhandled(*scope, failure, "a fiber ended with an exception", spawn_site());
  }

  const Closure::Type& type_;
  Group* group_;
  bool runs_when_starved_;
  bool is_weft_code_;
  bool is_managed_ = false;
};

[[noreturn]] void throw_no_runtime() {
  throw std::logic_error(
      "no runtime to start a fiber on: call this inside weft::run, or while a weft::Runtime lives");
}

[[gnu::always_inline]] inline void start_fiber(Scope& home, const SpawnOptions& options, Closure closure,
                                               std::source_location where) {
  auto* fiber = new (*closure.type) ClosureFiber(options, closure, where);
  if (options.group) options.group->child_started();
  if (RequestScope* request = home.request()) fiber->count_in(request->job());
  fiber->start(home);
}

[[gnu::noinline]] void start_from_outside(Scope* home, const SpawnOptions& options, Closure closure,
                                          std::source_location where) {
  if (!home || !home->scheduler()) throw_no_runtime();
  const RootScope::ForeignSpawnGuard guard{RootScope::above(*home)};
  if (!guard.is_admitted()) throw_no_runtime();
  start_fiber(*home, options, closure, where);
}

}  // namespace

void spawn_in(Scope* home, const SpawnOptions& options, Closure closure, std::source_location where) {
  // A caller that is one of the runtime's own fibers keeps the runtime from stopping, and needs no guard.
  const Worker* worker = Worker::current();
  if (!worker || !home || home->scheduler() != &worker->scheduler()) [[unlikely]] {
    return start_from_outside(home, options, closure, where);
  }
  start_fiber(*home, options, closure, where);
}

void spawn(Lifetime lifetime, Closure closure, std::source_location where) {
  const CurrentScope current{Waiter::current()};
  if (lifetime == Lifetime::kContext) return spawn_in(current.get(), {}, closure, where);

  if (!current.scheduler()) throw_no_runtime();
  const bool daemon = lifetime == Lifetime::kDaemon;
  const Owned<> home{new Scope(&RootScope::above(*current.get()), {})};
  home->detach_from(*current.get(), !daemon);
  home->ends_with_parent = true;
  home->link();
  spawn_in(home.get(), {.daemon = daemon}, closure, where);
}

std::string to_string(std::source_location where) {
  return where.file_name() + (":" + std::to_string(where.line()));
}

std::string describe(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const std::exception& error) {
    return error.what();
  } catch (const Cancelled& cancelled) {
    return std::string{"cancelled: "} + cancelled.what();
  } catch (...) {
    return "an exception that is no std::exception";
  }
}

std::string type_of(const std::exception_ptr& failure) {
  return boost::core::demangle(failure.__cxa_exception_type()->name());
}

void log_failure(std::string_view message, const std::exception_ptr& failure,
                 std::source_location spawn_site) noexcept try {
  log::error(
      message,
      {{"error", describe(failure)}, {"exception", type_of(failure)}, {"spawned_at", to_string(spawn_site)}});
} catch (const std::bad_alloc&) {
  log::error(message);
}

void report_unhandled(Scope& scope, const std::exception_ptr& failure, std::string_view message,
                      std::source_location spawn_site) noexcept {
  if (Scheduler& scheduler = *scope.scheduler(); scheduler.is_simulated()) {
    if (!scheduler.unhandled) scheduler.unhandled = failure;
    return;
  }
  log_failure(message, failure, spawn_site);
}

}  // namespace weft::detail

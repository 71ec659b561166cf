#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <source_location>
#include <span>

#include "runtime/account/cpu_meter.h"
#include "runtime/account/job.h"
#include "runtime/account/request_id.h"
#include "runtime/account/request_timing.h"
#include "runtime/account/thread_heap.h"
#include "runtime/account/tracer.h"
#include "runtime/policy/pacer.h"

namespace weft::detail {

/// What a ledger needs of a fiber.
class Payer {
 public:
  /// That of the request which it serves, unless it is only a helper. Null otherwise.
  RequestTiming* timing() const noexcept { return timing_.load(std::memory_order_acquire); }
  void set_timing(RequestTiming* timing) noexcept { timing_.store(timing, std::memory_order_release); }

  /// The job that it works for, or null. It changes only in runtime code.
  Job* job = nullptr;

 private:
  std::atomic<RequestTiming*> timing_{nullptr};
};

/// What a ledger needs of a processor.
struct ProcessorClock {
  const int id;
  /// When the holder last read the clock.
  std::atomic<TimePoint> clock{};
  /// It is above 1 while runs are so short that reading the clock for each would dominate.
  std::uint32_t ticks_per_clock = 1;
};

/// One worker's record of its present run. Each reading of a clock is made here once, and feeds every
/// account: the route's CPU time, the job and its group and tenant, the request's phases, the pacer and the
/// trace. The allocator's counters are read at the same points.
///
/// All of it is runtime code, for the thread that may use the worker's processor, unless it says otherwise.
class Ledger {
 public:
  /// What the ledgers of one scheduler share.
  struct Books {
    Pacer& pacer;
    Tracer& tracer;
    /// Pays for the fibers that have no job.
    SchedulingGroup& outside_jobs;
  };

  Ledger(Books books, const ThreadProbe& thread, const bool& is_background) noexcept
      : books_(books), is_background_(is_background), meter_(thread) {}

  /// For any thread.
  CpuMeter& meter() noexcept { return meter_; }
  ThreadHeap& heap() noexcept { return heap_; }

  // --- Runs ---

  void move_to(ProcessorClock& processor) noexcept { processor_ = &processor; }
  void begin_run(Payer& payer, std::uint64_t fiber_id) noexcept {
    payer_ = &payer;
    meter_.set_account(payer.job ? payer.job->account.load(std::memory_order_relaxed) : nullptr);
    meter_.set_fiber_id(fiber_id);
  }
  /// A run that is neither long nor traced needs no call: the next reading of the clock pays for it.
  void end_run() noexcept;
  /// The fiber may go on, and end, on another worker.
  void forget_fiber() noexcept {
    payer_ = nullptr;
    meter_.set_fiber_id(0);
  }
  /// Charges the run by the thread's CPU clock from now on.
  void begin_long_run(bool has_blocked = false) noexcept;

  // --- Jobs ---

  /// Charges the fiber's time to this account from now on.
  void work_for(CpuAccount& account) noexcept {
    if (const CpuAccount* last = meter_.account(); (last && last != &account) || meter_.is_long())
        [[unlikely]] {
      split_run();
    }
    meter_.set_account(&account);
  }
  /// The fiber now works for this job. Of a trivial group, only a sample of the jobs are timed.
  void begin_job(Job& job) noexcept {
    charge_memory();
    payer_->job = &job;
    if (++jobs_ % kJobsPerSample == 0) time_job();
  }
  /// Times the job's short runs from now on.
  void time_job() noexcept;
  /// Charges the fiber's job, if it has one, for what this run has allocated. For the worker's own thread.
  void charge_memory() noexcept { heap_.end_run(payer_->job ? &payer_->job->memory : nullptr); }
  /// The same, and for its time so far.
  void charge_job() noexcept {
    charge_memory();
    if (const Job* job = payer_->job;
        job && (job->flags.is_timed.load(std::memory_order_relaxed) || meter_.is_long()))
      charge_now();
  }
  /// For a helper that ends. Among very short runs, one in a few is timed, and pays for those before it.
  void end_helper() noexcept {
    const bool is_timed = processor_->ticks_per_clock == 1 || meter_.is_long() || books_.tracer.is_on();
    if (is_timed || ++helpers_ % kJobsPerSample == 0) return end_job(nullptr);
    charge_memory();
    payer_->job = nullptr;
  }
  /// The fiber goes back to working for `outer`, which may be null.
  void end_job(Job* outer) noexcept {
    charge_job();
    if (books_.tracer.is_on()) [[unlikely]] {
      remember_id();
    }
    payer_->job = outer;
  }

  // --- Waits, and the phases of the fiber's request ---

  struct WaitStart {
    Phase phase = Phase::kOther;
    /// How long the request had spent in that phase.
    Duration total{};
  };
  void enter_phase(RequestTiming& timing, Phase phase) noexcept;
  WaitStart begin_timed_wait(RequestTiming& timing, WaitKind kind) noexcept;
  /// Call it on the worker that the fiber has after the wait.
  void end_timed_wait(RequestTiming& timing, WaitStart start, std::source_location where,
                      std::span<const std::byte> stack) noexcept;

  // --- Losing the processor. These need the dispatcher's lock. ---

  /// `kind` is the reason, if the loss counts as a preemption or a hand-off.
  void note_loss(std::optional<TraceEvent::Kind> kind) noexcept;
  /// The processor was taken because the thread has blocked.
  void note_blocked(bool is_on_mutex) noexcept;
  /// Adds the thread to those that its job's group has blocked, or with -1 takes it off again.
  void count_blocked(int change) noexcept;
  /// Fills in the entry with which a background fiber waits for its next turn.
  void describe(QueueEntry& entry) noexcept;
  /// The worker starts, and stops, waiting for a processor with its fiber.
  void note_parked(bool is_in_background) noexcept;
  void note_resumed() noexcept;

  /// If a trace is being recorded, adds an event of this worker's fiber that ends now.
  void trace(const TraceEvent& event) noexcept {
    if (books_.tracer.is_on()) [[unlikely]] {
      add_to_trace(event);
    }
  }

 private:
  static constexpr std::uint32_t kJobsPerSample = 8;

  TimePoint recent_time() const noexcept { return processor_->clock.load(std::memory_order_relaxed); }
  void split_run() noexcept;
  void charge_now() noexcept;
  void remember_id() noexcept;
  void add_to_trace(TraceEvent event) noexcept;

  const Books books_;
  const bool& is_background_;
  ProcessorClock* processor_ = nullptr;  // The last that the worker held.
  Payer* payer_ = nullptr;
  CpuMeter meter_;
  ThreadHeap heap_;
  std::uint32_t jobs_ = 0;
  std::uint32_t helpers_ = 0;
  bool is_job_inactive_ = false;  // Its thread has blocked.
  TimePoint timed_until_{};       // A short run has been charged to its job up to this time.
  Duration uncharged_time_{};     // The part of a long run that came before it was long.
  Duration charged_cpu_{};        // How much of a long run has been charged.
  Duration paced_when_parked_{};
  SchedulingGroup* blocked_group_ = nullptr;
  Workload* blocked_workload_ = nullptr;
  std::optional<RequestId> ended_request_;  // For the trace of a run that has outlasted its request.
};

}  // namespace weft::detail

// testing::run: the real worker and primitives, with a loop that chooses fibers by a seed and owns the clock.
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <vector>

#include <weft/testing.h>

#include "runtime/base/random.h"
#include "runtime/context/root_scope.h"
#include "runtime/context/signals.h"
#include "runtime/context/spawn.h"
#include "runtime/diag/fiber_report.h"
#include "runtime/sched/worker.h"

namespace weft {

testing::Failure::Failure(std::uint64_t seed, const std::string& reason)
    : std::runtime_error("seed " + std::to_string(seed) + ": " + reason +
                         "\nReplay it with WEFT_TEST_SEED=" + std::to_string(seed) + "."),
      seed_(seed) {}

namespace detail {
namespace {

constexpr TimePoint kStartOfTime{24h};

class Simulation {
 public:
  explicit Simulation(std::uint64_t max_switches)
      : root_(new RootScope({.procs = 1, .preemption = false}, Scheduler::Mode::kSimulated)),
        scheduler_(*root_->scheduler()),
        worker_(scheduler_),
        max_switches_(max_switches) {
    scheduler_.resize(1);
    scheduler_.dispatcher().assign(worker_.record(), true);
  }

  /// Returns how the schedule failed, if it did.
  std::optional<std::string> run(std::uint64_t seed, FunctionRef fn, std::source_location where) {
    time_ = kStartOfTime;
    seed_random(seed);
    use_virtual_time(&time_);
    std::optional<std::string> failure = run_schedule(fn, where);
    use_virtual_time(nullptr);
    return failure;
  }

  bool has_fibers() noexcept { return scheduler_.live_fibers() > 0; }

 private:
  enum class Stop { kFinished, kStuck, kOutOfSwitches };

  std::optional<std::string> run_schedule(FunctionRef fn, std::source_location where) {
    const Owned<> scope{new Scope(root_.get(), {})};
    scope->link();
    bool returned = false;
    auto main = [&] {
      try {
        fn();
      } catch (...) {
        if (!scheduler_.unhandled) scheduler_.unhandled = std::current_exception();
      }
      returned = true;
    };
    spawn_in(scope.get(), {}, Closure::of(main), where);

    std::optional<std::string> failure;
    Stop stop = step_until([&] { return returned || scheduler_.unhandled; });
    if (stop == Stop::kStuck)
      failure = "deadlock: every fiber waits, and nothing can wake one:" + describe_all();
    if (stop == Stop::kFinished && !scheduler_.unhandled) {
      scope->end(Cause::kExplicit);
      stop = settle();
      if (stop == Stop::kStuck) failure = "fibers leaked:" + describe(leaked());
    }
    if (stop == Stop::kOutOfSwitches) failure = "livelock: the fibers never finish:" + describe_all();
    if (scheduler_.unhandled) failure = "an exception escaped: " + describe(scheduler_.unhandled);

    root_->end(Cause::kShutdown);
    if (step_until([&] { return !has_fibers(); }) != Stop::kFinished && !failure) {
      failure = "fibers ignore cancellation:" + describe_all();
    }
    if (scheduler_.unhandled && !failure) failure = "an exception escaped: " + describe(scheduler_.unhandled);
    return failure;
  }

  // Fibers get as long to end as those of a request do before they count as orphans.
  Stop settle() {
    const TimePoint end = time_ + 1s;
    const Stop stop = step_until([&] { return runnable_.empty() && scheduler_.next_timer() > end; });
    if (stop == Stop::kOutOfSwitches) return stop;
    return leaked().empty() ? Stop::kFinished : Stop::kStuck;
  }

  std::vector<FiberInfo> leaked() {
    std::vector<FiberInfo> fibers = list_fibers(*root_);
    std::erase_if(fibers, [](const FiberInfo& fiber) { return fiber.daemon; });
    return fibers;
  }

  std::string describe_all() { return describe(list_fibers(*root_)); }

  template <class Finished>
  Stop step_until(Finished finished) {
    for (std::uint64_t switches = 0; switches < max_switches_; ++switches) {
      collect_runnable();
      if (finished()) return Stop::kFinished;
      if (!runnable_.empty()) {
        std::swap(runnable_[random_below(static_cast<std::uint32_t>(runnable_.size()))], runnable_.back());
        Fiber& next = *runnable_.back();
        runnable_.pop_back();
        worker_.attach();
        worker_.execute(next);
        worker_.detach();
      } else if (const TimePoint due = scheduler_.next_timer(); due != kNever) {
        time_ = std::max(time_, due);
        scheduler_.fire_timers(time_);
      } else {
        return Stop::kStuck;
      }
    }
    return Stop::kOutOfSwitches;
  }

  void collect_runnable() {
    Processor& processor = *worker_.processor();
    if (Fiber* next = processor.run_next.exchange(nullptr)) runnable_.push_back(next);
    while (Fiber* fiber = processor.queue.pop()) runnable_.push_back(fiber);
    FiberQueue global = scheduler_.global_queue().take(SIZE_MAX);
    while (Fiber* fiber = global.pop()) runnable_.push_back(fiber);
  }

  Owned<RootScope> root_;
  Scheduler& scheduler_;
  Worker worker_;
  const std::uint64_t max_switches_;
  TimePoint time_;
  std::vector<Fiber*> runnable_;
};

std::optional<std::uint64_t> seed_from_environment() {
  const char* text = std::getenv("WEFT_TEST_SEED");
  if (!text || *text == '\0') return std::nullopt;
  std::uint64_t seed = 0;
  const auto [end, error] = std::from_chars(text, text + std::strlen(text), seed);
  if (error != std::errc{} || *end != '\0')
    throw std::invalid_argument("WEFT_TEST_SEED must be a whole number");
  return seed;
}

}  // namespace

void simulate(const testing::Options& options, FunctionRef fn, std::source_location where) {
  if (Worker::current())
    throw std::logic_error("testing::run must be called on a plain thread, not in a fiber");
  if (options.seeds == 0 || options.max_switches == 0)
    throw std::invalid_argument("testing::run's seeds and max_switches must be at least 1");
  install_signal_handlers();
  const SignalStack signal_stack;
  const SignalStack::Use use_signal_stack{signal_stack};

  const std::optional<std::uint64_t> only = options.seed ? options.seed : seed_from_environment();
  for (std::uint64_t tried = 0; tried < (only ? 1 : options.seeds); ++tried) {
    const std::uint64_t seed = only.value_or(tried + 1);
    auto simulation = std::make_unique<Simulation>(options.max_switches);
    const std::optional<std::string> failure = simulation->run(seed, fn, where);
    if (simulation->has_fibers()) {
      // Their stacks cannot be unwound, so everything that they refer to must stay.
      static auto& abandoned = *new std::vector<std::unique_ptr<Simulation>>;
      abandoned.push_back(std::move(simulation));
    }
    if (failure) throw testing::Failure{seed, *failure};
  }
}

}  // namespace detail
}  // namespace weft

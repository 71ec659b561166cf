#include "runtime/sched/signals.h"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstring>
#include <mutex>
#include <new>

#include "runtime/base/fatal.h"
#include "runtime/sched/sampler.h"
#include "runtime/sched/worker.h"

namespace weft::detail {
namespace {

std::array<struct sigaction, NSIG> earlier_actions{};
std::atomic<CrashReporter> crash_reporter{nullptr};

bool pass_on(int number, siginfo_t* info, void* context) {
  const struct sigaction& earlier = earlier_actions[number];
  if (earlier.sa_handler == SIG_DFL || earlier.sa_handler == SIG_IGN) return false;
  if ((earlier.sa_flags & SA_SIGINFO) != 0) {
    earlier.sa_sigaction(number, info, context);
  } else {
    earlier.sa_handler(number);
  }
  return true;
}

void on_preemption(int number, siginfo_t* info, void* context) {
  if (info->si_code == SI_TIMER && info->si_value.sival_int == kSampleTimer)
    return take_cpu_sample(*info, context);
  Worker* worker = Worker::current();
  if (worker && info->si_code == SI_TIMER) {
    worker->note_position(context);
    return worker->on_interrupt();
  }
  pass_on(number, info, context);
}

// The first line needs nothing that the crash may have broken.
Crash report_crash(Worker* worker, const siginfo_t& info, void* context) noexcept {
  const auto reporter = crash_reporter.exchange(nullptr);
  if (!reporter) return Crash::kProceed;
  FatalMessage words;
  words << "weft: crashed with SIG" << sigabbrev_np(info.si_signo);
  if (worker && worker->fiber()) {
    worker->halt_at(context);
    words << " in fiber " << worker->fiber()->id();
    if (const CpuAccount* account = worker->meter().account()) words << ", route " << account->name();
  }
  words.print();
  return reporter(info.si_signo, info.si_code <= 0 && info.si_pid != getpid());
}

void on_fault(int number, siginfo_t* info, void* context) {
  Worker* worker = Worker::current();
  Fiber* fiber = worker ? worker->fiber() : nullptr;
  if (number == SIGSEGV && fiber && fiber->stack->guard_contains(info->si_addr)) {
    worker->halt_at(context);
    report_overflow(*fiber);
  }
  // An earlier handler may resolve the fault, as a virtual machine's does.
  if (pass_on(number, info, context)) return;
  const Crash crash = report_crash(worker, *info, context);
  // A real fault repeats on return, now with the default action. One that was sent must be sent again.
  signal(number, SIG_DFL);
  if (crash == Crash::kPostponed) return;
  print_last_words();
  if (info->si_code <= 0) raise(number);
}

void install(int number, void (*handler)(int, siginfo_t*, void*)) {
  struct sigaction action{};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  sigaction(number, &action, &earlier_actions[number]);
}

}  // namespace

void install_signal_handlers() {
  static std::once_flag once;
  std::call_once(once, [] {
    install(kPreemptionSignal, on_preemption);
    install(SIGSEGV, on_fault);
  });
}

void report_crashes_to(CrashReporter reporter) {
  crash_reporter = reporter;
  static std::once_flag once;
  std::call_once(once, [] {
    for (const int number : {SIGABRT, SIGBUS, SIGFPE, SIGILL}) install(number, on_fault);
  });
}

SignalStack::SignalStack()
    : memory_(mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0)) {
  if (memory_ == MAP_FAILED) throw std::bad_alloc{};
}

SignalStack::~SignalStack() { munmap(memory_, kSize); }

SignalStack::Use::Use(const SignalStack& stack) noexcept {
  const stack_t wanted{.ss_sp = stack.memory_, .ss_flags = 0, .ss_size = kSize};
  sigaltstack(&wanted, &previous_);
}

SignalStack::Use::~Use() { sigaltstack(&previous_, nullptr); }

[[gnu::noinline]] void report_overflow(Fiber& fiber) noexcept {
  FatalMessage words;
  words << "weft: stack overflow in fiber " << fiber.id() << ", spawned at " << fiber.spawn_site().file_name()
        << ":" << fiber.spawn_site().line() << ". Its stack is " << fiber.stack->memory.size() / 1024
        << " KiB: raise --stack-size (RuntimeOptions::stack_size), or keep large objects on the heap.";
  words.abort();
}

}  // namespace weft::detail

#include "runtime/context/signals.h"

#include <poll.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <new>

#include "runtime/base/fatal.h"
#include "runtime/base/thread_local.h"
#include "runtime/context/memory.h"
#include "runtime/context/request_scope.h"
#include "runtime/sched/sampler.h"
#include "runtime/sched/worker.h"

namespace weft::detail {
namespace {

// Linux maps nothing below this, so an access there is a null pointer's.
constexpr std::uintptr_t kNullRange = std::uintptr_t{64} * 1024;
constexpr std::uintptr_t kNearby = 4096;
// The value of a preemption signal that makes the thread look at memory.
constexpr int kMemoryValue = 0x6d656d;
constexpr Duration kShortestLook = 200us;

std::array<struct sigaction, NSIG> earlier_actions{};
std::array<std::atomic<bool>, NSIG> was_passed_on{};
std::atomic<CrashReporter> crash_reporter{nullptr};

bool pass_on(int number, siginfo_t* info, void* context) {
  const struct sigaction& earlier = earlier_actions[number];
  if (earlier.sa_handler == SIG_DFL || earlier.sa_handler == SIG_IGN) return false;
  if ((earlier.sa_flags & SA_RESETHAND) != 0 && was_passed_on[number].exchange(true)) return false;
  if ((earlier.sa_flags & SA_SIGINFO) != 0) {
    earlier.sa_sigaction(number, info, context);
  } else {
    earlier.sa_handler(number);
  }
  return true;
}

std::uintptr_t stack_pointer_of(const void* context) noexcept {
  const mcontext_t& registers = static_cast<const ucontext_t*>(context)->uc_mcontext;
#if defined(__aarch64__)
  return registers.sp;
#else
  return static_cast<std::uintptr_t>(registers.gregs[REG_RSP]);
#endif
}

// A plain thread, as of `blocking`, has the C library's guard, which is where its stack pointer has got to.
bool is_overflow(Worker* worker, const siginfo_t& info, const void* context) noexcept {
  if (info.si_signo != SIGSEGV || info.si_code <= 0) return false;
  if (worker)
    return worker->fiber() &&
           worker->scheduler().stacks().guards().covers(*worker->fiber()->stack, info.si_addr);
  return reinterpret_cast<std::uintptr_t>(info.si_addr) - stack_pointer_of(context) + kNearby < 2 * kNearby;
}

bool is_null_or_division(const siginfo_t& info) noexcept {
  if (info.si_signo == SIGFPE) return info.si_code == FPE_INTDIV;
  return info.si_signo == SIGSEGV && info.si_code == SEGV_MAPERR &&
         reinterpret_cast<std::uintptr_t>(info.si_addr) < kNullRange;
}

// Runtime code may hold the scheduler's locks.
CrashedRequest request_of(Worker* worker) noexcept {
  if (worker && !worker->is_in_user_code()) return {};
  const Waiter* waiter = worker ? worker->fiber() : weft_thread.waiter;
  const Scope* scope = waiter ? waiter->scope : nullptr;
  return scope && scope->request() ? CrashedRequest{*scope->request(), scope->is_detached()}
                                   : CrashedRequest{};
}

void report_overflow(const Fiber& fiber) noexcept {
  FatalMessage words;
  words << "weft: stack overflow in fiber " << fiber.id() << ", spawned at " << fiber.spawn_site().file_name()
        << ":" << fiber.spawn_site().line() << ". Its stack is "
        << fiber.scheduler().options().stack_size / 1024
        << " KiB: limit the recursion, or raise --stack-size (RuntimeOptions::stack_size).";
  words.print();
}

// The first line needs nothing that the crash may have broken.
Crash report_crash(Worker* worker, const Fault& fault, const void* context) noexcept {
  const CrashReporter reporter = crash_reporter;
  if (!reporter) return Crash::kProceed;
  FatalMessage words;
  words << "weft: crashed with SIG" << sigabbrev_np(fault.number);
  if (worker && worker->fiber()) {
    worker->halt_at(context);
    words << " in fiber " << worker->fiber()->id();
    if (const CpuAccount* account = worker->ledger().meter().account())
      words << ", route " << account->name();
  }
  words.print();
  return reporter(fault);
}

[[noreturn]] void crash_for_memory(Worker* worker, const CrashedRequest& request,
                                   const void* context) noexcept {
  report_crash(worker, {.number = SIGABRT, .request = request}, context);
  for (const int number : {SIGABRT, SIGSEGV}) signal(number, SIG_DFL);  // As PID 1, abort() ends in a fault.
  print_last_words();
  std::abort();
}

void stall(ThreadHeap& heap, RequestScope& request, Worker* worker, const void* context) noexcept {
  Holding& holding = request.job().memory;
  heap.charge_so_far(&holding);
  holding.publish();
  const MemoryPressure& memory = heap.pressure();
  for (const TimePoint end = now() + policy::kTrial; memory.read_headroom() < memory.margin();
       poll(nullptr, 0, 1)) {
    if (now() < end || heap.growth_of_run() < memory.margin() / 2 || !crash_reporter) continue;
    FatalMessage words;
    words << "weft: a request of route " << request.name() << " has allocated "
          << static_cast<std::uint64_t>(holding.bytes()) << " bytes without waiting, and memory has run out.";
    words.print();
    crash_for_memory(worker, request_of(worker), context);
  }
}

// A thread that is inside the allocator may hold its locks, so it goes on until the next look. One that has
// blocked stops looking, since each signal could make a system call fail.
void look_at_memory(Worker* worker, const siginfo_t& info, const void* context) noexcept {
  const KeepErrno keep;
  ThreadHeap* const heap = weft_thread.heap;
  if (!heap) return;
  heap->is_watched = false;
  if (!heap->has_taken_much()) return;
  const bool has_blocked = info.si_code == SI_TIMER && heap->has_blocked();
  const Bytes headroom = heap->pressure().read_headroom();
  const Bytes free = headroom - heap->pressure().margin();
  RequestScope* const request = request_of(worker) ? request_of_this_thread() : nullptr;
  if (free < 0 && request && !allocator::contains(CallStack::interrupted(context, {}).frames[0]))
    stall(*heap, *request, worker, context);
  if (!has_blocked && heap->pressure().is_near_limit(headroom))
    heap->signal_after(std::max(time_to_fill(free), kShortestLook), kMemoryValue);
}

void on_preemption(int number, siginfo_t* info, void* context) {
  if (info->si_code == SI_TIMER && info->si_value.sival_int == kSampleTimer)
    return take_cpu_sample(*info, context);
  Worker* worker = Worker::current();
  if ((info->si_code == SI_QUEUE || info->si_code == SI_TIMER) && info->si_value.sival_int == kMemoryValue)
    return look_at_memory(worker, *info, context);
  if (worker && info->si_code == SI_TIMER) {
    worker->note_position(context);
    return worker->on_interrupt();
  }
  pass_on(number, info, context);
}

void on_fault(int number, siginfo_t* info, void* context) {
  Worker* worker = Worker::current();
  const bool has_overflowed = is_overflow(worker, *info, context);
  if (has_overflowed && worker) {
    report_overflow(*worker->fiber());
  } else if (pass_on(number, info, context)) {
    return;  // An earlier handler may resolve the fault, as a virtual machine's does.
  }
  const Fault fault{
      .number = number,
      .is_from_outside = info->si_code <= 0 && info->si_pid != getpid(),
      .request = has_overflowed || is_null_or_division(*info) ? request_of(worker) : CrashedRequest{}};
  const Crash crash = report_crash(worker, fault, context);
  // A real fault repeats on return, now with the default action. That gives a core file of the fault itself,
  // and also ends PID 1, which ignores raise(). A signal that was sent must be sent again.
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

void watch_memory_on(pthread_t thread) noexcept {
  pthread_sigqueue(thread, kPreemptionSignal, {.sival_int = kMemoryValue});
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

void CrashedRequest::give_up() const noexcept {
  if (is_detached_) return;
  if (request_->crash_listener) request_->crash_listener->on_crash();
  request_->cancel(Cause::kExplicit);
}

}  // namespace weft::detail

#include "server/admin/lifecycle/dump_signals.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <exception>
#include <new>
#include <string>

#include "runtime/ext/base.h"
#include "runtime/ext/diagnostics.h"
#include "server/admin/lifecycle/crashes.h"
#include "server/admin/lifecycle/stop_signals.h"

namespace weft::detail {
namespace {

constexpr std::size_t kMaxDumpSize = std::size_t{64} * 1024;
constexpr std::size_t kMaxDumpSizeInRecord = std::size_t{15} * 1024;  // A longer field is cut off.
constexpr Duration kCrashDumpTimeout = 2s;
constexpr Duration kLongestDump = 20s;

std::atomic<pid_t> dumping_thread{0};
std::atomic<pid_t> dumping_process{0};
std::atomic<clockid_t> dumping_clock{0};
std::atomic<bool> dump_wanted{false};
std::atomic<int> fatal_signal{0};
std::atomic<bool> is_dying{false};
std::atomic<bool> is_postponed{false};
Event dump_printed;

void ask_for_dump(int /*number*/) {
  const KeepErrno keep;
  dump_wanted = true;
  StopSignals::wake();
}

// The crash may have left a lock held that the dump needs. A dump that only gets little CPU is waited for.
void await_dump() noexcept {
  for (const TimePoint limit = now() + kLongestDump; now() < limit;) {
    const Duration before = read_clock(dumping_clock);
    if (dump_printed.wait(now() + kCrashDumpTimeout) || read_clock(dumping_clock) == before) return;
  }
}

// A signal from another process is delivered to the main thread, which is also the thread that makes the
// dump. Such a signal is not a real fault, so the handler returns, and the thread raises the signal again
// after the dump.
Crash dump_before_dying(const Fault& fault) noexcept {
  if (Crashes::hold(fault)) return Crash::kProceed;
  const bool is_dumper = dumping_thread == gettid();
  if (is_dying.exchange(true)) {
    if (!is_dumper && fatal_signal != 0) await_dump();  // Or this thread would end the process before it.
    return Crash::kProceed;
  }
  if (dumping_thread == 0 || dumping_process != getpid() || (is_dumper && !fault.is_from_outside))
    return Crash::kProceed;
  is_postponed = is_dumper;
  fatal_signal = fault.number;
  ask_for_dump(fault.number);
  if (is_dumper) {
    alarm(kLongestDump / 1s);  // In case the dump cannot be made.
    return Crash::kPostponed;
  }
  await_dump();
  return Crash::kProceed;
}

void log_dump(const Dump& dump) {
  if (log::format() == log::Format::kText) return log::write_raw(to_text(dump, kMaxDumpSize));
  const std::string text = to_text(dump, kMaxDumpSizeInRecord);
  const std::string_view words = take_last_words();
  log::error(words.empty() ? "a dump of the fibers" : words, {{"dump", text}});
}

// The C++ library's own handler would write plain text.
[[noreturn]] void report_termination() noexcept {
  FatalMessage words;
  words << "weft: std::terminate was called";
  if (const std::exception_ptr failure = std::current_exception())
    words << " for an exception of type " << type_of(failure) << ": " << describe(failure);
  words.abort();
}

}  // namespace

DumpSignals::DumpSignals(Runtime& runtime) : runtime_(runtime) {
  clockid_t clock{};
  pthread_getcpuclockid(pthread_self(), &clock);
  dumping_clock = clock;
  dumping_process = getpid();
  dumping_thread = gettid();
  struct sigaction action{};
  action.sa_handler = ask_for_dump;
  action.sa_flags = SA_ONSTACK | SA_RESTART;
  sigaction(SIGQUIT, &action, &earlier_quit_);
  report_crashes_to(dump_before_dying);
  if (log::format() == log::Format::kText) return;
  keep_last_words(true);
  if (std::get_terminate() == __gnu_cxx::__verbose_terminate_handler) std::set_terminate(report_termination);
}

DumpSignals::~DumpSignals() {
  dumping_thread = 0;
  attend();
  keep_last_words(false);
  sigaction(SIGQUIT, &earlier_quit_, nullptr);
}

void DumpSignals::ask() noexcept { dump_wanted = true; }

void DumpSignals::attend() const noexcept {
  if (!dump_wanted.exchange(false)) return;
  const int number = fatal_signal;
  try {
    log_dump(take_dump(runtime_));
  } catch (const std::bad_alloc&) {
    log::error("there is no memory for a dump of the fibers");
  }
  if (number == 0) return;
  log::flush(kCrashDumpTimeout);
  print_last_words();
  if (is_postponed) raise(number);
  dump_printed.set();
}

}  // namespace weft::detail

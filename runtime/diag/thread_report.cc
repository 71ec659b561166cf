#include "runtime/diag/thread_report.h"

#include <sys/syscall.h>

#include <algorithm>

#include "runtime/state/runtime_state.h"

namespace weft::detail {
namespace {

std::string name_of_system_call(long number) {
  static constexpr auto kNames = std::to_array<std::pair<long, const char*>>({
      {-1, "a page fault"},
      {SYS_read, "read"},
      {SYS_write, "write"},
      {SYS_readv, "readv"},
      {SYS_writev, "writev"},
      {SYS_pread64, "pread"},
      {SYS_pwrite64, "pwrite"},
      {SYS_openat, "openat"},
      {SYS_close, "close"},
      {SYS_fsync, "fsync"},
      {SYS_fdatasync, "fdatasync"},
      {SYS_flock, "flock"},
      {SYS_fcntl, "fcntl"},
      {SYS_ioctl, "ioctl"},
      {SYS_sendfile, "sendfile"},
      {SYS_futex, "futex"},
      {SYS_nanosleep, "nanosleep"},
      {SYS_clock_nanosleep, "clock_nanosleep"},
      {SYS_ppoll, "ppoll"},
      {SYS_pselect6, "select"},
      {SYS_epoll_pwait, "epoll_pwait"},
      {SYS_connect, "connect"},
      {SYS_accept, "accept"},
      {SYS_accept4, "accept4"},
      {SYS_recvfrom, "recvfrom"},
      {SYS_recvmsg, "recvmsg"},
      {SYS_sendto, "sendto"},
      {SYS_sendmsg, "sendmsg"},
      {SYS_wait4, "wait4"},
      {SYS_waitid, "waitid"},
      {SYS_restart_syscall, "a sleep that a debugger interrupted"},
#if defined(__x86_64__)
      {SYS_poll, "poll"},
      {SYS_select, "select"},
      {SYS_epoll_wait, "epoll_wait"},
#endif
  });
  const auto* const found = std::ranges::find(kNames, number, &std::pair<long, const char*>::first);
  return found != kNames.end() ? found->second : "system call " + std::to_string(number);
}

}  // namespace

std::optional<ThreadReport> report_thread(RuntimeState& runtime, Worker& worker) {
  CpuMeter& meter = worker.ledger().meter();
  ThreadReport report{.fiber_id = meter.fiber_id(), .account = meter.account()};
  if (report.fiber_id == 0) return std::nullopt;
  if (const TimePoint since = meter.long_since(); since != kNever) report.held = now() - since;
  report.cpu_time = meter.settle();
  report.state = runtime.scheduler().dispatcher().state_of(worker.record());
  report.stack = meter.last_seen.load();
  report.has_crashed = meter.has_crashed;
  const auto activity = report.state == WorkerState::kBlocked && !report.has_crashed
                            ? worker.record().thread.activity()
                            : std::nullopt;
  // is_in_user_code() is checked last, because the call may have returned meanwhile, and the runtime may have
  // parked the thread.
  if (activity && activity->blocked && activity->system_call != ThreadProbe::kUnknownCall &&
      worker.is_in_user_code()) {
    report.system_call = name_of_system_call(activity->system_call);
    report.stack = {1, {activity->program_counter}};
  }
  return meter.fiber_id() == report.fiber_id ? std::optional{std::move(report)} : std::nullopt;
}

std::vector<ThreadReport> report_threads(RuntimeState& runtime) {
  std::vector<ThreadReport> reports;
  for (Worker* worker : runtime.workers()) {
    if (auto report = report_thread(runtime, *worker)) reports.push_back(std::move(*report));
  }
  return reports;
}

void settle_accounts(RuntimeState& runtime) {
  for (Worker* worker : runtime.workers()) worker->ledger().meter().settle();
}

}  // namespace weft::detail

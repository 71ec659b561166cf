#include "runtime/account/thread_probe.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <string_view>

namespace weft::detail {
namespace {

using TaskFile = std::array<char, 192>;

// The start of one of a thread's files in /proc, or nothing.
std::string_view read_task_file(pid_t thread, std::string_view name, TaskFile& text) noexcept {
  TaskFile path{};
  char* end = path.data() + std::string_view{"/proc/self/task/"}.copy(path.data(), path.size());
  end = std::to_chars(end, path.end(), thread).ptr;
  name.copy(end, path.end() - end);

  const int fd = open(path.data(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return {};
  const ssize_t size = read(fd, text.data(), text.size());
  close(fd);
  return {text.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
}

}  // namespace

std::optional<timer_t> make_signal_timer(clockid_t clock, pid_t thread, int value) noexcept {
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = kPreemptionSignal;
  event.sigev_value.sival_int = value;
  event._sigev_un._tid = thread;
  timer_t timer = nullptr;
  return timer_create(clock, &event, &timer) == 0 ? std::optional{timer} : std::nullopt;
}

long times_slept() noexcept {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

void ThreadProbe::attach(bool interruptible) noexcept {
  clockid_t clock = 0;
  pthread_getcpuclockid(pthread_self(), &clock);
  cpu_clock_.store(clock, std::memory_order_relaxed);
  id_.store(gettid(), std::memory_order_relaxed);
  if (!interruptible) return;

  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, kPreemptionSignal);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);

  // Without a timer the monitor still takes the processor; the thread just does not stop.
  timer_ = make_signal_timer(CLOCK_THREAD_CPUTIME_ID, gettid());
}

void ThreadProbe::detach() noexcept {
  if (timer_) timer_delete(*timer_);
  timer_.reset();
}

// "syscall" holds "running", or the number of the system call (-1 in a page fault), its arguments, the stack
// pointer and the program counter. gVisor has no such file, and a process that may not dump core cannot read
// it. "stat" still has the thread's state, after its name in parentheses.
std::optional<ThreadProbe::Activity> ThreadProbe::activity() const noexcept {
  TaskFile text{};
  const std::size_t size = read_task_file(id(), "/syscall", text).size();
  if (size == 0) {
    const std::string_view stat = read_task_file(id(), "/stat", text);
    const std::size_t name_end = stat.rfind(") ");
    if (name_end == std::string_view::npos) return std::nullopt;
    return Activity{.blocked = !stat.substr(name_end).starts_with(") R"), .system_call = kUnknownCall};
  }

  Activity activity;
  const char* const last = text.data() + size;
  const auto [after_number, error] = std::from_chars(text.data(), last, activity.system_call);
  activity.blocked = error == std::errc{};
  if (const std::string_view rest{after_number, last}; rest.starts_with(" 0x")) {
    std::from_chars(after_number + 3, last, activity.first_argument, 16);
    std::from_chars(after_number + rest.rfind('x') + 1, last, activity.program_counter, 16);
  }
  return activity;
}

// Read through the kernel, since the lock may have been freed by now.
pid_t ThreadProbe::mutex_owner(std::uintptr_t futex) noexcept {
  pthread_mutex_t mutex{};
  const iovec here{&mutex, sizeof(mutex)};
  const iovec there{reinterpret_cast<void*>(futex), sizeof(mutex)};
  if (syscall(SYS_process_vm_readv, getpid(), &here, 1UL, &there, 1UL, 0UL) != sizeof(mutex)) return 0;
  const pid_t owner = mutex.__data.__owner;
  return owner > 0 && syscall(SYS_tgkill, getpid(), owner, 0) == 0 ? owner
                                                                   : 0;  // Signal 0 only checks the id.
}

void ThreadProbe::interrupt_after(Duration cpu_time) noexcept {
  const itimerspec soon{.it_interval = {}, .it_value = to_timespec(std::max<Duration>(cpu_time, 1us))};
  if (timer_) timer_settime(*timer_, 0, &soon, nullptr);
}

bool ThreadProbe::is_interrupt_unsent() const noexcept {
  itimerspec left{};
  return timer_ && timer_gettime(*timer_, &left) == 0 && (left.it_value.tv_sec | left.it_value.tv_nsec) != 0;
}

}  // namespace weft::detail

#include "server/admin/lifecycle/stop_signals.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <stdexcept>

#include "runtime/ext/base.h"

namespace weft::detail {
namespace {

constexpr int kNotCounting = -1;

std::atomic<bool> installed{false};
std::atomic<int> received{kNotCounting};
// Never closed, since a handler may still be running on another thread when its owner ends.
std::atomic<int> wake_fd{-1};

void on_stop(int /*number*/) {
  if (received == kNotCounting) _exit(0);
  const KeepErrno keep;
  ++received;
  eventfd_write(wake_fd, 1);
}

// Unlike SIG_IGN, a handler does not outlive an exec.
void ignore_signal(int /*number*/) {}

void install(int number, void (*handler)(int), int flags, struct sigaction* earlier) noexcept {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_ONSTACK | flags;
  sigaction(number, &action, earlier);
}

void unblock(int number) noexcept {
  sigset_t only{};
  sigemptyset(&only);
  sigaddset(&only, number);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
}

}  // namespace

StopSignals::StopSignals() {
  if (wake_fd < 0) wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  if (wake_fd < 0) throw std::system_error(last_error(), "cannot make an eventfd for signals");
  if (installed.exchange(true)) {
    throw std::logic_error("only one http::serve or app::main may run at a time; for more, use http::Server");
  }
  received = kNotCounting;
  // Discards wake-ups left by an earlier owner. This is also the thread's first wait, during which
  // ThreadSanitizer sets up its signal state and loses any signal that arrives.
  wait(now());
  // No SA_RESTART: before start_counting() the handler exits the process, and ThreadSanitizer runs a handler
  // only after the interrupted call has returned.
  install(SIGTERM, on_stop, 0, &earlier_terminate_);
  install(SIGINT, on_stop, 0, &earlier_interrupt_);
  install(SIGPIPE, ignore_signal, SA_RESTART, &earlier_pipe_);
  for (const int number : {SIGTERM, SIGINT, SIGPIPE}) unblock(number);  // The parent may have blocked them.
  // A program may have its own use for SIGHUP, by a handler or by blocking it.
  sigaction(SIGHUP, nullptr, &earlier_hang_up_);
  if (earlier_hang_up_.sa_handler == SIG_DFL) install(SIGHUP, ignore_signal, SA_RESTART, nullptr);
}

StopSignals::~StopSignals() {
  sigaction(SIGTERM, &earlier_terminate_, nullptr);
  sigaction(SIGINT, &earlier_interrupt_, nullptr);
  sigaction(SIGPIPE, &earlier_pipe_, nullptr);
  sigaction(SIGHUP, &earlier_hang_up_, nullptr);
  installed = false;
}

void StopSignals::start_counting() noexcept {
  for (const int number : {SIGTERM, SIGINT}) install(number, on_stop, SA_RESTART, nullptr);
  received = 0;
}

int StopSignals::count() const noexcept { return std::max(0, received.load()); }

void StopSignals::wait(TimePoint deadline) const noexcept {
  pollfd request{.fd = wake_fd, .events = POLLIN};
  const timespec limit = to_timespec(std::max(deadline - now(), Duration::zero()));
  ppoll(&request, 1, deadline == kNever ? nullptr : &limit, nullptr);
  eventfd_t rings = 0;
  eventfd_read(wake_fd, &rings);
}

void StopSignals::wake() noexcept { eventfd_write(wake_fd, 1); }

}  // namespace weft::detail

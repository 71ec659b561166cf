#include "server/admin/lifecycle/crashes.h"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <exception>

#include <weft/context.h>

#include "runtime/ext/base.h"
#include "runtime/ext/context.h"
#include "server/admin/lifecycle/stop_signals.h"

namespace weft::detail {
namespace {

// More suggest that most requests crash, and then a restart is better than a drain.
constexpr std::size_t kMaxHeldCrashes = 8;
constexpr Duration kHeartbeat = 100ms;
constexpr Duration kStalledAfter = 2s;
constexpr int kWatchMilliseconds = 10;

struct HeldCrash {
  CrashedRequest request;
  std::atomic<bool> is_ready{false};
};

std::array<HeldCrash, kMaxHeldCrashes> held_crashes;
std::atomic<std::size_t> crash_count{0};
std::atomic<pid_t> holding_process{0};
std::atomic<Duration> time_to_hold{};
std::atomic<TimePoint> last_heartbeat{};
std::atomic<bool> is_drained{false};

// A purge takes the allocator's main locks, so it also stops if the crashed thread holds one.
void beat_for_ever() {
  const Shield shield;
  for (;; sleep_for(kHeartbeat)) {
    allocator::purge();
    last_heartbeat = now();
  }
}

[[noreturn]] void pause_for_ever() noexcept {
  for (;;) pause();
}

}  // namespace

Crashes::Crashes(Runtime& runtime, Duration time_to_drain) noexcept : runtime_(runtime) {
  time_to_hold = time_to_drain;
  holding_process = getpid();
}

Crashes::~Crashes() {
  holding_process = 0;
  die_if_any();
}

bool Crashes::hold(const Fault& fault) noexcept {
  if (!fault.request || holding_process != getpid()) return false;
  const std::size_t index = crash_count++;
  if (index >= held_crashes.size()) return false;
  held_crashes[index].request = fault.request;
  held_crashes[index].is_ready = true;
  StopSignals::wake();
  if (index > 0) pause_for_ever();

  last_heartbeat = now();
  const TimePoint deadline = deadline_after(time_to_hold);
  while (!is_drained && now() < deadline) {
    if (now() - last_heartbeat.load() > kStalledAfter) {
      (FatalMessage{} << "weft: the server has stalled since the crash, so it ends now.").print();
      break;
    }
    poll(nullptr, 0, kWatchMilliseconds);
  }
  return true;
}

bool Crashes::any() noexcept { return crash_count > 0; }

bool Crashes::attend() noexcept {
  const std::size_t before = attended_;
  try {
    for (; attended_ < held_crashes.size() && held_crashes[attended_].is_ready; ++attended_) {
      const ContextHandle root = ContextHandle::of_runtime(runtime_);
      if (attended_ == 0) root.spawn({.daemon = true}, [] { beat_for_ever(); });
      root.spawn({.daemon = true}, [request = held_crashes[attended_].request] { request.give_up(); });
    }
  } catch (const std::exception&) {
    // Without a heartbeat, the crash soon ends the process.
  }
  return attended_ > before;
}

void Crashes::die_if_any() noexcept {
  if (!any()) return;
  log::flush(kHeartbeat);
  is_drained = true;
  pause_for_ever();
}

}  // namespace weft::detail

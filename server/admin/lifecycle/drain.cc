#include "server/admin/lifecycle/drain.h"

#include <algorithm>
#include <atomic>

#include <weft/log.h>

#include "runtime/ext/base.h"
#include "runtime/ext/diagnostics.h"
#include "server/admin/lifecycle/abandon.h"
#include "server/admin/lifecycle/crashes.h"
#include "server/admin/lifecycle/dump_signals.h"
#include "server/server_state.h"

namespace weft::detail {
namespace {

/// How long cancelled fibers have to end.
constexpr Duration kCancelGrace = 1s;
/// A signal does not interrupt the wait for fibers, so that wait is split into steps of this length.
constexpr Duration kJoinStep = 20ms;
/// After a crash the process is needed back soon, and requests that wait for the crashed one never end.
constexpr Duration kDrainAfterCrash = 5s;

/// A running server, as the main thread sees it.
class Watch {
 public:
  Watch(Runtime& runtime, http::Server& server, const StopSignals& signals, const DumpSignals& dumps,
        Crashes& crashes)
      : runtime_(runtime),
        signals_(signals),
        dumps_(dumps),
        crashes_(crashes),
        serving_(runtime.async([this, &server] { run(server); })) {}

  void await_signal() const {
    while (!ended_ && signals_.count() == 0 && !Crashes::any()) wait(kNever);
  }

  void await_server(TimePoint deadline) const {
    while (!ended_ && now() < deadline) {
      obey_second_signal();
      wait(deadline);
    }
  }

  /// As await_server(), but after a crash it waits only for the other requests, and then the process ends.
  void await_drain(const http::Server& server, TimePoint deadline) const {
    while (!ended_ && now() < deadline && !Crashes::any()) {
      obey_second_signal();
      wait(deadline);
    }
    if (!Crashes::any()) return;
    deadline = std::min(deadline, now() + kDrainAfterCrash);
    do {
      obey_second_signal();
      wait(now() + kJoinStep);
    } while (!ended_ && now() < deadline && !ServerState::of(server).has_only_crashed_requests());
    log::info("stopped, so the crash now ends the process");
    Crashes::die_if_any();
  }

  void end_fibers(TimePoint deadline) {
    while (!cancel_and_join(runtime_, std::min(deadline, now() + kJoinStep))) {
      obey_second_signal();
      dumps_.attend();
      Crashes::die_if_any();
      if (now() >= deadline) abandon(runtime_, "exiting, although fibers outlasted the shutdown timeout");
    }
    serving_.get();
  }

 private:
  void run(http::Server& server) {
    struct ReportAtEnd {
      ~ReportAtEnd() {
        watch.ended_ = true;
        StopSignals::wake();
      }
      Watch& watch;
    } const at_end{*this};
    try {
      server.run();
    } catch (const Cancelled&) {
      // Only end_fibers() cancels it.
    }
  }

  // This thread is not part of the runtime, so it can report on a runtime that is stuck.
  void wait(TimePoint deadline) const {
    signals_.wait(std::min(deadline, now() + kHogInterval));
    if (crashes_.attend()) DumpSignals::ask();
    dumps_.attend();
    try {
      log_hogs(runtime_);
    } catch (const std::bad_alloc&) {
      // The next look finds the same hog.
    }
  }

  void obey_second_signal() const {
    if (signals_.count() > 1) abandon(runtime_, "exiting at once on a second signal");
  }

  Runtime& runtime_;
  const StopSignals& signals_;
  const DumpSignals& dumps_;
  Crashes& crashes_;
  std::atomic<bool> ended_{false};
  Task<void> serving_;
};

}  // namespace

void serve_and_drain(Runtime& runtime, http::Server& server, const StopSignals& signals,
                     const DrainPlan& plan) {
  const DumpSignals dumps{runtime};
  Crashes crashes{runtime, std::min(plan.delay, Duration::max() / 2) + kDrainAfterCrash + kCancelGrace};
  if (plan.on_start) plan.on_start();
  Watch watch{runtime, server, signals, dumps, crashes};
  watch.await_signal();

  if (plan.announce) plan.announce();
  log::info("shutting down",
            {{"delay_seconds", to_seconds(plan.delay)}, {"timeout_seconds", to_seconds(plan.timeout)}});
  watch.await_server(later(now(), plan.delay));

  server.shutdown();
  const TimePoint timeout = later(now(), plan.timeout);
  // At the timeout the server cancels its own requests. The other fibers are cancelled half a grace period
  // later, because a request's clean-up may need them.
  watch.await_drain(server, later(timeout, kCancelGrace / 2));
  watch.end_fibers(later(timeout, kCancelGrace));
  log::info("stopped");
}

}  // namespace weft::detail

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weft/http/client.h>
#include <weft/runtime.h>
#include <weft/sync.h>

#include "server/admin/debug/buttons.h"

namespace weft::app {

/// A button on the live page, and the requests that it sends to the main listener.
struct Experiment {
  struct Load {
    std::string target;
    int clients = 1;
    /// The shortest time between two requests of one client. Duration::max() means a single request.
    Duration period{};
    /// How long a client waits for an answer before it hangs up.
    Duration timeout = Duration::max();
    /// If set, the page shows this load's results under that name, and a 503 is a result and not a failure.
    /// The target must report its `cpu_ms`, as /demo/cpu does.
    std::string tenant{};
  };

  /// For the URL.
  std::string name;
  std::string title;
  /// What to watch.
  std::string advice;
  Duration length{};
  std::vector<Load> loads;
};

/// Runs experiments, and stops each when its time is up. Thread-safe. The fibers of `runtime` must have ended
/// before this object is destroyed.
class Experiments final : public detail::Buttons {
 public:
  /// What one tenant's clients saw in the latest run.
  struct TenantResult {
    std::string name;
    std::uint64_t refused = 0;
    /// Of each request that was served, in ascending order.
    std::vector<Duration> latencies{};
    Duration cpu{};
  };

  /// `origin` is the main listener, as "http://127.0.0.1:8080". The clients run on `runtime`.
  Experiments(Runtime& runtime, std::string origin, std::vector<Experiment> experiments);

  /// Throws an http::Error if there is none of that name, it is running, or stop() has been called.
  void start(std::string_view name) override;
  /// Hangs up on every request, and starts no more. It does not wait.
  void stop() override;
  detail::Json statuses() const override;

 private:
  struct Run {
    bool is_running() const noexcept { return task && !task->done(); }

    Experiment experiment;
    TimePoint end;
    /// Of the latest run: requests that got no 200, and what happened to the last of them.
    std::uint64_t failures = 0;
    std::string last_failure;
    std::vector<TenantResult> tenants{};
    std::optional<Task<void>> task;
  };

  void conduct(Run& run, TimePoint end);
  void ask(http::Client& client, const Experiment::Load& load, Run& run);
  void record(Run& run, const std::string& tenant, http::ClientResponse& answer, Duration latency);

  Runtime& runtime_;
  const std::string origin_;
  mutable Mutex mutex_;
  bool is_stopped_ = false;
  std::vector<Run> runs_;
};

}  // namespace weft::app

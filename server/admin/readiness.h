#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace weft::detail {

/// Whether the server should be sent traffic.
///
/// A check may block its thread, where nothing can cancel it. So probes do not wait for it past its time, and
/// share the call that is under way instead of starting another.
class Readiness {
 public:
  /// The objection of a server that is on its way out.
  static constexpr std::string_view kShuttingDown = "shutting down\n";

  /// Call it before objections(). The check fails by returning false, throwing, or taking over a second.
  void require(std::string name, std::function<bool()> passes);
  /// The most threads that the checks can hold.
  std::size_t size() const noexcept { return checks_.size(); }

  /// The checks run only between these two calls; before and after, the server is not ready. Thread-safe.
  void start_serving() noexcept { stage_ = Stage::kServing; }
  void start_draining() noexcept { stage_ = Stage::kDraining; }

  /// Why it is not ready, a line for each reason, or nothing. It runs the checks side by side, and waits.
  std::string objections() const;

 private:
  class Check;
  enum class Stage { kStarting, kServing, kDraining };

  std::vector<std::shared_ptr<Check>> checks_;
  std::atomic<Stage> stage_{Stage::kStarting};
};

}  // namespace weft::detail

#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>

#include <weft/runtime.h>
#include <weft/task.h>

#include "runtime/ext/base.h"
#include "server/otlp/settings.h"

namespace weft::detail {

/// While it lives, the process records spans, and this posts them to a collector. Only one may live at a
/// time.
///
/// It has a small runtime of its own, so a slow collector delays no request, and an overloaded server still
/// reports why.
class OtlpExporter {
 public:
  /// Call it on a plain thread, after the program's main runtime exists.
  explicit OtlpExporter(OtlpSettings settings);
  OtlpExporter(const OtlpExporter&) = delete;
  OtlpExporter& operator=(const OtlpExporter&) = delete;
  /// Sends the spans that are left, unless the collector takes over two seconds.
  ~OtlpExporter();

 private:
  using Spans = std::span<const std::unique_ptr<SpanRecord>>;

  void run();
  void send_queued();
  bool deliver(Spans spans);
  void back_off(Duration retry_after);
  template <class Condition>
  void pause_for(Duration length, Condition ends_early);

  const OtlpSettings settings_;
  log::RateLimiter retry_log_{10s};
  log::RateLimiter loss_log_{10s};
  int doublings_ = 0;  // Of the pause between attempts, since the collector last took or refused a post.
  Event has_stopped_;
  std::atomic<bool> is_stopping_{false};
  Runtime runtime_{{.procs = 1, .pacing = false, .max_threads = 4}};
  std::unique_ptr<http::Client> client_;
  std::optional<Task<void>> task_;
};

}  // namespace weft::detail

#include "server/otlp/exporter.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <exception>
#include <string>
#include <utility>

#include <weft/log.h>

#include "server/otlp/collector.h"
#include "server/otlp/encoding.h"

namespace weft::detail {
namespace {

constexpr std::size_t kSpansPerPost = 512;
constexpr Duration kCheckInterval = 25ms;
constexpr Duration kFlushTimeout = 2s;
constexpr std::uint32_t kFirstPauseMilliseconds = 500;
constexpr int kMaxPauseDoublings = 5;

}  // namespace

OtlpExporter::OtlpExporter(OtlpSettings settings) : settings_(std::move(settings)) {
  client_ = runtime_.run([this] { return std::make_unique<http::Client>(settings_.client); });
  task_ = runtime_.async([this] { run(); });
  SpanQueue::instance().open(settings_.sampler);
}

OtlpExporter::~OtlpExporter() {
  SpanQueue::close();
  is_stopping_ = true;
  if (!has_stopped_.wait(now() + kFlushTimeout))
    log::warn("the collector is too slow, so the last spans are lost");
  task_.reset();
}

// It polls, so that ending a span never has to wake a thread.
template <class Condition>
void OtlpExporter::pause_for(Duration length, Condition ends_early) {
  for (const TimePoint due = now() + length; now() < due && !is_stopping_ && !ends_early();)
    sleep_until(std::min(due, now() + kCheckInterval));
}

void OtlpExporter::run() {
  for (bool is_last = false; !is_last;) {
    pause_for(settings_.delay, [] { return SpanQueue::instance().is_filling(); });
    is_last = is_stopping_;
    send_queued();
  }
  has_stopped_.set();
}

void OtlpExporter::send_queued() {
  const SpanQueue::Batch batch = SpanQueue::instance().take();
  Spans rest{batch};
  try {
    while (!rest.empty()) {
      const Spans some = rest.first(std::min(rest.size(), kSpansPerPost));
      if (!deliver(some)) break;
      rest = rest.subspan(some.size());
    }
  } catch (const std::exception& error) {
    if (loss_log_.admit()) log::warn("cannot export spans, so they are dropped", {{"error", error.what()}});
  }
  SpanQueue::instance().dropped.add_shared(rest.size());
}

// Posts until the collector takes or refuses the spans, and counts them. It gives up, and returns false, when
// the process is ending or newer spans need the room.
bool OtlpExporter::deliver(Spans spans) {
  SpanQueue& queue = SpanQueue::instance();
  const std::string message = encode_otlp(settings_.resource.attributes, spans);
  const std::uint64_t dropped_before = queue.dropped.value();
  for (;;) {
    const bool is_last_attempt = is_stopping_;
    const ExportResult result = post_to_collector(*client_, settings_, message);
    if (result.kind != ExportResult::Kind::kTryAgain) {
      doublings_ = 0;
      const std::uint64_t lost = result.kind == ExportResult::Kind::kRefused
                                     ? spans.size()
                                     : std::min<std::uint64_t>(result.rejected, spans.size());
      queue.dropped.add_shared(lost);
      queue.exported.add_shared(spans.size() - lost);
      if (!result.complaint.empty() && loss_log_.admit()) {
        log::warn(lost > 0 ? "cannot export spans, so they are dropped" : "the collector has a warning",
                  {{"error", result.complaint}, {"dropped", lost}});
      }
      return true;
    }
    if (retry_log_.admit()) log::warn("cannot export spans for now", {{"error", result.complaint}});
    back_off(result.retry_after);
    if (is_last_attempt || queue.dropped.value() != dropped_before) return false;
  }
}

// A shutdown cuts the exporter's own pause short, but not the one that the collector asked for.
void OtlpExporter::back_off(Duration retry_after) {
  const std::uint32_t half = (kFirstPauseMilliseconds << doublings_) / 2;
  doublings_ = std::min(doublings_ + 1, kMaxPauseDoublings);
  sleep_for(retry_after);
  pause_for(std::chrono::milliseconds{half + random_below(half)}, [] { return false; });
}

}  // namespace weft::detail

#include "server/streaming/backlog.h"

#include <new>

namespace weft::detail {
namespace {

// A frame costs more than its bytes, so a backlog of empty ones is bounded too.
std::size_t queued_size(const SharedFrame& frame) noexcept { return frame->bytes.size() + 64; }

}  // namespace

Queued Backlog::add(const SharedFrame& frame, std::size_t max_size, Environment& environment) noexcept {
  const std::size_t before = more_ ? more_->total_size : first_ ? queued_size(first_) : 0;
  const std::size_t after = before + queued_size(frame);
  const Queued queued = after > max_size / 2 ? Queued::kButBehind : Queued::kYes;
  if (!first_) {
    first_ = frame;
    return queued;
  }
  try {
    if (!more_) more_ = std::make_unique<More>(environment.backlogs);
    // Subscribers share a frame, and so its cost.
    more_->memory += sizeof(frame) + queued_size(frame) / frame->use_count();
    if (after <= max_size && more_->permit.try_resize(more_->memory / kMaxBatched * kMaxBatched)) {
      more_->frames.push_back(frame);
      more_->total_size = after;
      return queued;
    }
    environment.refusals.count(RefusalCause::kSlowSubscriber);
  } catch (const std::bad_alloc&) {
    environment.refusals.count(RefusalCause::kMemory);
  }
  *this = {};
  return Queued::kDropped;
}

}  // namespace weft::detail

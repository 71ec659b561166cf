#include "runtime/account/tracer.h"

#include <algorithm>
#include <thread>

namespace weft::detail {

bool Tracer::try_start(Trace& trace) noexcept {
  if (is_taken_.exchange(true)) return false;
  events_ = trace.events.data();
  capacity_ = trace.events.size();
  request_ids_ = trace.request_ids;
  request_ids_size_ = 0;
  done_ = 0;
  trace.begin = now();
  claimed_ = 0;
  is_on_ = true;
  return true;
}

void Tracer::stop(Trace& trace) noexcept {
  is_on_ = false;
  const std::uint64_t drawn = claimed_.exchange(kClosed);
  while (done_ != drawn) std::this_thread::yield();
  const std::size_t kept = std::min<std::uint64_t>(drawn, trace.events.size());
  trace.dropped = drawn - kept;
  trace.events.erase(trace.events.begin() + static_cast<std::ptrdiff_t>(kept), trace.events.end());
  trace.end = now();
  is_taken_ = false;
}

void Tracer::add(const TraceEvent& event, std::string_view request_id) noexcept {
  const std::uint64_t number = claimed_.fetch_add(1, std::memory_order_acquire);
  if (number >= kClosed) return;
  if (number < capacity_) {
    TraceEvent& kept = events_[number] = event;
    const std::size_t at = request_ids_size_.fetch_add(request_id.size(), std::memory_order_relaxed);
    if (at + request_id.size() < request_ids_.size()) {
      kept.request_at = static_cast<std::uint32_t>(at);
      kept.request_size = static_cast<std::uint32_t>(request_id.copy(&request_ids_[at], request_id.size()));
    }
  }
  done_.fetch_add(1, std::memory_order_release);
}

}  // namespace weft::detail

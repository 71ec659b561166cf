#include "server/overload/memory_budget.h"

#include <malloc.h>

#include <algorithm>
#include <utility>

namespace weft::detail {
namespace {

// The rest is for requests that were let in, and for the sockets of those that are being refused.
constexpr std::uint64_t kPercentOfLimit = 80;

// Far from the mark, memory cannot reach it before the next reading.
constexpr Duration kReadingInterval = 2ms;
constexpr std::uint64_t kMostGrowthPerInterval = std::uint64_t{8} << 20;
constexpr int kLargeBlock = 1 << 20;
constexpr Duration kTrimInterval = 250ms;

std::uint64_t mark_below(std::optional<std::uint64_t> limit) noexcept {
  return limit ? *limit / 100 * kPercentOfLimit : UINT64_MAX;
}

}  // namespace

MemoryBudget::MemoryBudget(std::optional<std::uint64_t> mark)
    : follows_limit_(!mark),
      mark_(mark.value_or(mark_below(gauge_.limit()))),
      is_on_(mark_ != UINT64_MAX),
      readings_(kReadingInterval),
      trims_(kTrimInterval) {
  // Left to itself, malloc learns from large bodies to keep tens of megabytes for each thread, which not even
  // malloc_trim gives back.
  if (is_on_) {
    mallopt(M_MMAP_THRESHOLD, kLargeBlock);
    mallopt(M_TRIM_THRESHOLD, 2 * kLargeBlock);
  }
}

bool MemoryBudget::has_room_for_request(TimePoint now) {
  refresh(now);
  return used_.load(std::memory_order_relaxed) < mark_;
}

// A mark that was given is for this process, whoever shares its cgroup.
std::uint64_t MemoryBudget::read_usage() const noexcept {
  return follows_limit_ ? gauge_.used() : gauge_.resident();
}

void MemoryBudget::refresh(TimePoint time) {
  if (!readings_.take_turn(time)) return;
  if (follows_limit_) mark_ = mark_below(gauge_.limit());
  const std::uint64_t mark = mark_;
  std::uint64_t used = read_usage();
  // What finished requests have freed may still be with malloc, and would keep the server shut for ever.
  if (used >= mark / 4 * 3 && trims_.take_turn(time)) {
    malloc_trim(0);
    used = read_usage();
  }
  used_.store(used, std::memory_order_relaxed);
  const std::uint64_t intervals =
      std::clamp<std::uint64_t>((mark - std::min(used, mark)) / kMostGrowthPerInterval, 1, 50);
  readings_.put_off_until(time + kReadingInterval * intervals);
}

// Bodies stop short of the mark, so that they cannot shut out small requests.
bool MemoryBudget::claim(std::uint64_t size) {
  refresh(now());
  const std::uint64_t most = mark_ / 8 * 7;
  if (size > most) return false;
  if (claimed_.fetch_add(size) + size + used_.load() <= most) return true;
  claimed_ -= size;
  return false;
}

bool MemoryClaim::reserve(std::uint64_t size) {
  if (!budget_ || !budget_->is_on_) return true;
  release();
  if (!budget_->claim(size)) {
    was_denied_.store(true, std::memory_order_relaxed);
    return false;
  }
  size_ = size;
  return true;
}

void MemoryClaim::fill(std::uint64_t size) noexcept {
  size = std::min(size, size_);
  if (size == 0) return;
  size_ -= size;
  budget_->used_ += size;
  budget_->claimed_ -= size;
}

void MemoryClaim::release() noexcept {
  if (size_ > 0) budget_->claimed_ -= std::exchange(size_, 0);
}

}  // namespace weft::detail

// Who is served next and who is refused, among those that wait for one scarce thing. The rules:
//
//   1. They are served in arrival order, and nobody is refused until one has really waited for the bound.
//   2. After that the line is *overloaded*. It serves the newest first, and refuses those that have waited
//      for kWaitInOverload, except the newest few. That ends after two kTrials with no refusal.
//   3. Clients that retry at once would keep an overload going for ever. So after every ten kTrials, the
//      short limit is suspended for one. If the line does not grow meanwhile, the overload is over.
//   4. Clients that give up before the bound would never trigger it. So while many are abandoned, and for
//      a kTrial after the last of those, the line serves the newest first.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <optional>

#include <weft/detail/list.h>

#include "runtime/policy/constants.h"

namespace weft::detail {

template <class Entry>
void insert_by_arrival(List<Entry>& entries, Entry& entry) noexcept {
  Entry* previous = entries.back();
  while (previous && previous->arrived > entry.arrived) previous = previous->list_previous;
  entries.insert_after(previous, entry);
}

/// An Entry is a ListNode with a TimePoint `arrived`. The caller serialises all calls.
template <class Entry>
class WaitingLine {
 public:
  bool empty() const noexcept { return size_ == 0; }
  int size() const noexcept { return size_; }
  bool contains(Entry& entry) const noexcept { return entries_.contains(entry); }
  bool is_overloaded(TimePoint now) const noexcept { return now < overloaded_until_; }
  bool is_reversed(TimePoint now) const noexcept {
    return is_overloaded(now) || are_many_abandoned() || now < reversed_until_;
  }

  void add(Entry& entry) noexcept {
    entries_.push_back(entry);
    ++size_;
  }
  /// For one that may have been in the line before, and gets its place back.
  void add_by_arrival(Entry& entry) noexcept {
    insert_by_arrival(entries_, entry);
    ++size_;
  }
  void remove(Entry& entry) noexcept {
    entries_.remove(entry);
    --size_;
  }

  /// The one to serve next, which stays in the line.
  Entry* next(TimePoint now) const noexcept { return is_reversed(now) ? entries_.back() : entries_.front(); }

  /// One that the caller must remove and refuse, or null. Call it often while anyone waits.
  Entry* overdue(TimePoint now, Duration bound) noexcept {
    const bool is_strict = is_overloaded(now) && !is_on_trial(now) && size_ > kFew;
    Entry* const oldest = entries_.front();
    if (!oldest || now - oldest->arrived < (is_strict ? std::min(bound, policy::kWaitInOverload) : bound))
      return nullptr;
    if (!is_overloaded(now)) plan_trial(now);
    overloaded_until_ = now + kOverloadLasts;
    return oldest;
  }

  /// One has been served, or was abandoned by a hang-up or a deadline because it had to wait.
  void note_outcome(bool is_abandoned, TimePoint now) noexcept {
    abandoned_ = abandoned_ << 1 | (is_abandoned ? 1U : 0U);
    if (is_abandoned && are_many_abandoned()) reversed_until_ = now + policy::kTrial;
  }

 private:
  static constexpr int kFew = 2;
  static constexpr Duration kOverloadLasts = 2 * policy::kTrial;

  bool are_many_abandoned() const noexcept { return std::popcount(abandoned_) >= policy::kManyAbandoned; }

  void plan_trial(TimePoint now) noexcept {
    trial_at_ = now + 10 * policy::kTrial;
    size_at_trial_.reset();
  }

  // Whether the short limit is suspended. It also begins and ends the trials.
  bool is_on_trial(TimePoint now) noexcept {
    if (now < trial_at_) return false;
    if (!size_at_trial_) {
      size_at_trial_ = size_;
      trial_at_ = now;
      overloaded_until_ = now + kOverloadLasts;
    }
    if (now < trial_at_ + policy::kTrial) return true;
    const bool is_over = size_ <= *size_at_trial_ + kFew;
    if (is_over) overloaded_until_ = kLongAgo;
    plan_trial(now);
    return is_over;
  }

  List<Entry> entries_;
  int size_ = 0;
  std::uint32_t abandoned_ = 0;  // A bit for each of the last outcomes.
  static_assert(std::numeric_limits<std::uint32_t>::digits == policy::kSamples);
  TimePoint overloaded_until_ = kLongAgo;
  TimePoint reversed_until_ = kLongAgo;
  TimePoint trial_at_ = kNever;
  std::optional<int> size_at_trial_;
};

}  // namespace weft::detail

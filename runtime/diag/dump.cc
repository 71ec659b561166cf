#include "runtime/diag/dump.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>

#include "runtime/context/spawn.h"
#include "runtime/diag/fiber_walk.h"
#include "runtime/diag/thread_report.h"
#include "runtime/state/runtime_state.h"

namespace weft::detail {
namespace {

std::string_view state_of(const FiberSnapshot& snapshot, const ThreadReport* thread) noexcept {
  if (snapshot.is_parked) return snapshot.is_hibernating ? "hibernating" : "waiting";
  if (thread && thread->has_crashed) return "crashed";
  if (!thread || thread->state == WorkerState::kReturning) return "runnable";
  if (thread->state == WorkerState::kBlocked) return "blocked";
  return thread->state == WorkerState::kBackground ? "background" : "running";
}

// Drops the scheduler's own frames. They are the same for every wait, and the group already names the kind of
// wait.
std::vector<Frame> without_parking(std::vector<Frame> frames) {
  const auto first = std::ranges::find_if_not(frames, [](const Frame& frame) {
    return frame.function.starts_with("weft::detail::Worker::") ||
           frame.function.starts_with("weft::detail::Wait::") || frame.place.starts_with("sched/wait.");
  });
  frames.erase(frames.begin(), first);
  return frames;
}

using Rank = std::tuple<bool, bool, bool, bool, std::uint64_t>;

Rank rank_of(const Dump::Group& group) noexcept {
  const bool has_thread = group.state == "running" || group.state == "background" || group.state == "blocked";
  return {group.state == "crashed", group.is_orphan, has_thread, group.state != "hibernating", group.count};
}

class Grouper {
 public:
  Grouper(RuntimeState& runtime, const DumpFilter& filter) : filter_(filter) {
    for (ThreadReport& report : report_threads(runtime))
      threads_.try_emplace(report.fiber_id, std::move(report));
  }

  void add(const FiberSnapshot& snapshot) {
    const FiberInfo& fiber = snapshot.fiber;
    const auto found = snapshot.is_parked ? threads_.end() : threads_.find(fiber.id);
    const ThreadReport* thread = found != threads_.end() ? &found->second : nullptr;
    const std::string_view state = state_of(snapshot, thread);
    const Duration parked_for =
        snapshot.is_parked ? std::max(time_ - snapshot.parked_at, Duration{}) : Duration{};
    const Duration age = thread ? thread->held : parked_for;
    if (!is_wanted(snapshot, state, age)) return;

    const bool waits = fiber.wait_kind != WaitKind::kNone && state != "runnable";
    const Key key{snapshot.is_orphan,
                  state,
                  fiber.request ? fiber.request : "",
                  site_key(fiber.spawn_site),
                  waits ? site_key(fiber.wait_site) : SiteKey{},
                  thread ? std::string_view{thread->system_call} : "",
                  thread ? thread->stack : snapshot.stack};
    const auto [entry, is_new] = groups_.try_emplace(key);
    Dump::Group& group = entry->second;
    if (is_new) {
      group = {state, snapshot.is_orphan, fiber.request ? fiber.request : "", to_string(fiber.spawn_site)};
      if (thread && !thread->system_call.empty()) group.doing = "is in " + thread->system_call;
      if (waits) {
        group.doing = phrase(fiber.wait_kind);
        group.waits_at = place_of_wait(fiber.wait_site, std::get<CallStack>(key));
      }
    }
    ++group.count;
    group.min_age = std::min(group.min_age, age);
    group.max_age = std::max(group.max_age, age);
    keep_if_among_oldest(group.members, snapshot, age);
  }

  Dump finish() {
    std::multimap<Rank, Dump::Group*, std::greater<>> ranked;  // Equals stay in the order of their keys.
    for (auto& [key, group] : groups_) {
      group.stack = without_parking(symbolize(std::get<CallStack>(key)));
      std::ranges::sort_heap(group.members, std::greater{}, &Dump::Member::age);
      ranked.emplace(rank_of(group), &group);
    }
    Dump dump;
    for (const auto& [rank, group] : ranked) {
      dump.fibers += group->count;
      dump.groups.push_back(std::move(*group));
    }
    return dump;
  }

 private:
  using SiteKey = std::pair<std::uint_least32_t, std::string_view>;
  using Key =
      std::tuple<bool, std::string_view, std::string_view, SiteKey, SiteKey, std::string_view, CallStack>;

  static SiteKey site_key(std::source_location site) noexcept { return {site.line(), site.file_name()}; }

  bool is_wanted(const FiberSnapshot& snapshot, std::string_view state, Duration age) const {
    if (filter_.state && (filter_.state == "orphaned" ? !snapshot.is_orphan : filter_.state != state))
      return false;
    if (filter_.route && (!snapshot.fiber.request || filter_.route != snapshot.fiber.request)) return false;
    if (filter_.request && (!snapshot.fiber.request || filter_.request != snapshot.request_id.to_string()))
      return false;
    return age >= filter_.min_age;
  }

  // A heap, with the youngest on top.
  void keep_if_among_oldest(std::vector<Dump::Member>& members, const FiberSnapshot& snapshot,
                            Duration age) const {
    if (members.size() == filter_.max_listed) {
      if (members.empty() || age <= members.front().age) return;
      std::ranges::pop_heap(members, std::greater{}, &Dump::Member::age);
      members.pop_back();
    }
    members.push_back(
        {snapshot.fiber.id, snapshot.fiber.parent_id,
         snapshot.fiber.request && !snapshot.is_hibernating ? snapshot.request_id.to_string() : "", age});
    std::ranges::push_heap(members, std::greater{}, &Dump::Member::age);
  }

  const DumpFilter& filter_;
  const TimePoint time_ = now();
  std::unordered_map<std::uint64_t, ThreadReport> threads_;
  std::map<Key, Dump::Group> groups_;
};

}  // namespace

Dump take_dump(RuntimeState& runtime, const DumpFilter& filter) {
  Grouper grouper{runtime, filter};
  FiberWalk::run(runtime.root(), FiberWalk::Depth::kStacks,
                 [&](const FiberSnapshot& snapshot) { grouper.add(snapshot); });
  return grouper.finish();
}

}  // namespace weft::detail

#include "runtime/diag/cpu_profile.h"

#include <algorithm>
#include <atomic>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <tuple>

#include <fmt/core.h>

#include "runtime/account/cpu_account.h"
#include "runtime/account/tenant_table.h"
#include "runtime/account/thread_probe.h"
#include "runtime/base/random.h"
#include "runtime/sched/sampler.h"

namespace weft::detail {
namespace {

// A thread that starts during a profile is not sampled for up to this long.
constexpr Duration kScanInterval = 50ms;
// So that a long profile of varied code has bounded memory. Further stacks keep only their innermost frame.
constexpr std::size_t kMaxDistinctStacks = 16'384;

/// Has one thread sampled while it lives. Like preemption it uses a timer on the thread's CPU clock, whose
/// signal needs no privilege and interrupts no system call.
class SampleTimer {
 public:
  explicit SampleTimer(pid_t thread) noexcept {
    // What pthread_getcpuclockid computes, which takes no kernel thread id.
    const auto clock = static_cast<clockid_t>(~static_cast<unsigned>(thread) << 3 | 6);
    timer_ = make_signal_timer(clock, thread, kSampleTimer);
    if (!timer_) return;  // The thread has just ended.
    // With a whole first period, threads that each use less than one would never be sampled.
    const Duration first{1 + random_below(static_cast<std::uint32_t>(CpuProfile::kPeriod.count()))};
    const itimerspec times{.it_interval = to_timespec(CpuProfile::kPeriod), .it_value = to_timespec(first)};
    timer_settime(*timer_, 0, &times, nullptr);
  }
  SampleTimer(const SampleTimer&) = delete;
  SampleTimer& operator=(const SampleTimer&) = delete;
  ~SampleTimer() {
    if (timer_) timer_delete(*timer_);
  }

 private:
  std::optional<timer_t> timer_;
};

class CpuRecording {
 public:
  void run(Duration length) {
    collect_cpu_samples([](const CpuSample&) {});  // An earlier profile may have left some.
    for (const TimePoint end = later(now(), length); now() < end;) {
      follow_threads();
      sleep_until(std::min(now() + kScanInterval, end));
      collect_cpu_samples([this](const CpuSample& sample) { add(sample); });
    }
    timers_.clear();
  }

  std::vector<CpuProfile::Entry> entries() const {
    std::map<std::uintptr_t, std::vector<Frame>> frames_at;
    std::vector<CpuProfile::Entry> entries;
    for (const auto& [key, samples] : counts_) {
      const auto& [stack, account, tenant, thread] = key;
      CpuProfile::Entry entry{.route = account ? account->name() : "", .tenant = tenant, .samples = samples};
      for (const std::uintptr_t address : stack.addresses()) {
        const auto [known, is_new] = frames_at.try_emplace(address);
        if (is_new) known->second = symbolize({1, {address}});
        entry.stack.insert(entry.stack.end(), known->second.begin(), known->second.end());
      }
      if (!thread.empty()) entry.stack.push_back({.function = "[" + thread + "]"});
      entries.push_back(std::move(entry));
    }
    return entries;
  }

 private:
  /// The stack, the route, the tenant's name, and off a fiber the thread's name.
  using Key = std::tuple<CallStack, const CpuAccount*, std::string, std::string>;

  void follow_threads() {
    std::set<pid_t> alive;
    for (const auto& task : std::filesystem::directory_iterator{"/proc/self/task"})
      alive.insert(std::stoi(task.path().filename()));
    std::erase_if(timers_, [&](const auto& each) { return !alive.contains(each.first); });
    for (const pid_t thread : alive) timers_.try_emplace(thread, thread);
  }

  const std::string& name_of_thread(pid_t thread) {
    const auto [entry, is_new] = thread_names_.try_emplace(thread, "a thread that has ended");
    if (is_new) std::getline(std::ifstream{fmt::format("/proc/self/task/{}/comm", thread)}, entry->second);
    return entry->second;
  }

  void add(const CpuSample& sample) {
    Key key{sample.stack, sample.account, sample.tenant ? sample.tenant->name() : "",
            sample.is_on_fiber ? "" : name_of_thread(sample.thread)};
    if (counts_.size() >= kMaxDistinctStacks && !counts_.contains(key))
      key = {CallStack{1, {sample.stack.frames[0]}}, sample.account, "", ""};
    counts_[key] += sample.periods;
  }

  std::map<pid_t, SampleTimer> timers_;
  std::map<pid_t, std::string> thread_names_;
  std::map<Key, std::uint64_t> counts_;
};

}  // namespace

std::optional<CpuProfile> record_cpu_profile(Duration length) {
  static Mutex mutex;
  const std::unique_lock guard{mutex, std::try_to_lock};
  if (!guard) return std::nullopt;
  CpuRecording recording;
  recording.run(length);
  return CpuProfile{length, recording.entries()};
}

}  // namespace weft::detail

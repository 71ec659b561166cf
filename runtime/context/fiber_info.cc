#include "runtime/context/fiber_info.h"

#include <algorithm>
#include <map>
#include <vector>

#include "runtime/context/spawn.h"
#include "runtime/sched/fiber.h"

namespace weft::detail {
namespace {

std::string describe_activity(const FiberInfo& fiber) {
  std::string text;
  if (fiber.id != 0) {
    text = " (spawned at " + to_string(fiber.spawn_site);
    if (fiber.request) text += std::string{", for "} + fiber.request;
    text += ")";
  }
  text += std::string{" "} + phrase(fiber.wait_kind);
  if (fiber.wait_kind != WaitKind::kNone) text += " at " + to_string(fiber.wait_site);
  return text;
}

}  // namespace

const char* phrase(WaitKind kind) noexcept {
  switch (kind) {
    case WaitKind::kNone:
      break;
    case WaitKind::kSleep:
      return "sleeps";
    case WaitKind::kSend:
      return "waits to send on a channel";
    case WaitKind::kReceive:
      return "waits to receive from a channel";
    case WaitKind::kSelect:
      return "waits in a select";
    case WaitKind::kMutex:
      return "waits for a Mutex";
    case WaitKind::kSharedMutex:
      return "waits for a SharedMutex";
    case WaitKind::kCondition:
      return "waits on a ConditionVariable";
    case WaitKind::kSemaphore:
      return "waits for a Semaphore";
    case WaitKind::kWaitGroup:
      return "waits for a WaitGroup";
    case WaitKind::kJoin:
      return "waits for its children";
    case WaitKind::kContext:
      return "waits for its context to end";
    case WaitKind::kBlockingCall:
      return "waits for a blocking call";
    case WaitKind::kRead:
      return "waits to read";
    case WaitKind::kAdmission:
      return "waits for its turn to start";
    case WaitKind::kMemory:
      return "waits for memory";
    case WaitKind::kWrite:
      return "waits to write";
  }
  return "does not wait";
}

FiberInfo inspect(Waiter& waiter) noexcept {
  FiberInfo info{.wait_site = waiter.wait_site.load(std::memory_order_relaxed),
                 .wait_kind = waiter.wait_kind.load(std::memory_order_relaxed)};
  if (const Fiber* fiber = waiter.fiber()) {
    info.id = fiber->id();
    info.parent_id = fiber->parent_id();
    info.spawn_site = fiber->spawn_site();
    info.daemon = fiber->daemon;
  }
  return info;
}

std::string name_of(const FiberInfo& fiber) {
  return fiber.id == 0 ? "a plain thread" : "fiber " + std::to_string(fiber.id);
}

std::string describe(const FiberInfo& fiber) { return name_of(fiber) + describe_activity(fiber); }

std::string describe(std::span<const FiberInfo> fibers) {
  struct Kind {
    const FiberInfo* first;
    std::size_t others = 0;
  };
  std::vector<Kind> kinds;
  std::map<std::string, std::size_t> positions;
  for (const FiberInfo& fiber : fibers) {
    const auto [entry, is_new] = positions.try_emplace(describe_activity(fiber), kinds.size());
    is_new ? kinds.push_back({&fiber}) : void(++kinds[entry->second].others);
  }
  std::string text;
  for (const auto& [first, others] : kinds) {
    text += "\n  " + describe(*first);
    if (others > 0) text += ", like " + std::to_string(others) + " more";
  }
  return text;
}

}  // namespace weft::detail

#include "runtime/state/debugger_map.h"

#include <array>
#include <atomic>
#include <cstddef>

#include "runtime/context/request_scope.h"
#include "runtime/sched/worker.h"

// GCC and clang both give a true offset for a class with virtual functions, as long as no base is virtual.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Winvalid-offsetof"

namespace weft::detail {

// Where things are in the runtime's objects, since a release build describes no types to the debugger. The
// script reads these words in this order.
struct DebuggerMap {
  std::size_t next_scope = offsetof(Scope, list_next);
  std::size_t children = offsetof(Scope, children_);
  std::size_t members = offsetof(Scope, members_);
  std::size_t owner = offsetof(Scope, owner_);
  std::size_t request = offsetof(Scope, request_);
  std::size_t account = offsetof(RequestScope, job_) + offsetof(Job, account);
  std::size_t account_name = offsetof(CpuAccount, text_);
  std::size_t next_member = offsetof(Waiter, list_next);
  std::size_t word = offsetof(Waiter, word_);
  std::size_t is_fiber = offsetof(Waiter, is_fiber_);
  std::size_t wait_site = offsetof(Waiter, wait_site);
  std::size_t waiter_in_fiber = offsetof(Fiber, list_next) - offsetof(Waiter, list_next);
  std::size_t id = offsetof(Fiber, id_);
  std::size_t spawn_site = offsetof(Fiber, spawn_site_);
  std::size_t stack = offsetof(Fiber, stack);
  std::size_t parked_frame = offsetof(Stack, parked_frame);
  std::size_t memory = offsetof(Stack, memory);
  std::array<std::atomic<const Scope*>, 8> roots{};
};

// gdb loses track of a variable that went through link-time optimisation, but not of a section.
[[gnu::used, gnu::section(".weft_map")]] constinit DebuggerMap debugger_map;

DebuggerEntry::DebuggerEntry(const Scope& root) noexcept : root_(root) {
  for (std::atomic<const Scope*>& slot : debugger_map.roots) {
    if (const Scope* none = nullptr; slot.compare_exchange_strong(none, &root)) return;
  }
}

DebuggerEntry::~DebuggerEntry() {
  for (std::atomic<const Scope*>& slot : debugger_map.roots) {
    if (slot == &root_) slot = nullptr;
  }
}

}  // namespace weft::detail

#pragma GCC diagnostic pop

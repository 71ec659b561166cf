#include "runtime/context/root_scope.h"

#include <thread>

#include "runtime/base/section.h"
#include "runtime/base/thread_local.h"

namespace weft::detail {
namespace {

Lock registry_lock;
RootScope* oldest_registered = nullptr;

}  // namespace

RootScope::RootScope(const RuntimeOptions& options, Scheduler::Mode mode)
    : Scope(nullptr, {}), owned_scheduler_(options, mode) {
  scheduler_ = &owned_scheduler_;
}

RootScope& RootScope::above(Scope& scope) noexcept {
  Scope* top = &scope;
  while (top->parent_) top = top->parent_;
  return static_cast<RootScope&>(*top);
}

void RootScope::register_as_default() noexcept {
  const Critical critical{registry_lock};
  RootScope** link = &oldest_registered;
  while (*link) link = &(*link)->next_registered_;
  *link = this;
}

void RootScope::deregister() noexcept {
  const Critical critical{registry_lock};
  RootScope** link = &oldest_registered;
  while (*link && *link != this) link = &(*link)->next_registered_;
  if (*link) *link = next_registered_;
}

void RootScope::ForeignSpawnGuard::exempt_this_thread(const Scheduler& scheduler) noexcept {
  weft_thread.serves = &scheduler;
}

RootScope::ForeignSpawnGuard::ForeignSpawnGuard(RootScope& root) noexcept {
  const bool is_exempt = weft_thread.serves == &root.owned_scheduler_;
  std::uint32_t spawns = root.foreign_spawns_.load();
  do {
    if (spawns >= kClosed && !is_exempt) return;
  } while (!root.foreign_spawns_.compare_exchange_weak(spawns, spawns + 1));
  root_ = &root;
}

RootScope::ForeignSpawnGuard::~ForeignSpawnGuard() {
  if (root_) --root_->foreign_spawns_;
}

void RootScope::close_to_foreign_spawns() noexcept {
  foreign_spawns_ |= kClosed;
  while (foreign_spawns_ != kClosed) std::this_thread::sleep_for(20us);
}

void CurrentScope::borrow_root() noexcept {
  const Critical critical{registry_lock};
  scope_ = oldest_registered;
  if (scope_) scope_->retain();
  root_.reset(scope_);
}

}  // namespace weft::detail

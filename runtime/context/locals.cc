#include <atomic>
#include <memory>

#include <weft/fiber_local.h>

#include "runtime/context/group.h"
#include "runtime/sched/waiter.h"

namespace weft::detail {

struct Local {
  std::uint64_t key;
  const LocalType* type;
  void* value = nullptr;
  Local* next = nullptr;
};

std::uint64_t new_local_key() noexcept {
  static std::atomic<std::uint64_t> last{0};
  return ++last;
}

void* find_or_create_local(std::uint64_t key, const LocalType& type) {
  Waiter& self = Waiter::current();
  for (const Local* local = self.locals; local; local = local->next) {
    if (local->key == key) return local->value;
  }
  auto local = std::make_unique<Local>(Local{key, &type});
  local->value = type.create();
  local->next = self.locals;
  self.locals = local.release();
  return self.locals->value;
}

void end_task(Waiter& self) noexcept {
  // The newest first. A destructor may use another FiberLocal, and so add to the list.
  while (self.locals) {
    const std::unique_ptr<Local> local{std::exchange(self.locals, self.locals->next)};
    local->type->destroy(local->value);
  }
  if (self.groups) Group::disown_all(self);
  self.grace_end = kLongAgo;
}

}  // namespace weft::detail

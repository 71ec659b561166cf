#include "runtime/ext/wakeup.h"

#include "runtime/base/section.h"

namespace weft::detail {

void Wakeup::notify() noexcept {
  const Critical critical{lock_};
  if (waiter_) waiter_->notify();
}

void Wakeup::set_and_notify(std::atomic<bool>& flag) noexcept {
  const Critical critical{lock_};
  flag = true;
  if (waiter_) waiter_->notify();
}

void Wakeup::set_waiter(Waiter* waiter) noexcept {
  const Critical critical{lock_};
  waiter_ = waiter;
}

}  // namespace weft::detail

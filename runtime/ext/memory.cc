#include "runtime/ext/memory.h"

namespace weft::detail {

MemoryBudget::Open::Open(MemoryBudget& budget, std::optional<std::uint64_t> max_memory) noexcept
    : pressure_(Worker::current()->scheduler().memory()),
      limit_{.resident = max_memory, .found_tight = &budget.found_tight} {
  budget.pressure_ = &pressure_;
  pressure_.add(limit_);
}

bool MemoryPermit::try_resize(std::uint64_t size) noexcept {
  const auto wanted = static_cast<Bytes>(size);
  if (wanted > std::max(size_, kFree) && !use_.has_room_for(wanted - size_)) {
    const bool is_small = 2 * wanted * use_.holders_.load(kRelaxed) < use_.held_.load(kRelaxed);
    if (!is_small || use_.budget_.is_short()) return false;
  }
  resize(size);
  return true;
}

void MemoryPermit::change_to(Bytes size) noexcept {
  const Bytes before = std::exchange(size_, size);
  if (size == before) return;
  use_.held_.fetch_add(size - before, kRelaxed);
  use_.budget_.pressure_->permitted.fetch_add(size - before, kRelaxed);
  if (size == 0 || before == 0) use_.holders_.fetch_add(size > 0 ? 1 : -1, kRelaxed);
}

}  // namespace weft::detail

#include "runtime/account/cpu_account.h"

#include <map>

#include <weft/sync.h>

namespace weft::detail {

CpuAccount& CpuAccount::named(const std::string& name) {
  static Mutex mutex;
  static auto& accounts = *new std::map<std::string, CpuAccount>;
  const std::scoped_lock guard{mutex};
  return accounts.try_emplace(name, name).first->second;
}

Duration CpuAccount::cpu_time() const noexcept {
  Duration sum{};
  for (const Shard& shard : shards_) sum += Duration{shard.nanoseconds.value()};
  return sum;
}

}  // namespace weft::detail

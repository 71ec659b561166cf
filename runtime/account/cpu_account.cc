#include "runtime/account/cpu_account.h"

#include <map>

#include <weft/sync.h>

namespace weft::detail {
namespace {

struct Accounts {
  Mutex mutex;
  std::map<std::string, CpuAccount> by_name;
};

Accounts& all_accounts() {
  static auto& accounts = *new Accounts;
  return accounts;
}

}  // namespace

CpuAccount& CpuAccount::named(const std::string& name) {
  const std::scoped_lock guard{all_accounts().mutex};
  return all_accounts().by_name.try_emplace(name, name).first->second;
}

const CpuAccount* CpuAccount::at(std::uintptr_t address) {
  const std::scoped_lock guard{all_accounts().mutex};
  for (const auto& [name, account] : all_accounts().by_name) {
    if (reinterpret_cast<std::uintptr_t>(&account) == address) return &account;
  }
  return nullptr;
}

Duration CpuAccount::cpu_time() const noexcept {
  Duration sum{};
  for (const Shard& shard : shards_) sum += Duration{shard.nanoseconds.value()};
  return sum;
}

}  // namespace weft::detail

#include "data/postgres/statement.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "runtime/ext/base.h"

namespace weft::detail::pg {
namespace {

constexpr Duration kFirstExclusion = 30s;
constexpr int kMaxDoublings = 7;
// With what else each statement holds, this is about two thousand ordinary ones.
constexpr std::size_t kMaxBytes = std::size_t{2} << 20;

std::size_t footprint(std::string_view text) noexcept { return 2 * text.size() + 2 * sizeof(Statement); }

}  // namespace

void Statement::set_facts(Facts facts) {
  learnt_.call([&] {
    facts_ = std::move(facts);
    has_facts_ = true;
  });
}

void Statement::note_own_run(bool was_quick, TimePoint time) noexcept {
  if (may_be_shared() || !is_harmless() || time < unshared_until_.load()) return;
  quick_runs_ = was_quick ? quick_runs_ + 1 : quick_runs_ / 2;
}

void Statement::stop_sharing(bool was_slow) noexcept {
  if (quick_runs_.exchange(0) >= kQuickRunsToShare && was_slow)
    unshared_until_ = now() + kFirstExclusion * (1 << std::min(strikes_++, kMaxDoublings));
}

// A program that builds its texts would fill any table, so a full one starts again.
std::shared_ptr<Statement> Statements::find(std::string_view text) {
  std::unique_lock lock{mutex_};
  if (const auto found = by_text_.find(text); found != by_text_.end()) return found->second;
  const std::uint64_t id = ++last_id_;
  lock.unlock();
  auto statement = std::make_shared<Statement>(text, id);
  if (footprint(text) > kMaxBytes / 16) return statement;
  lock.lock();
  bytes_ += footprint(text);
  if (bytes_ > kMaxBytes) {
    by_text_.clear();
    bytes_ = footprint(text);
  }
  return by_text_.try_emplace(statement->text, statement).first->second;
}

void Statements::forget(const Statement& statement) noexcept {
  const std::scoped_lock guard{mutex_};
  if (const auto found = by_text_.find(statement.text);
      found != by_text_.end() && found->second->id == statement.id)
    by_text_.erase(found);
}

}  // namespace weft::detail::pg

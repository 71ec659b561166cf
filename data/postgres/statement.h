#pragma once

#include <libpq-fe.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <weft/sync.h>

#include "data/postgres/sql_shape.h"

namespace weft::detail::pg {

/// One text, and what has been learnt about it. Thread-safe.
class Statement {
 public:
  /// What only the server knows.
  struct Facts {
    /// Of each parameter: the type of a bytea or of an array of them, or zero for any other.
    std::vector<Oid> types;
    /// It calls a function whose result or effect could differ on a shared session.
    bool calls_volatile = false;
    bool changes_session = false;
  };

  Statement(std::string_view its_text, std::uint64_t its_id)
      : text(its_text), shape(SqlShape::of(its_text)), id(its_id) {}

  /// Null until they are known.
  const Facts* facts() const noexcept { return has_facts_ ? &facts_ : nullptr; }
  /// The first call counts.
  void set_facts(Facts facts);

  /// Whether it seems only to read. Its facts must be known.
  bool is_harmless() const noexcept { return shape.kind == SqlShape::Kind::kRead && !facts_.calls_volatile; }
  /// Whether it has lately been quick, on connections of its own.
  bool may_be_shared() const noexcept {
    return quick_runs_.load(std::memory_order_relaxed) >= kQuickRunsToShare;
  }
  void note_own_run(bool was_quick, TimePoint time) noexcept;
  /// It has held others up or failed on a shared connection. Each time, it is left out for twice as long.
  void stop_sharing(bool was_slow) noexcept;

  const std::string text;
  const SqlShape shape;
  /// No other statement of its Statements has had it.
  const std::uint64_t id;
  /// A text that is used only once is not worth preparing.
  std::atomic<bool> has_run{false};
  /// On connections of their own.
  std::atomic<int> callers{0};

 private:
  static constexpr int kQuickRunsToShare = 8;

  Once learnt_;
  Facts facts_;
  std::atomic<bool> has_facts_{false};
  std::atomic<int> quick_runs_{0};
  std::atomic<int> strikes_{0};
  std::atomic<TimePoint> unshared_until_{};
};

/// A database's statements by their text, in bounded memory. Thread-safe.
class Statements {
 public:
  std::shared_ptr<Statement> find(std::string_view text);
  /// What was learnt and prepared may no longer hold, since the schema has changed.
  void forget(const Statement& statement) noexcept;

 private:
  Mutex mutex_;
  std::unordered_map<std::string_view, std::shared_ptr<Statement>> by_text_;
  std::size_t bytes_ = 0;
  std::uint64_t last_id_ = 0;
};

}  // namespace weft::detail::pg

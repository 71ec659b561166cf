#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <source_location>
#include <vector>

#include "data/postgres/connection.h"
#include "runtime/ext/wakeup.h"

namespace weft::detail::pg {

/// Runs many callers' quick reads in one pipeline, which saves both sides most of their system calls and
/// switches. Thread-safe.
///
/// A *lane* is a daemon with one of the pool's connections, made read-only. Each read is a transaction of its
/// own. Sharing never decides a result: a read that fails or is slow is given back, for its caller to run
/// alone.
class SharedReader : public std::enable_shared_from_this<SharedReader> {
 public:
  SharedReader(const Pool<Connection>& pool, std::size_t lanes, DatabaseMetrics& metrics)
      : pool_(pool), metrics_(metrics), lanes_(lanes) {}

  /// Waits. Null if the caller must run the statement on a connection of its own.
  Result try_read(const std::shared_ptr<Statement>& statement, const Parameters& parameters,
                  std::source_location where);

 private:
  struct Read {
    const std::shared_ptr<Statement> statement;
    const Parameters parameters;
    TimePoint sent{};
    Result result{};
    /// It was only behind a slow one.
    bool may_try_again = false;
    std::atomic<bool> is_done{false};
    Wakeup done{};
  };
  using Reads = std::deque<std::shared_ptr<Read>>;

  struct Lane {
    enum class State : std::uint8_t { kClosed, kOpening, kOpen };

    // `mutex_` guards these two.
    State state = State::kClosed;
    Reads unsent;
    std::atomic<bool> has_unsent{false};
    Wakeup wakeup;
    /// Those that have not been answered.
    std::atomic<int> reads{0};
    /// How long the server has lately taken for each.
    std::atomic<Duration> time_each{};
  };

  class Pipeline;

  bool submit(const std::shared_ptr<Read>& read);
  void drive(Lane& lane) noexcept;
  void close(Lane& lane) noexcept;
  static void answer(Lane& lane, Reads& reads, Result result, bool may_try_again = false) noexcept;

  const Pool<Connection> pool_;
  DatabaseMetrics& metrics_;
  Mutex mutex_;
  std::vector<Lane> lanes_;
};

}  // namespace weft::detail::pg

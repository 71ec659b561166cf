// Statements outside a transaction.
#include <stdexcept>

#include "data/postgres/database_state.h"

namespace weft::detail::pg {
namespace {

// Beyond a round trip.
constexpr Duration kQuick = 2ms;
// Of the pool's connections, at most one in this many is shared.
constexpr std::size_t kConnectionsPerLane = 4;

struct CountedCaller {
  explicit CountedCaller(std::atomic<int>& its_count) noexcept : count(its_count) { ++count; }
  CountedCaller(const CountedCaller&) = delete;
  CountedCaller& operator=(const CountedCaller&) = delete;
  ~CountedCaller() { --count; }

  std::atomic<int>& count;
};

// Even a plain SELECT may have written, through a view.
[[noreturn]] void throw_lost(bool was_sent, const ConnectionLost& lost) {
  was_sent ? throw_outcome_unknown(lost) : throw_unavailable(lost);
}

// Only a transaction keeps a pooler's session until it has been reset.
Batch execute_alone(Connection& connection, Statement& statement, const Parameters& parameters) {
  if (!connection.is_behind_pooler() || !statement.facts()->changes_session ||
      statement.shape.kind >= SqlShape::Kind::kUtility)
    return execute(connection, statement, parameters);
  connection.send_unprepared("BEGIN");
  Batch batch = execute(connection, statement, parameters);
  if (!batch.error) batch.error = connection.commit().error;
  return batch;
}

class OwnCursor final : public Cursor {
 public:
  OwnCursor(DatabaseState& database, const postgres::Sql& sql, std::span<const Value> values)
      : statement_(database.statements.find(sql.text)),
        call_(std::in_place, database.metrics, statement_->shape.summary) {
    step([&] {
      check_allowed(*statement_, false);
      Connection& connection =
          *connection_.emplace(database.pool, database.metrics, statement_->shape.summary, sql.where);
      rows_.emplace(connection, *statement_,
                    Parameters{values, learn(connection, *statement_, !values.empty()).types});
    });
  }

  void next(Rows rows) override {
    if (connection_)
      step([&] {
        if (!rows_->next(rows)) connection_.reset();
      });
    if (!connection_) call_.reset();
  }

 private:
  template <class Fn>
  void step(Fn fn) try {
    call_->run([&] {
      try {
        fn();
      } catch (const ConnectionLost& lost) {
        throw_lost(rows_.has_value(), lost);
      }
    });
  } catch (...) {
    connection_.reset();
    throw;
  }

  const std::shared_ptr<Statement> statement_;
  std::optional<ObservedCall> call_;
  std::optional<Borrowed> connection_;
  std::optional<RowByRow> rows_;
};

}  // namespace

DatabaseState::DatabaseState(std::string_view url, const postgres::Options& options)
    : hosts(std::make_shared<Hosts>(url)),
      metrics(DatabaseMetrics::of(Phase::kPostgres, hosts->name())),
      pool([hosts = hosts, &metrics = metrics] { return std::make_unique<Connection>(hosts, metrics); },
           {options.connections, options.max_wait}),
      reader_(std::make_shared<SharedReader>(pool, options.connections / kConnectionsPerLane, metrics)) {}

std::uint64_t DatabaseState::run(const postgres::Sql& sql, std::span<const Value> values, Rows rows) {
  const std::shared_ptr<Statement> statement = statements.find(sql.text);
  return ObservedCall{metrics, statement->shape.summary}.run([&] {
    check_allowed(*statement, false);
    if (statement->may_be_shared()) {
      if (Result result = reader_->try_read(statement, {values, statement->facts()->types}, sql.where))
        return take_rows({std::move(result)}, rows);
    }
    const CountedCaller counted{statement->callers};
    return take_rows(run_alone(statement, values, sql.where), rows);
  });
}

// A statement is sent again only if that cannot repeat an effect.
Batch DatabaseState::run_alone(std::shared_ptr<Statement> statement, std::span<const Value> values,
                               std::source_location where) {
  const Borrowed connection{pool, metrics, statement->shape.summary, where};
  for (bool is_last = false;; is_last = true) {
    bool was_sent = false;
    try {
      const Parameters parameters{values, learn(*connection, *statement, !values.empty()).types};
      throw_if_cancelled();
      const TimePoint began = now();
      was_sent = true;
      Batch batch = execute_alone(*connection, *statement, parameters);
      if (is_stale(batch) && !is_last && statement->shape.kind != SqlShape::Kind::kScript) {
        statements.forget(*statement);
        statement = statements.find(statement->text);
        continue;
      }
      if (!batch.error && connection->is_in_transaction())
        throw std::logic_error(
            "the statements left a transaction open, so it was rolled back: use Database::transaction");
      const TimePoint ended = now();
      statement->note_own_run(!batch.error && !connection->is_behind_pooler() &&
                                  ended - began < connection->round_trip() + kQuick,
                              ended);
      return batch;
    } catch (const ConnectionLost& lost) {
      if (is_last || was_sent) throw_lost(was_sent, lost);
      connection->open();
    }
  }
}

std::unique_ptr<Cursor> DatabaseState::open(const postgres::Sql& sql, std::span<const Value> values) {
  return std::make_unique<OwnCursor>(*this, sql, values);
}

}  // namespace weft::detail::pg

namespace weft::postgres {

Database::Database(std::string_view url, const Options& options)
    : Queries(std::make_shared<detail::pg::DatabaseState>(url, options)) {}

Database::Database(const char* url, const Options& options)
    : Database(url ? std::string_view{url}
                   : throw std::invalid_argument("the database's URL is null: is its variable set?"),
               options) {}

}  // namespace weft::postgres

#include <array>
#include <mutex>
#include <stdexcept>

#include "data/postgres/database_state.h"

namespace weft::detail::pg {
namespace {

// After this the connection is closed, and the outcome stays unknown.
constexpr Duration kTimeToCommit = 30s;

std::string begin_statement(const postgres::TransactionOptions& options) {
  constexpr std::array kLevels{"", " ISOLATION LEVEL READ COMMITTED", " ISOLATION LEVEL REPEATABLE READ",
                               " ISOLATION LEVEL SERIALIZABLE"};
  return std::string{"BEGIN"} + kLevels.at(static_cast<std::size_t>(options.isolation)) +
         (options.read_only ? " READ ONLY" : "");
}

/// The inside of a postgres::Transaction. It takes a connection at its first statement, which BEGIN travels
/// with.
class TransactionState final : public Executor, public std::enable_shared_from_this<TransactionState> {
 public:
  TransactionState(DatabaseState& database, const postgres::TransactionOptions& options)
      : database_(database), begin_(begin_statement(options)) {}

  std::uint64_t run(const postgres::Sql& sql, std::span<const Value> values, Rows rows) override {
    const Use use{*this, false};
    const std::shared_ptr<Statement> statement = database_.statements.find(sql.text);
    return ObservedCall{database_.metrics, statement->shape.summary}.run(
        [&] { return take_rows(step([&] { return run_statement(*statement, sql, values); }), rows); });
  }

  std::unique_ptr<Cursor> open(const postgres::Sql& sql, std::span<const Value> values) override {
    const Use use{*this, false};
    return std::make_unique<Streaming>(*this, sql, values);
  }

  void commit(std::source_location where) {
    const Use use{*this, true};
    if (!has_begun_) return;
    ObservedCall{database_.metrics, "COMMIT"}.run([&] {
      step([&] {
        skip_rest_of_stream();
        throw_if_cancelled();
      });
      Connection& connection = **connection_;
      connection.where = where;
      // The server would answer the COMMIT by rolling back, with no error.
      if (PQtransactionStatus(connection.handle()) != PQTRANS_INTRANS) throw_failed_earlier();
      send_commit(connection).check();
    });
  }

  /// Rolls back, unless it has committed.
  void end() noexcept {
    // A helper may still be inside a call, and then the last reference ends the transaction.
    has_ended_ = true;
    if (const std::unique_lock lock{turn_, std::try_to_lock}) connection_.reset();
  }

 private:
  /// One call.
  class Use {
   public:
    Use(TransactionState& state, bool allows_stream) : lock_(state.turn_, std::try_to_lock) {
      if (!lock_) throw std::logic_error("a transaction is for one fiber at a time");
      if (state.has_ended_) throw std::logic_error("the transaction has ended");
      if (state.stream_ && !allows_stream)
        throw std::logic_error("the transaction is still streaming rows: finish that loop first");
    }

   private:
    std::unique_lock<Semaphore> lock_;
  };

  class Streaming final : public Cursor {
   public:
    Streaming(TransactionState& state, const postgres::Sql& sql, std::span<const Value> values)
        : state_(state.shared_from_this()),
          statement_(state.database_.statements.find(sql.text)),
          call_(state.database_.metrics, statement_->shape.summary) {
      call_.run([&] {
        state.step([&] {
          const Parameters parameters = state.prepare(*statement_, sql, values, true);
          rows_.emplace(**state.connection_, *statement_, parameters);
        });
      });
      state.stream_ = this;
    }
    ~Streaming() override { stop(); }

    void next(Rows rows) override try {
      if (state_->stream_ != this) return;
      const Use use{*state_, true};
      if (!call_.run([&] { return state_->step([&] { return rows_->next(rows); }); })) stop();
    } catch (...) {
      stop();
      throw;
    }

   private:
    void stop() noexcept {
      if (state_->stream_ == this) state_->stream_ = nullptr;
    }

    const std::shared_ptr<TransactionState> state_;
    const std::shared_ptr<Statement> statement_;
    ObservedCall call_;
    std::optional<RowByRow> rows_;
  };

  [[noreturn]] static void throw_failed_earlier() {
    throw postgres::Error{
        postgres::Error::Kind::kStatement, "25P02",
        "an earlier statement of the transaction failed or was cancelled, so it is rolled back"};
  }

  /// After an interruption, nobody knows what a statement has done, so the transaction cannot go on.
  template <class Fn>
  std::invoke_result_t<Fn> step(Fn fn) {
    if (is_broken_) throw_failed_earlier();
    try {
      return fn();
    } catch (const ConnectionLost& lost) {
      is_broken_ = true;
      throw_unavailable(lost);
    } catch (const postgres::Error&) {
      throw;
    } catch (...) {
      is_broken_ |= connection_ && ((*connection_)->has_pending_batch() || !(*connection_)->is_open());
      throw;
    }
  }

  void skip_rest_of_stream() {
    Batch rest;
    while ((*connection_)->has_pending_batch()) {
      if (Result result = (*connection_)->await_next();
          result && PQresultStatus(result.get()) == PGRES_FATAL_ERROR)
        rest.error = std::move(result);
    }
    rest.check();
  }

  // Whatever can throw comes before BEGIN is queued, unless that is sent at once.
  Parameters prepare(Statement& statement, const postgres::Sql& sql, std::span<const Value> values,
                     bool must_be_first) {
    check_allowed(statement, true);
    if (!connection_)
      connection_.emplace(database_.pool, database_.metrics, statement.shape.summary, sql.where);
    Connection& connection = **connection_;
    connection.where = sql.where;
    skip_rest_of_stream();
    const auto begin = [&] {
      if (!std::exchange(has_begun_, true)) connection.send_unprepared(begin_.c_str());
    };
    if (!has_begun_ && (must_be_first || !statement.facts())) {
      begin();
      connection.finish().check();
    }
    Parameters parameters{values, learn(connection, statement, !values.empty()).types};
    throw_if_cancelled();
    begin();
    return parameters;
  }

  Batch run_statement(Statement& statement, const postgres::Sql& sql, std::span<const Value> values) {
    const Parameters parameters =
        prepare(statement, sql, values, statement.shape.kind == SqlShape::Kind::kScript);
    Batch batch = execute(**connection_, statement, parameters);
    if (is_stale(batch)) database_.statements.forget(statement);
    // Later statements would each commit by themselves.
    is_broken_ = !(*connection_)->is_in_transaction();
    if (is_broken_ && !batch.error)
      throw std::logic_error(
          "the statements have ended the transaction: leave that to Database::transaction");
    return batch;
  }

  // Only the answer can tell whether it has committed, so the caller's cancellation does not end this wait.
  static Batch send_commit(Connection& connection) try {
    const Shield shield;
    return with_timeout(kTimeToCommit, [&] { return connection.commit(); });
  } catch (const TimedOut&) {
    connection.close();
    throw_outcome_unknown({"the commit was not answered in time"});
  } catch (const ConnectionLost& lost) {
    throw_outcome_unknown(lost);
  }

  DatabaseState& database_;
  const std::string begin_;
  Semaphore turn_{1};  // Not a Mutex, whose holder would go ahead of other requests.
  std::optional<Borrowed> connection_;
  const Streaming* stream_ = nullptr;
  bool has_begun_ = false;
  bool is_broken_ = false;
  std::atomic<bool> has_ended_{false};
};

}  // namespace
}  // namespace weft::detail::pg

namespace weft::postgres {

void Database::transact(const TransactionOptions& options, std::optional<Transaction>& transaction,
                        detail::FunctionRef body, std::source_location where) const {
  const auto state = std::make_shared<detail::pg::TransactionState>(
      static_cast<detail::pg::DatabaseState&>(*executor_), options);
  transaction.emplace(Transaction{state});
  try {
    body();
    state->commit(where);
  } catch (...) {
    state->end();
    throw;
  }
  state->end();
}

}  // namespace weft::postgres

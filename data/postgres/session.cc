#include "data/postgres/session.h"

#include <array>
#include <stdexcept>

namespace weft::detail::pg {
namespace {

using ShapeKind = SqlShape::Kind;

// PostgreSQL's own volatile functions leave nothing in a session, except for those that are named here.
constexpr const char* kClassifyFunctions =
    "SELECT bool_or(provolatile = 'v' OR proname = 'current_setting'), "
    "bool_or(provolatile = 'v' AND (pronamespace <> 'pg_catalog'::regnamespace OR proname ~ "
    "'advisory_lock|set_config')) "
    "FROM pg_catalog.pg_proc WHERE proname = ANY ($1::name[])";

void note_effects(Connection& connection, const Statement& statement) noexcept {
  connection.has_changed_session |= statement.shape.changes_session || statement.facts()->changes_session;
}

}  // namespace

void check_allowed(const Statement& statement, bool is_in_transaction) {
  const std::string& summary = statement.shape.summary;
  if (statement.shape.kind == ShapeKind::kForbidden) {
    throw std::logic_error("'" + summary +
                           "' would affect others who use the connection. Use Database::transaction or "
                           "Database::listen. Statements are prepared automatically.");
  }
  if (statement.shape.kind == ShapeKind::kInTransaction && !is_in_transaction) {
    throw std::logic_error(
        "'" + summary +
        "' would not apply to the next statement, which may get another connection. Run both "
        "in Database::transaction, or put a setting in the URL's options.");
  }
}

const Statement::Facts& learn(Connection& connection, Statement& statement, bool has_values) {
  if (statement.facts()) return *statement.facts();
  if (statement.shape.kind == ShapeKind::kScript && has_values)
    throw std::invalid_argument("a text with several statements can have no parameters");
  Statement::Facts facts;
  const bool has_calls = statement.shape.kind <= ShapeKind::kUtility && !statement.shape.calls.empty();
  if (has_values || has_calls) {
    const Parameters names{std::array{value_of(statement.shape.calls)}, std::array<Oid, 1>{}};
    connection.send_description(statement.text.c_str());
    if (has_calls) connection.send_unprepared(kClassifyFunctions, &names);
    const Batch batch = connection.finish();
    batch.check();
    const PGresult* description = (has_calls ? batch.before_last : batch.last).get();
    for (int i = 0; i < PQnparams(description); ++i) {
      const Oid type = PQparamtype(description, i);
      facts.types.push_back(type == kBytea || type == kByteaArray ? type : 0);
    }
    facts.calls_volatile = has_calls && *PQgetvalue(batch.last.get(), 0, 0) == 't';
    facts.changes_session = has_calls && *PQgetvalue(batch.last.get(), 0, 1) == 't';
  }
  statement.set_facts(std::move(facts));
  return *statement.facts();
}

Batch execute(Connection& connection, Statement& statement, const Parameters& parameters) {
  note_effects(connection, statement);
  if (statement.shape.kind == ShapeKind::kScript) return connection.run_script(statement.text.c_str());
  const bool is_new = connection.send(statement, parameters);
  try {
    Batch batch = connection.finish();
    if (is_new && batch.error) connection.forget(statement);
    return batch;
  } catch (...) {
    if (is_new) connection.forget(statement);
    throw;
  }
}

bool is_stale(const Batch& batch) noexcept {
  const char* function = PQresultErrorField(batch.error.get(), PG_DIAG_SOURCE_FUNCTION);
  const std::string_view source = function ? function : "";
  // An error with a context is that of another statement, inside a function.
  return (source == "RevalidateCachedQuery" || source == "FetchPreparedStatement") &&
         !PQresultErrorField(batch.error.get(), PG_DIAG_CONTEXT);
}

std::uint64_t take_rows(const Batch& batch, Rows rows) {
  batch.check();
  if (!rows.type) return count_rows(*batch.last);
  RowReader{}.read(*batch.last, rows);
  return 0;
}

RowByRow::RowByRow(Connection& connection, Statement& statement, const Parameters& parameters)
    : connection_(connection) {
  throw_if_cancelled();
  note_effects(connection, statement);
  connection.send_unprepared(statement.text.c_str(), &parameters);
  PQsetSingleRowMode(connection.handle());
  connection.sync();
}

bool RowByRow::next(Rows rows) {
  Result result = connection_.await_next();
  const ExecStatusType status = PQresultStatus(result.get());
  if (status == PGRES_SINGLE_TUPLE) {
    reader_.read(*result, rows);
    return true;
  }
  Batch rest = connection_.await_batch();
  if (status == PGRES_FATAL_ERROR) rest.error = std::move(result);
  rest.check();
  return false;
}

void throw_unavailable(const ConnectionLost& lost) {
  throw postgres::Error{postgres::Error::Kind::kUnavailable, "08006",
                        "the connection to PostgreSQL broke, and nothing has changed: " + lost.reason};
}

void throw_outcome_unknown(const ConnectionLost& lost) {
  throw postgres::Error{postgres::Error::Kind::kOutcomeUnknown, "08007",
                        "the connection to PostgreSQL broke, so the outcome is unknown, and the statement "
                        "was not sent again: " +
                            lost.reason};
}

}  // namespace weft::detail::pg

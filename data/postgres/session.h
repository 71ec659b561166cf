// Running statements on a connection that the caller has to itself.
#pragma once

#include <memory>
#include <span>

#include "data/postgres/connection.h"

namespace weft::detail::pg {

/// Throws std::logic_error for a statement that cannot be run there.
void check_allowed(const Statement& statement, bool is_in_transaction);

/// Asks the server for the statement's facts, unless they are known. Throws Error if the statement is wrong.
const Statement::Facts& learn(Connection& connection, Statement& statement, bool has_values);

/// Its batch has its result, or its error. The statement's facts must be known.
Batch execute(Connection& connection, Statement& statement, const Parameters& parameters);

/// Whether a prepared statement has failed, before it began, only because the schema has changed.
bool is_stale(const Batch& batch) noexcept;

/// Stores the batch's rows and returns their number, or throws its error.
std::uint64_t take_rows(const Batch& batch, Rows rows);

/// Reads one statement's rows as they come.
class RowByRow {
 public:
  /// Nothing may be queued on the connection.
  RowByRow(Connection& connection, Statement& statement, const Parameters& parameters);

  /// False at the end, which throws any error of the statement.
  bool next(Rows rows);

 private:
  Connection& connection_;
  RowReader reader_;
};

[[noreturn]] void throw_unavailable(const ConnectionLost& lost);
[[noreturn]] void throw_outcome_unknown(const ConnectionLost& lost);

}  // namespace weft::detail::pg

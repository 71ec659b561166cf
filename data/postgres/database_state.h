#pragma once

#include <memory>

#include "data/postgres/session.h"
#include "data/postgres/shared_reader.h"

namespace weft::detail::pg {

/// The inside of a postgres::Database.
class DatabaseState final : public Executor {
 public:
  DatabaseState(std::string_view url, const postgres::Options& options);

  std::uint64_t run(const postgres::Sql& sql, std::span<const Value> values, Rows rows) override;
  std::unique_ptr<Cursor> open(const postgres::Sql& sql, std::span<const Value> values) override;

  const std::shared_ptr<Hosts> hosts;
  DatabaseMetrics& metrics;
  const Pool<Connection> pool;
  Statements statements;

 private:
  Batch run_alone(std::shared_ptr<Statement> statement, std::span<const Value> values,
                  std::source_location where);

  const std::shared_ptr<SharedReader> reader_;
};

}  // namespace weft::detail::pg

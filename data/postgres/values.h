// Parameters and rows. They travel as text, whose meaning does not depend on a guess at the server's types.
// Only a bytea parameter is binary, since its text would read a backslash as an escape.
#pragma once

#include <libpq-fe.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <weft/postgres.h>

namespace weft::detail::pg {

inline constexpr Oid kBytea = 17;
inline constexpr Oid kByteaArray = 1001;

struct ClearResult {
  void operator()(PGresult* result) const noexcept { PQclear(result); }
};
using Result = std::unique_ptr<PGresult, ClearResult>;

/// A statement's parameters, which it owns.
struct Parameters {
  static constexpr int kNull = -1;

  /// `types` are the statement's. Throws Error for a value that PostgreSQL cannot have, and
  /// std::invalid_argument if there are too many or too few.
  Parameters(std::span<const Value> values, std::span<const Oid> types);

  struct Slot {
    int size;
    bool is_bytea;
  };

  std::vector<Slot> slots;
  /// Each value, and a NUL after it.
  std::string bytes;
  /// False if bytes are given where the server would have assumed another type.
  bool has_usual_types = true;
};

/// Converts the rows of one statement.
class RowReader {
 public:
  /// Throws Error if a row does not fit.
  void read(const PGresult& result, Rows rows);

 private:
  void match_columns(const PGresult& result, const Type& row);

  std::vector<int> columns_;  // For each field.
};

std::uint64_t count_rows(PGresult& result);

}  // namespace weft::detail::pg

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace weft::detail::pg {

/// What a statement's words alone say about it.
struct SqlShape {
  enum class Kind : std::uint8_t {
    kRead,           ///< A query that names no change and no lock.
    kWrite,          ///< Any other that can be prepared.
    kUtility,        ///< It cannot be prepared.
    kScript,         ///< Several statements.
    kInTransaction,  ///< It means nothing outside a transaction, as SET does.
    kForbidden,      ///< It would undo the client's own work, as COMMIT would.
  };

  /// Throws std::invalid_argument if the text has a NUL.
  static SqlShape of(std::string_view text);

  Kind kind = Kind::kUtility;
  /// Whether it may leave a setting, a lock or a temporary table in the session.
  bool changes_session = false;
  /// The names of what may be functions.
  std::vector<std::string> calls;
  /// The text on one line, without its comments, and with "?" for each literal.
  std::string summary;
};

}  // namespace weft::detail::pg

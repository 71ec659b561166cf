#include "data/postgres/values.h"

#include <algorithm>
#include <charconv>
#include <climits>
#include <stdexcept>

#include <fmt/format.h>

#include <weft/detail/struct_json.h>

#include "runtime/ext/reflect.h"
#include "server/message/syntax.h"

namespace weft::detail::pg {
namespace {

using TypeKind = Type::Kind;

constexpr Oid kJson = 114;
constexpr Oid kJsonb = 3802;

[[noreturn]] void throw_misfit(const char* sqlstate, const std::string& message) {
  throw postgres::Error{postgres::Error::Kind::kStatement, sqlstate, message};
}

/// Looks into optionals. Null for NULL.
const Type* unwrap(const Type* type, const void*& value) {
  for (; type && type->kind == TypeKind::kOptional; type = value ? &type->element() : nullptr)
    value = content_of(*type, value);
  return type;
}

bool has_members(const Type& type) noexcept {
  if (type.kind == TypeKind::kOptional || type.kind == TypeKind::kList) return has_members(type.element());
  return !type.is_scalar();
}

// The format is that of PostgreSQL's manual, section 8.15.6.
void append_array(const Type& list, const void* value, bool as_bytes, std::string& out) {
  out += '{';
  std::string text;
  list.each(value, [&](std::string_view, const void* element) {
    if (!out.ends_with('{')) out += ',';
    const Type* type = unwrap(&list.element(), element);
    if (!type) return void(out += "NULL");
    if (type->kind == TypeKind::kList) return append_array(*type, element, as_bytes, out);
    text.clear();
    if (type->kind == TypeKind::kBytes || (as_bytes && type->kind == TypeKind::kText)) {
      text = "\\x";
      for (const unsigned char byte : type->view(element))
        fmt::format_to(std::back_inserter(text), "{:02x}", byte);
    } else {
      append_scalar(*type, element, text);
    }
    out += '"';
    for (const char c : text) (c == '"' || c == '\\' ? out += '\\' : out) += c;
    out += '"';
  });
  out += '}';
}

/// Converts one value of a column. False if it does not fit.
class CellReader {
 public:
  explicit CellReader(Oid column) noexcept : is_bytea_(column == kBytea || column == kByteaArray) {}

  /// `text` is null for NULL, and otherwise ends in a NUL.
  bool read(const Type& type, std::string_view text, void* value) const {
    if (type.kind == TypeKind::kOptional) {
      return !text.data() ? (type.clear(value), true)
                          : add(type, value, [&](void* inner) { return read(type.element(), text, inner); });
    }
    if (!text.data()) return false;
    if (type.kind == TypeKind::kList) return read_array(type, text, value) && text.empty();
    if (!is_bytea_) return parse_scalar(type, text, value);
    std::size_t size = 0;
    const std::unique_ptr<unsigned char, decltype(&PQfreemem)> bytes{
        PQunescapeBytea(reinterpret_cast<const unsigned char*>(text.data()), &size), PQfreemem};
    if (!bytes) throw std::bad_alloc{};
    return parse_scalar(type, {reinterpret_cast<const char*>(bytes.get()), size}, value);
  }

 private:
  template <class Fill>
  static bool add(const Type& container, void* value, Fill fill) {
    bool fits = false;
    container.add(value, {}, [&](std::string_view, void* element) { fits = fill(element); });
    return fits;
  }

  // Consumes the array from `rest`.
  bool read_array(const Type& list, std::string_view& rest, void* value) const {
    if (list.kind != TypeKind::kList) return false;
    if (rest.starts_with('[')) take_until(rest, '=');  // Its bounds, if they do not begin at 1.
    if (!rest.starts_with('{')) return false;
    list.clear(value);
    if (rest.starts_with("{}")) return rest.remove_prefix(2), true;
    for (std::string text; rest.starts_with('{') || rest.starts_with(',');) {
      rest.remove_prefix(1);
      const auto fill = [&](void* element) {
        return rest.starts_with('{') ? read_array(list.element(), rest, element)
                                     : read(list.element(), take_element(rest, text), element);
      };
      if (!add(list, value, fill)) return false;
    }
    return rest.starts_with('}') && (rest.remove_prefix(1), true);
  }

  static std::string_view take_element(std::string_view& rest, std::string& text) {
    text.clear();
    const bool is_quoted = rest.starts_with('"');
    std::size_t at = is_quoted ? 1 : 0;
    for (; at < rest.size() && (is_quoted ? rest[at] != '"' : rest[at] != ',' && rest[at] != '}'); ++at) {
      if (rest[at] == '\\' && at + 1 < rest.size()) ++at;
      text += rest[at];
    }
    rest.remove_prefix(std::min(at + (is_quoted ? 1 : 0), rest.size()));
    return !is_quoted && text == "NULL" ? std::string_view{} : text;
  }

  const bool is_bytea_;
};

/// False if the column is not JSON, or if its field takes the JSON as text.
bool read_json_cell(const PGresult& result, int column, std::string_view text, const Type& type,
                    void* value) try {
  const Oid oid = PQftype(&result, column);
  if ((oid != kJson && oid != kJsonb) ||
      (type.kind == TypeKind::kOptional ? type.element() : type).is_scalar())
    return false;
  read_own_json(text, type, value);
  return true;
} catch (const std::invalid_argument& error) {
  throw_misfit("22000", fmt::format("the column '{}' has JSON that does not fit its field: {}",
                                    PQfname(&result, column), error.what()));
}

// The value is left out of the message, which may be logged.
void read_cell(const PGresult& result, int row, int column, const Type& type, void* value) {
  const bool is_null = PQgetisnull(&result, row, column) != 0;
  const std::string_view text =
      is_null ? std::string_view{}
              : std::string_view{PQgetvalue(&result, row, column),
                                 static_cast<std::size_t>(PQgetlength(&result, row, column))};
  if (!is_null && read_json_cell(result, column, text, type, value)) return;
  if (CellReader{PQftype(&result, column)}.read(type, text, value)) return;
  const char* name = PQfname(&result, column);
  if (is_null)
    throw_misfit("22004", fmt::format("the column '{}' is NULL, so its field must be a std::optional", name));
  throw_misfit(
      "22000",
      fmt::format("the column '{}' has a value that does not fit its field, which takes {}{}", name,
                  describe_values_of(type),
                  type.kind == TypeKind::kList ? ", each " + describe_values_of(type.element()) : ""));
}

}  // namespace

Parameters::Parameters(std::span<const Value> values, std::span<const Oid> types) {
  if (values.size() != types.size()) {
    throw std::invalid_argument(
        fmt::format("the statement takes {} parameters, but was given {}", types.size(), values.size()));
  }
  slots.reserve(values.size());
  for (auto [type_of_value, value] : values) {
    const Type* type = unwrap(type_of_value ? &type_of_value() : nullptr, value);
    const bool is_expected_bytea = types[slots.size()] == kBytea;
    const bool is_bytea = is_expected_bytea || (type && type->kind == TypeKind::kBytes);
    has_usual_types &= is_bytea == is_expected_bytea;
    const std::size_t start = bytes.size();
    if (type && has_members(*type)) {
      bytes += json_of(*type, value);
    } else if (type) {
      type->kind == TypeKind::kList ? append_array(*type, value, types[slots.size()] == kByteaArray, bytes)
                                    : append_scalar(*type, value, bytes);
    }
    if (bytes.size() > INT_MAX / 2) throw_misfit("54000", "a statement's parameters may have up to 1 GB");
    // libpq would cut the text short.
    if (!is_bytea && bytes.find('\0', start) != std::string::npos)
      throw_misfit("22021",
                   fmt::format("the parameter ${} has a NUL, which only a bytea can hold", slots.size() + 1));
    slots.push_back({type ? static_cast<int>(bytes.size() - start) : kNull, is_bytea});
    if (type) bytes += '\0';
  }
}

void RowReader::match_columns(const PGresult& result, const Type& row) {
  const int count = PQnfields(&result);
  if (row.kind != TypeKind::kStruct && count != 1)
    throw_misfit("42804",
                 fmt::format("the statement gives {} columns, so read its rows into a struct", count));
  columns_.reserve(row.fields.size());
  for (const Type::Field& field : row.fields) {
    int found = -1;
    for (int column = 0; column < count; ++column) {
      // PostgreSQL lowers a name that is not quoted.
      if (!same_name(PQfname(&result, column), field.name)) continue;
      if (found >= 0)
        throw_misfit("42702", fmt::format("the statement gives two columns named '{}'", field.name));
      found = column;
    }
    if (found < 0)
      throw_misfit("42703", fmt::format("the statement gives no column '{}' for {}", field.name, row.name));
    columns_.push_back(found);
  }
}

void RowReader::read(const PGresult& result, Rows rows) {
  const Type& container = rows.type();
  const Type& type = container.element();
  const int count = PQntuples(&result);
  if (columns_.empty()) match_columns(result, type);
  if (container.kind == TypeKind::kOptional && count > 1)
    throw_misfit("21000", fmt::format("query_one found {} rows: add LIMIT 1, or use query", count));
  for (int row = 0; row < count; ++row) {
    container.add(rows.container, {}, [&](std::string_view, void* value) {
      if (type.kind != TypeKind::kStruct) return read_cell(result, row, 0, type, value);
      for (const int* column = columns_.data(); const Type::Field& field : type.fields)
        read_cell(result, row, *column++, field.type(), field_of(value, field));
    });
  }
}

std::uint64_t count_rows(PGresult& result) {
  const std::string_view text = PQcmdTuples(&result);
  std::uint64_t count = 0;
  std::from_chars(text.data(), end_of(text), count);
  return count;
}

}  // namespace weft::detail::pg

// Finds names in the signatures that GCC and Clang print. Among all their brackets, each name is the last
// identifier of its template argument.
#include <algorithm>
#include <mutex>
#include <stdexcept>

#include <weft/detail/reflect.h>

namespace weft::detail {
namespace {

bool is_in_identifier(unsigned char c) noexcept {
  return c == '_' || c == '$' || c >= 0x80 || (c >= '0' && c <= '9') ||
         ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

/// Up to the first comma, semicolon or closing bracket that is not inside brackets.
std::string_view first_argument(std::string_view text) noexcept {
  int depth = 0;
  return {text.begin(), std::ranges::find_if(text, [&depth](char c) {
            if (std::string_view{"([{<"}.find(c) != std::string_view::npos) ++depth;
            if (std::string_view{")]}>"}.find(c) != std::string_view::npos) --depth;
            return depth < 0 || (depth == 0 && (c == ',' || c == ';'));
          })};
}

std::string_view last_identifier(std::string_view text) noexcept {
  return {std::find_if_not(text.rbegin(), text.rend(), is_in_identifier).base(), text.end()};
}

std::string_view after(std::string_view text, std::string_view mark) noexcept {
  return text.substr(text.find(mark) + mark.size());
}

/// Without its namespaces, and without its arguments if it is a template.
std::string_view name_of_type(std::string_view signature) noexcept {
  std::string_view name = first_argument(after(signature, "WeftType = "));
  for (int depth = 0; name.ends_with('>') || depth > 0; name.remove_suffix(1))
    depth += int{name.ends_with('>')} - int{name.ends_with('<')};
  return last_identifier(name);
}

/// Descriptions are used until the process ends, also by static objects' destructors.
template <class T>
std::span<const T> keep(std::vector<T> items) {
  static std::mutex mutex;
  static auto& kept = *new std::vector<std::vector<T>>;
  const std::scoped_lock guard{mutex};
  return kept.emplace_back(std::move(items));
}

}  // namespace

Type describe_struct(std::string_view type, std::string_view addresses,
                     std::initializer_list<Type::Field> fields, std::span<const Renamed> renamed) {
  std::vector<Type::Field> named{fields};
  for (Type::Field& field : named) {
    addresses = after(addresses, "weft_object.");
    field.name = field.external_name = last_identifier(first_argument(addresses));
  }
  for (const auto& [old_name, new_name] : renamed) {
    const auto field = std::ranges::find(named, old_name, &Type::Field::name);
    if (field == named.end() || std::ranges::count(named, new_name, &Type::Field::external_name) > 0) {
      throw std::invalid_argument(std::string{name_of_type(type)} +
                                  "::kRenamed must give a field a new name, but has '" +
                                  std::string{old_name} + "' and '" + std::string{new_name} + "'");
    }
    field->external_name = new_name;
  }
  return {.kind = Type::Kind::kStruct, .name = name_of_type(type), .fields = keep(std::move(named))};
}

// A value that has no name is printed as a cast of a number.
Type describe_enum(std::string_view type, std::string_view values, TypeOf underlying, std::int64_t first) {
  std::vector<Type::Enumerator> enumerators;
  values = after(values, "kWeftValues = ");
  for (std::int64_t value = first; value < first + kEnumValues; ++value) {
    const std::string_view argument = first_argument(values.substr(1));
    const std::string_view name = last_identifier(argument);
    if (!name.empty() && name.front() > '9') enumerators.push_back({name, value});
    values.remove_prefix(1 + argument.size());
  }
  return {.kind = Type::Kind::kEnum,
          .element = underlying,
          .name = name_of_type(type),
          .enumerators = keep(std::move(enumerators))};
}

}  // namespace weft::detail

// simdjson's On-Demand parser checks only what is read, so values that have no field are walked too.
#include <simdjson.h>

#include <algorithm>
#include <bitset>
#include <charconv>
#include <cmath>
#include <limits>
#include <stdexcept>

#include <weft/context.h>
#include <weft/detail/json.h>
#include <weft/detail/struct_json.h>

#include "server/json/external_text.h"
#include "server/json/structs.h"

namespace weft::detail {
namespace {

namespace ondemand = simdjson::ondemand;

/// Where a value is. The text is made only for an error.
struct JsonPlace {
  std::string path() const {
    if (!parent) return {};
    return key.data() ? json_member_path(parent->path(), key) : json_element_path(parent->path(), index);
  }
  JsonPlace member(std::string_view name) const noexcept { return {this, depth + 1, name}; }
  JsonPlace element(std::size_t number) const noexcept { return {this, depth + 1, {}, number}; }

  const JsonPlace* parent = nullptr;
  std::size_t depth = 0;
  std::string_view key{};
  std::size_t index = 0;
};

/// A valid JSON number without its fraction and exponent, exactly. Empty if it is not whole, or is far too
/// large.
std::string as_whole_number(std::string_view number) {
  const std::size_t mark = std::min(number.find_first_of("eE"), number.size());
  std::string digits{number.substr(0, mark)};
  double exponent = 0;
  std::from_chars(number.data() + std::min(number.find_first_not_of("eE+", mark), number.size()),
                  number.data() + number.size(), exponent);
  if (const std::size_t point = digits.find('.'); point != digits.npos) {
    digits.erase(point, 1);
    exponent -= static_cast<double>(digits.size() - point);
  }
  if (digits.find_first_not_of("-0") == digits.npos) return "0";
  for (; digits.back() == '0'; ++exponent) digits.pop_back();
  return exponent < 0 || exponent > 20 ? "" : digits.append(static_cast<std::size_t>(exponent), '0');
}

class StructReader {
 public:
  // The text is put in an array, so that a lone scalar is a value like any other.
  StructReader(std::string_view text, std::size_t max_depth) : max_depth_(max_depth) {
    padded_.reserve(text.size() + 2 + simdjson::SIMDJSON_PADDING);
    padded_.append(1, '[').append(text).append(1, ']').append(simdjson::SIMDJSON_PADDING, ' ');
    if (parser_.allocate(text.size() + 2, std::min(max_depth, text.size()) + 4) != simdjson::SUCCESS)
      throw std::bad_alloc{};
  }

  /// With no type, it only checks the syntax.
  void read_whole(const Type* type, void* target) {
    const std::size_t size = padded_.size() - simdjson::SIMDJSON_PADDING;
    if (const auto error = parser_.iterate(padded_.data(), size, padded_.size()).get(document_))
      throw http::Error{400,
                        std::string{"The body is not valid JSON: "} + simdjson::error_message(error) + "."};
    int values = 0;
    for (auto each : take(document_.get_array())) {
      ondemand::value value = take(each);
      if (++values > 1) malformed();
      type ? read(value, *type, target, {}) : skip(value, 0);
    }
    if (values == 0 || document_.current_location().error() != simdjson::OUT_OF_BOUNDS) malformed();
  }

 private:
  using JsonType = ondemand::json_type;

  [[noreturn]] void malformed() {
    const char* at = nullptr;
    const std::size_t size = padded_.size() - simdjson::SIMDJSON_PADDING - 2;
    throw_malformed_json(
        document_.current_location().get(at) ? size : std::min<std::size_t>(at - padded_.data(), size));
  }

  template <class T>
  T take(simdjson::simdjson_result<T> result) {
    if (result.error()) [[unlikely]]
      malformed();
    return std::move(result).value_unsafe();
  }

  bool is_null(ondemand::value& value) {
    if (!value.raw_json_token().starts_with('n')) return false;
    if (!take<bool>(value.is_null())) malformed();
    return true;
  }

  static std::string_view token_of(ondemand::value& value) noexcept {
    const std::string_view token = value.raw_json_token();
    return token.substr(0, token.find_last_not_of(" \t\r\n") + 1);
  }

  /// Infinite if it is too large.
  double number_in(ondemand::value& value) {
    double number = 0;
    if (value.get_double().get(number) == simdjson::SUCCESS) return number;
    const std::string_view token = token_of(value);
    const auto [end, error] = std::from_chars(token.data(), token.data() + token.size(), number);
    if (error != std::errc::result_out_of_range || end != token.data() + token.size()) malformed();
    return std::numeric_limits<double>::infinity();
  }

  void enter(std::size_t depth) const {
    if (depth >= max_depth_) throw_json_too_deep(max_depth_);
  }

  void skip(ondemand::value& value, std::size_t depth) {
    switch (take(value.type())) {
      case JsonType::array:
        enter(depth);
        for (auto each : take(value.get_array())) {
          ondemand::value element = take(each);
          skip(element, depth + 1);
        }
        return;
      case JsonType::object:
        each_member(value, depth,
                    [&](std::string_view, ondemand::value& member) { skip(member, depth + 1); });
        return;
      case JsonType::number:
        number_in(value);
        return;
      case JsonType::string:
        take(value.get_string());
        return;
      case JsonType::boolean:
        take(value.get_bool());
        return;
      default:
        if (!is_null(value)) malformed();
    }
  }

  template <class Visit>
  void each_member(ondemand::value& value, std::size_t depth, const Visit& visit) {
    enter(depth);
    for (auto each : take(value.get_object())) {
      const std::string_view key = take(each.unescaped_key());
      ondemand::value member = take(each.value());
      visit(key, member);
    }
  }

  void read(ondemand::value& value, const Type& type, void* target, const JsonPlace& place) {
    if (!try_read(value, type, target, place))
      throw_bad_json_field(place.path(), "must be " + describe_external(type));
  }

  bool try_read(ondemand::value& value, const Type& type, void* target, const JsonPlace& place) {
    using enum Type::Kind;
    const JsonType found = take(value.type());
    switch (type.kind) {
      case kBool:
        if (found == JsonType::boolean) *static_cast<bool*>(target) = take(value.get_bool());
        return found == JsonType::boolean;
      case kSigned:
      case kUnsigned:
        return found == JsonType::number && read_integer(value, type, target);
      case kFloat:
        return found == JsonType::number && read_float(value, type, target);
      case kOptional:
        type.clear(target);
        if (!is_null(value)) add(value, type, target, place);
        return true;
      case kList:
        if (found == JsonType::array) read_list(value, type, target, place);
        return found == JsonType::array;
      case kMap:
        if (found != JsonType::object) return false;
        type.clear(target);
        each_member(value, place.depth, [&](std::string_view key, ondemand::value& member) {
          add(member, type, target, place.member(key));
        });
        return true;
      case kStruct:
        if (found == JsonType::object) read_struct(value, type, target, place);
        return found == JsonType::object;
      default:
        return found == JsonType::string && parse_external(type, take(value.get_string()), target);
    }
  }

  bool read_integer(ondemand::value& value, const Type& type, void* target) {
    std::int64_t usual = 0;
    if (value.get_int64().get(usual) == simdjson::SUCCESS) return set_integer(type, usual, target);
    const std::string_view token = token_of(value);
    return std::isfinite(number_in(value)) && parse_scalar(type, as_whole_number(token), target);
  }

  bool read_float(ondemand::value& value, const Type& type, void* target) {
    const std::string_view token = token_of(value);
    const double number = number_in(value);
    if (type.size == sizeof(double)) return std::isfinite(*static_cast<double*>(target) = number);
    // Rounding the double again could miss the nearest float.
    if (parse_scalar(type, token, target)) return true;
    *static_cast<float*>(target) = 0;
    return std::abs(number) < 1;
  }

  void add(ondemand::value& value, const Type& container, void* target, const JsonPlace& place) {
    // A small text can make many large elements, and a request that holds too much is cancelled.
    if (++elements_ % 4096 == 0) throw_if_cancelled();
    container.add(target, place.key,
                  [&](std::string_view, void* element) { read(value, container.element(), element, place); });
  }

  void read_list(ondemand::value& value, const Type& type, void* target, const JsonPlace& place) {
    enter(place.depth);
    type.clear(target);
    std::size_t index = 0;
    for (auto each : take(value.get_array())) {
      ondemand::value element = take(each);
      add(element, type, target, place.element(index++));
    }
  }

  void read_struct(ondemand::value& value, const Type& type, void* target, const JsonPlace& place) {
    const std::span<const Type::Field> fields = type.fields;
    std::bitset<kMaxFields> seen;
    std::size_t next = 0;  // Most clients keep the order.
    each_member(value, place.depth, [&](std::string_view key, ondemand::value& member) {
      if (next >= fields.size() || fields[next].external_name != key)
        next = std::ranges::find(fields, key, &Type::Field::external_name) - fields.begin();
      if (next == fields.size()) return skip(member, place.depth + 1);
      // A gateway in front may have checked the other one.
      if (seen[next]) throw_bad_json_field(place.member(key).path(), "is given twice");
      seen[next] = true;
      read(member, fields[next].type(), field_of(target, fields[next]), place.member(key));
      ++next;
    });
    for (std::size_t i = 0; i < fields.size(); ++i) {
      if (!seen[i] && fields[i].type().kind != Type::Kind::kOptional)
        throw_bad_json_field(place.member(fields[i].external_name).path(), "is missing");
    }
    try {
      if (type.check) type.check(target);
    } catch (const std::invalid_argument& error) {
      throw_bad_json_field(place.path(), std::string{"is not valid: "} + error.what());
    }
  }

  const std::size_t max_depth_;
  std::size_t elements_ = 0;
  std::string padded_;
  ondemand::parser parser_;
  ondemand::document document_;
};

}  // namespace

void parse_json(std::string_view text, const Type& type, void* value, std::size_t max_depth) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  StructReader reader{text, max_depth};
  try {
    reader.read_whole(&type, value);
  } catch (const http::Error& error) {
    if (error.status() != 400) reader.read_whole(nullptr, nullptr);  // Bad syntax further on comes first.
    throw;
  }
}

void read_own_json(std::string_view text, const Type& type, void* value) try {
  parse_json(text, type, value, kMaxJsonDepth);
} catch (const http::Error& error) {
  throw std::invalid_argument(error.what());
}

void read_json_body(http::Request& request, const Type& type, void* value, std::size_t max_depth) {
  parse_json(json_text_of(request), type, value, max_depth);
}

}  // namespace weft::detail

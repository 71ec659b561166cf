#include "runtime/reflect/scalars.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <stdexcept>

#include <fmt/format.h>

namespace weft::detail {
namespace {

namespace chrono = std::chrono;
using TypeKind = Type::Kind;

static_assert(std::endian::native == std::endian::little,
              "An integer of any size is the start of a wider one.");

std::uint64_t bits_of(const Type& integer, const void* value) noexcept {
  std::uint64_t bits = 0;
  std::memcpy(&bits, value, integer.size);
  const std::size_t unused = 64 - 8 * integer.size;
  return integer.kind == TypeKind::kSigned ? static_cast<std::int64_t>(bits << unused) >> unused : bits;
}

template <class Number>
bool parse_whole_of(std::string_view text, Number& number) noexcept {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc{} && end == text.data() + text.size();
}

bool parse_integer(const Type& type, std::string_view text, void* value) noexcept {
  if (const std::size_t last = text.find_last_not_of('0');
      last + 1 < text.size() && last != text.npos && text[last] == '.')
    text = text.substr(0, last);
  std::int64_t negative = 0;
  std::uint64_t positive = 0;
  return text.starts_with('-') ? parse_whole_of(text, negative) && set_integer(type, negative, value)
                               : parse_whole_of(text, positive) && set_integer(type, positive, value);
}

/// Takes a time apart, from the left. After a mismatch, every later step fails too.
class TimeReader {
 public:
  explicit TimeReader(std::string_view text) noexcept : rest_(text) {}

  std::optional<Instant> read(bool has_clock) noexcept {
    const chrono::year year{number(4, 9999)};
    const chrono::month month(number_after('-', 12));
    const chrono::year_month_day date{year, month, chrono::day(number_after('-', 31))};
    if (!is_good_ || !date.ok()) return std::nullopt;
    Instant instant{chrono::sys_seconds{chrono::sys_days{date}}.time_since_epoch().count()};
    if (has_clock && skip("Tt ")) read_clock(instant);
    return is_good_ && rest_.empty() ? std::optional{instant} : std::nullopt;
  }

 private:
  void read_clock(Instant& instant) noexcept {
    instant.seconds += std::int64_t{3600} * number(2, 23);
    instant.seconds += std::int64_t{60} * number_after(':', 59);
    instant.seconds += number_after(':', 60);
    if (skip(".")) {
      std::uint32_t unit = 1'000'000'000;
      do {
        instant.nanoseconds += (unit /= 10) * number(1, 9);
      } while (is_good_ && !rest_.empty() && rest_.front() >= '0' && rest_.front() <= '9');
    }
    const std::int64_t sign = rest_.starts_with('-') ? -1 : 1;
    if (skip("Zz") || !skip("+-")) return;
    instant.seconds -= sign * 3600 * number(2, 23);
    if (skip(":")) instant.seconds -= sign * 60 * number(2, 59);
    if (skip(":")) instant.seconds -= sign * number(2, 59);  // Zones had such offsets before 1900.
  }

  bool skip(std::string_view any_of) noexcept {
    if (rest_.empty() || any_of.find(rest_.front()) == std::string_view::npos) return false;
    rest_.remove_prefix(1);
    return true;
  }

  int number(std::size_t digits, unsigned most) noexcept {
    unsigned value = 0;
    is_good_ =
        is_good_ && rest_.size() >= digits && parse_whole_of(rest_.substr(0, digits), value) && value <= most;
    if (is_good_) rest_.remove_prefix(digits);
    return is_good_ ? static_cast<int>(value) : 0;
  }

  int number_after(char separator, unsigned most) noexcept {
    is_good_ = is_good_ && skip({&separator, 1});
    return number(2, most);
  }

  std::string_view rest_;
  bool is_good_ = true;
};

void append_time(Instant instant, bool has_clock, std::string& out) {
  constexpr chrono::sys_days kFirst = chrono::year{0} / 1 / 1;
  constexpr chrono::sys_days kEnd = chrono::year{10'000} / 1 / 1;
  const chrono::sys_seconds time{chrono::seconds{instant.seconds}};
  if (time < kFirst || time >= kEnd) throw std::invalid_argument("a time must be in the years 0 to 9999");
  const chrono::sys_days day = chrono::floor<chrono::days>(time);
  const chrono::year_month_day date{day};
  const auto to = std::back_inserter(out);
  fmt::format_to(to, "{:04}-{:02}-{:02}", int{date.year()}, unsigned{date.month()}, unsigned{date.day()});
  if (!has_clock) return;
  const chrono::hh_mm_ss clock{time - day};
  fmt::format_to(to, "T{:02}:{:02}:{:02}", clock.hours().count(), clock.minutes().count(),
                 clock.seconds().count());
  if (instant.nanoseconds > 0) {
    fmt::format_to(to, ".{:09}", instant.nanoseconds);
    while (out.ends_with("000")) out.resize(out.size() - 3);
  }
  out += 'Z';
}

template <class Number>
void append_number(Number number, std::string& out) {
  std::array<char, 32> text;
  out.append(text.data(), std::to_chars(text.data(), text.data() + text.size(), number).ptr - text.data());
}

}  // namespace

IntegerRange IntegerRange::of(const Type& type) noexcept {
  const std::size_t unused = 64 - 8 * type.size;
  if (type.kind == TypeKind::kUnsigned) return {0, UINT64_MAX >> unused};
  return {INT64_MIN >> unused, std::uint64_t{INT64_MAX} >> unused};
}

bool set_integer(const Type& type, std::uint64_t number, void* value) noexcept {
  if (number > IntegerRange::of(type).most) return false;
  std::memcpy(value, &number, type.size);
  return true;
}

bool set_integer(const Type& type, std::int64_t number, void* value) noexcept {
  if (number >= 0) return set_integer(type, static_cast<std::uint64_t>(number), value);
  if (number < IntegerRange::of(type).least) return false;
  std::memcpy(value, &number, type.size);
  return true;
}

bool parse_scalar(const Type& type, std::string_view text, void* value) {
  switch (type.kind) {
    case TypeKind::kBool:
      *static_cast<bool*>(value) = text == "true" || text == "t" || text == "1";
      return *static_cast<bool*>(value) || text == "false" || text == "f" || text == "0";
    case TypeKind::kSigned:
    case TypeKind::kUnsigned:
      return parse_integer(type, text, value);
    case TypeKind::kFloat:
      return type.size == sizeof(float) ? parse_whole_of(text, *static_cast<float*>(value))
                                        : parse_whole_of(text, *static_cast<double*>(value));
    case TypeKind::kText:
    case TypeKind::kBytes:
      if (!type.assign) throw std::logic_error("a view cannot keep a value: use a std::string");
      type.assign(value, text);
      return true;
    case TypeKind::kTime:
    case TypeKind::kDate: {
      const std::optional<Instant> instant = TimeReader{text}.read(type.kind == TypeKind::kTime);
      return instant && type.set_time(value, *instant);
    }
    case TypeKind::kEnum: {
      const auto found = std::ranges::find(type.enumerators, text, &Type::Enumerator::name);
      return found != type.enumerators.end() && set_integer(type.element(), found->value, value);
    }
    default:
      return false;
  }
}

void append_scalar(const Type& type, const void* value, std::string& out) {
  switch (type.kind) {
    case TypeKind::kBool:
      out += *static_cast<const bool*>(value) ? "true" : "false";
      return;
    case TypeKind::kSigned:
      return append_number(static_cast<std::int64_t>(bits_of(type, value)), out);
    case TypeKind::kUnsigned:
      return append_number(bits_of(type, value), out);
    case TypeKind::kFloat:
      return type.size == sizeof(float) ? append_number(*static_cast<const float*>(value), out)
                                        : append_number(*static_cast<const double*>(value), out);
    case TypeKind::kText:
    case TypeKind::kBytes:
      out += type.view(value);
      return;
    case TypeKind::kTime:
    case TypeKind::kDate:
      return append_time(type.time(value), type.kind == TypeKind::kTime, out);
    case TypeKind::kEnum: {
      const auto number = static_cast<std::int64_t>(bits_of(type.element(), value));
      const auto found = std::ranges::find(type.enumerators, number, &Type::Enumerator::value);
      if (found == type.enumerators.end()) {
        throw std::invalid_argument(fmt::format(
            "the value {} of {} has no name: enumerators must be from 0 to 126", number, type.name));
      }
      out += found->name;
      return;
    }
    default:
      throw std::invalid_argument("expected a single value, but got " + describe_values_of(type));
  }
}

std::string describe_values_of(const Type& type) {
  switch (type.kind) {
    case TypeKind::kBool:
      return "true or false";
    case TypeKind::kSigned:
    case TypeKind::kUnsigned:
      return fmt::format("a whole number from {} to {}", IntegerRange::of(type).least,
                         IntegerRange::of(type).most);
    case TypeKind::kFloat:
      return type.size == sizeof(float) ? "a number in the range of a float" : "a number";
    case TypeKind::kText:
      return "a string";
    case TypeKind::kBytes:
      return "bytes";
    case TypeKind::kTime:
      return "a time such as 2024-05-17T09:30:00Z, and within range";
    case TypeKind::kDate:
      return "a date such as 2024-05-17";
    case TypeKind::kEnum: {
      std::string names;
      for (const Type::Enumerator& each : type.enumerators)
        names.append(names.empty() ? "" : ", ").append(each.name);
      return "one of: " + names;
    }
    case TypeKind::kOptional:
      return describe_values_of(type.element());
    case TypeKind::kList:
      return "an array";
    default:
      return "an object";
  }
}

}  // namespace weft::detail

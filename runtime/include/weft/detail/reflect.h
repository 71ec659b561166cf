// Describes a program's types at run time, so that the code which reads and writes them is no template.
//
// C++20 has no reflection. An aggregate's fields are counted by how many initialisers it takes, and reached
// by a structured binding. Their names are in the signature of a template that has their addresses as
// arguments.
#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace weft {

/// An entry of a struct's `kRenamed`: what a field is called in JSON and in a request's parameters.
struct Renamed {
  std::string_view field;
  std::string_view name;
};

}  // namespace weft

namespace weft::detail {

struct Type;
/// A function, so that a type may contain itself.
using TypeOf = const Type& (*)();

/// Borrows a callable that takes an element's key, which only a map has, and its address.
class ElementFn {
 public:
  template <class Fn>
  ElementFn(const Fn& fn) noexcept
      : target_(&fn), call_([](const void* target, std::string_view key, void* element) {
          (*static_cast<const Fn*>(target))(key, element);
        }) {}

  void operator()(std::string_view key, const void* element) const {
    call_(target_, key, const_cast<void*>(element));
  }

 private:
  const void* target_;
  void (*call_)(const void*, std::string_view, void*);
};

struct Instant {
  std::int64_t seconds = 0;  // Since 1970.
  std::uint32_t nanoseconds = 0;
};

struct Type {
  enum class Kind : std::uint8_t {
    kBool,
    kSigned,
    kUnsigned,
    kFloat,
    kText,
    kBytes,
    kTime,
    kDate,
    kEnum,
    kOptional,
    kList,
    kMap,
    kStruct,
  };

  struct Field {
    std::size_t offset;
    TypeOf type;
    std::string_view name{};
    std::string_view external_name{};
  };

  struct Enumerator {
    std::string_view name;
    std::int64_t value;
  };

  bool is_scalar() const noexcept { return kind < Kind::kOptional; }

  Kind kind;
  std::size_t size = 0;

  // kText and kBytes. A view has no `assign`.
  std::string_view (*view)(const void*) = nullptr;
  void (*assign)(void*, std::string_view) = nullptr;

  // kTime and kDate. `set_time` rounds down, and is false if the time is out of range.
  Instant (*time)(const void*) = nullptr;
  bool (*set_time)(void*, Instant) = nullptr;

  // kOptional, kList and kMap. `add` passes a new element to be filled in. For kEnum, the underlying type.
  TypeOf element = nullptr;
  void (*each)(const void*, ElementFn) = nullptr;
  void (*add)(void*, std::string_view key, ElementFn) = nullptr;
  void (*clear)(void*) = nullptr;

  // kStruct and kEnum. They are never freed.
  std::string_view name{};
  std::span<const Field> fields{};
  std::span<const Enumerator> enumerators{};
  void (*check)(const void*) = nullptr;  // The struct's own, if it has one.
};

/// A value of any type that can be described. It borrows the value.
struct Value {
  TypeOf type;  // Null for no value.
  const void* address;
};

// These take what signature() returns.
Type describe_struct(std::string_view type, std::string_view addresses,
                     std::initializer_list<Type::Field> fields, std::span<const Renamed> renamed);
Type describe_enum(std::string_view type, std::string_view values, TypeOf underlying, std::int64_t first);

template <class WeftType>
constexpr const char* signature() noexcept {
  return __PRETTY_FUNCTION__;
}
template <auto... kWeftValues>
constexpr const char* signature() noexcept {
  return __PRETTY_FUNCTION__;
}

template <class T>
const Type& type_of();

// --- Structs ---

struct AnyField {
  template <class T>
  operator T() const {
    __builtin_unreachable();  // It is never called, but Clang wants it defined for a type that has no
                              // linkage.
  }
};

template <class T, class... Fields>
consteval std::size_t count_fields() {
  if constexpr (requires { T{Fields{}..., AnyField{}}; }) {
    return count_fields<T, Fields..., AnyField>();
  } else {
    return sizeof...(Fields);
  }
}

template <std::size_t kCount>
using FieldCount = std::integral_constant<std::size_t, kCount>;
inline constexpr std::size_t kMaxFields = 64;

template <class T, class Fn>
constexpr auto with_fields(const T& /*object*/, FieldCount<0> /*count*/, Fn fn) {
  return fn();
}

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses)
#define WEFT_BIND(count, ...)                                                       \
  template <class T, class Fn>                                                      \
  constexpr auto with_fields(const T& object, FieldCount<count> /*count*/, Fn fn) { \
    const auto& [__VA_ARGS__] = object;                                             \
    return fn(__VA_ARGS__);                                                         \
  }
#define WEFT_FOUR(p) p##1, p##2, p##3, p##4,
#define WEFT_BIND_4(n, p, ...)                                                     \
  WEFT_BIND(n + 1, __VA_ARGS__ p##1) WEFT_BIND(n + 2, __VA_ARGS__ p##1, p##2)      \
  WEFT_BIND(n + 3, __VA_ARGS__ p##1, p##2, p##3) WEFT_BIND(n + 4, __VA_ARGS__ p##1, p##2, p##3, p##4)
#define WEFT_SIXTEEN(p) WEFT_FOUR(p##a) WEFT_FOUR(p##b) WEFT_FOUR(p##c) WEFT_FOUR(p##d)
#define WEFT_BIND_16(n, p, ...)                                                    \
  WEFT_BIND_4(n, p##a, __VA_ARGS__) WEFT_BIND_4(n + 4, p##b, __VA_ARGS__ WEFT_FOUR(p##a)) \
  WEFT_BIND_4(n + 8, p##c, __VA_ARGS__ WEFT_FOUR(p##a) WEFT_FOUR(p##b))            \
  WEFT_BIND_4(n + 12, p##d, __VA_ARGS__ WEFT_FOUR(p##a) WEFT_FOUR(p##b) WEFT_FOUR(p##c))
WEFT_BIND_16(0, a, )
WEFT_BIND_16(16, b, WEFT_SIXTEEN(a))
WEFT_BIND_16(32, c, WEFT_SIXTEEN(a) WEFT_SIXTEEN(b))
WEFT_BIND_16(48, d, WEFT_SIXTEEN(a) WEFT_SIXTEEN(b) WEFT_SIXTEEN(c))
#undef WEFT_BIND
#undef WEFT_FOUR
#undef WEFT_BIND_4
#undef WEFT_SIXTEEN
#undef WEFT_BIND_16
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on

/// An object that is never constructed. Only its fields' addresses are used.
template <class T>
union Unbuilt {
  constexpr Unbuilt() noexcept : nothing() {}
  constexpr ~Unbuilt() {}  // NOLINT(modernize-use-equals-default): it would be deleted.

  char nothing;
  T weft_object;
};
template <class T>
inline constexpr Unbuilt<T> kUnbuilt;

template <class Field>
struct FieldAddress {
  const Field* address;
};

template <std::size_t kIndex, class First, class... Rest>
constexpr auto nth_address(const First& first, const Rest&... rest) noexcept {
  if constexpr (kIndex == 0) {
    return FieldAddress<First>{__builtin_addressof(first)};
  } else {
    return nth_address<kIndex - 1>(rest...);
  }
}

template <std::size_t kIndex>
struct NthAddress {
  constexpr auto operator()(const auto&... fields) const noexcept { return nth_address<kIndex>(fields...); }
};

template <class T, std::size_t... kIndexes>
Type describe_fields(std::index_sequence<kIndexes...> /*indexes*/) {
  using Count = FieldCount<sizeof...(kIndexes)>;
  return with_fields(kUnbuilt<T>.weft_object, Count{}, []<class... Fields>(const Fields&... fields) {
    [[maybe_unused]] const auto start = reinterpret_cast<std::uintptr_t>(&kUnbuilt<T>);
    std::span<const Renamed> renamed;
    if constexpr (requires { T::kRenamed; }) renamed = T::kRenamed;
    return describe_struct(
        signature<T>(), signature<with_fields(kUnbuilt<T>.weft_object, Count{}, NthAddress<kIndexes>{})...>(),
        {{reinterpret_cast<std::uintptr_t>(__builtin_addressof(fields)) - start, type_of<Fields>}...},
        renamed);
  });
}

// --- Enums ---

/// Enumerators are looked for among this many values, from -1 or 0.
inline constexpr int kEnumValues = 128;

template <class T, int... kValues>
Type describe_values(std::integer_sequence<int, kValues...> /*values*/) {
  using Underlying = std::underlying_type_t<T>;
  constexpr int kFirst = std::is_signed_v<Underlying> ? -1 : 0;
  return describe_enum(signature<T>(), signature<static_cast<T>(kFirst + kValues)...>(), type_of<Underlying>,
                       kFirst);
}

// --- The rest ---

template <class T>
concept Optional = std::same_as<T, std::optional<typename T::value_type>>;
template <class T>
concept SystemTime = std::same_as<typename T::clock, std::chrono::system_clock>;
template <class T>
concept ByteVector = std::same_as<T, std::vector<std::byte>> || std::same_as<T, std::span<const std::byte>>;
template <class T>
concept Container = requires(T& all, typename T::value_type one) { all.insert(all.end(), std::move(one)); };
template <class T>
concept TextMap = std::same_as<typename T::key_type, std::string> && requires { typename T::mapped_type; };
template <class T>
concept PlainStruct =
    std::is_class_v<T> && std::is_aggregate_v<T> && !requires { std::tuple_size<T>::value; };

template <class T>
Type describe_text(Type::Kind kind) {
  Type type{.kind = kind, .view = [](const void* text) {
              const T& all = *static_cast<const T*>(text);
              if constexpr (ByteVector<T>) {
                return std::string_view{reinterpret_cast<const char*>(all.data()), all.size()};
              } else {
                return std::string_view{all};
              }
            }};
  if constexpr (Container<T>) {
    type.assign = [](void* text, std::string_view bytes) {
      static_cast<T*>(text)->assign(
          reinterpret_cast<const typename T::value_type*>(bytes.data()),
          reinterpret_cast<const typename T::value_type*>(bytes.data()) + bytes.size());
    };
  }
  return type;
}

/// `T` converts to and from `Time`.
template <class T, class Time>
Type describe_time() {
  namespace chrono = std::chrono;
  using Unit = typename Time::duration;
  return {.kind = std::same_as<Unit, chrono::days> ? Type::Kind::kDate : Type::Kind::kTime,
          .time = [](const void* time) -> Instant {
            const Unit since = Time{*static_cast<const T*>(time)}.time_since_epoch();
            const auto whole = chrono::floor<chrono::seconds>(since);
            return {whole.count(), static_cast<std::uint32_t>(chrono::nanoseconds{since - whole}.count())};
          },
          .set_time =
              [](void* time, Instant instant) {
                const chrono::duration<double> limit = Unit::max();
                const chrono::seconds whole{instant.seconds};
                if (chrono::abs(whole) + chrono::seconds{1} >= limit) return false;
                *static_cast<T*>(time) = Time{chrono::floor<Unit>(whole) +
                                              chrono::floor<Unit>(chrono::nanoseconds{instant.nanoseconds})};
                return true;
              }};
}

template <class T, class Element>
Type describe_container(Type::Kind kind) {
  return {.kind = kind,
          .element = type_of<Element>,
          .each =
              [](const void* container, ElementFn visit) {
                const T& all = *static_cast<const T*>(container);
                if constexpr (Optional<T>) {
                  if (all) visit({}, &*all);
                } else if constexpr (TextMap<T>) {
                  for (const auto& [key, element] : all) visit(key, &element);
                } else {
                  for (const auto& element : all) visit({}, &element);
                }
              },
          .add =
              [](void* container, std::string_view key, ElementFn fill) {
                T& all = *static_cast<T*>(container);
                Element element{};
                fill(key, &element);
                if constexpr (Optional<T>) {
                  all.emplace(std::move(element));
                } else if constexpr (TextMap<T>) {
                  all.insert_or_assign(std::string{key}, std::move(element));
                } else {
                  all.insert(all.end(), std::move(element));
                }
              },
          .clear = [](void* container) { *static_cast<T*>(container) = T{}; }};
}

template <class T>
Type describe() {
  using Kind = Type::Kind;
  if constexpr (std::same_as<T, bool>) {
    return {Kind::kBool};
  } else if constexpr (std::integral<T> && !std::same_as<T, char>) {
    return {std::is_signed_v<T> ? Kind::kSigned : Kind::kUnsigned, sizeof(T)};
  } else if constexpr (std::same_as<T, float> || std::same_as<T, double>) {
    return {Kind::kFloat, sizeof(T)};
  } else if constexpr (std::convertible_to<const T&, std::string_view>) {
    return describe_text<T>(Kind::kText);
  } else if constexpr (ByteVector<T>) {
    return describe_text<T>(Kind::kBytes);
  } else if constexpr (SystemTime<T>) {
    return describe_time<T, T>();
  } else if constexpr (std::same_as<T, std::chrono::year_month_day>) {
    return describe_time<T, std::chrono::sys_days>();
  } else if constexpr (std::is_enum_v<T>) {
    static_assert(
        requires { T{std::underlying_type_t<T>{}}; },
        "Make it an enum class, or give it an underlying type.");
    return describe_values<T>(std::make_integer_sequence<int, kEnumValues>{});
  } else if constexpr (Optional<T>) {
    return describe_container<T, typename T::value_type>(Kind::kOptional);
  } else if constexpr (TextMap<T>) {
    return describe_container<T, typename T::mapped_type>(Kind::kMap);
  } else if constexpr (Container<T>) {
    return describe_container<T, typename T::value_type>(Kind::kList);
  } else if constexpr (PlainStruct<T>) {
    static_assert(count_fields<T>() <= kMaxFields, "A struct may have up to 64 fields. Nest some of them.");
    Type type = describe_fields<T>(std::make_index_sequence<count_fields<T>()>{});
    if constexpr (requires(T& object) { object.check(); }) {
      static_assert(
          requires(const T& object) {
            { object.check() } -> std::same_as<void>;
          }, "Declare it as `void check() const`, and throw std::invalid_argument from it.");
      type.check = [](const void* object) { static_cast<const T*>(object)->check(); };
    }
    return type;
  } else {
    static_assert(
        PlainStruct<T>,
        "Use a bool, a number, a std::string, a std::vector<std::byte>, an enum class, a time of the "
        "system clock, a std::optional, a vector, a set, a map from std::string, or a struct of those "
        "with no constructor.");
    return {};
  }
}

template <class T>
const Type& type_of() {
  static const Type type = describe<T>();
  return type;
}

template <class T>
Value value_of(const T& value) noexcept {
  if constexpr (std::same_as<T, std::nullopt_t> || std::is_null_pointer_v<T>) {
    return {nullptr, nullptr};
  } else if constexpr (std::is_pointer_v<T>) {
    return {value ? type_of<T> : nullptr, &value};
  } else {
    return {type_of<T>, &value};
  }
}

}  // namespace weft::detail

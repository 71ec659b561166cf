#pragma once

/// Structured logging to standard error, as logfmt or JSON:
///
///   weft::log::info("order placed", {{"id", 42}, {"customer", name}});
///   time=2025-01-31T09:30:00.123Z level=info msg="order placed" id=42 customer=Ada
///
/// Any thread or fiber may log, but a signal handler may not. Logging never waits: if standard error stalls,
/// lines are dropped and counted. Text is escaped, so untrusted input is safe to log. A line that is logged
/// in a request's context gets that request's `request_id`.

#include <atomic>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <variant>

namespace weft::detail {
struct FieldAccess;
}  // namespace weft::detail

namespace weft::log {

enum class Level { kDebug, kInfo, kWarn, kError };

/// A key and its value. A Field does not copy its strings, so construct it inside the logging call.
class Field {
 public:
  Field(std::string_view key, std::string_view value) noexcept : key_{key}, value_{value} {}
  Field(std::string_view key, const char* value) noexcept
      : Field{key, std::string_view{value != nullptr ? value : ""}} {}

  template <std::integral Integer>
  Field(std::string_view key, Integer value) noexcept : key_{key}, value_{widen(value)} {}

  template <std::floating_point Number>
  Field(std::string_view key, Number value) noexcept : key_{key}, value_{static_cast<double>(value)} {}

 private:
  friend detail::FieldAccess;

  static bool widen(bool value) noexcept { return value; }
  static std::int64_t widen(std::signed_integral auto value) noexcept { return value; }
  static std::uint64_t widen(std::unsigned_integral auto value) noexcept { return value; }

  std::string_view key_;
  std::variant<std::string_view, std::int64_t, std::uint64_t, double, bool> value_;
};

/// Whether lines of this level are written. Ask before computing an expensive field.
bool enabled(Level level) noexcept;

/// Logs one line. A message or value is cut off after 16 KiB.
void write(Level level, std::string_view message, std::initializer_list<Field> fields = {}) noexcept;

inline void debug(std::string_view message, std::initializer_list<Field> fields = {}) noexcept {
  write(Level::kDebug, message, fields);
}
inline void info(std::string_view message, std::initializer_list<Field> fields = {}) noexcept {
  write(Level::kInfo, message, fields);
}
inline void warn(std::string_view message, std::initializer_list<Field> fields = {}) noexcept {
  write(Level::kWarn, message, fields);
}
inline void error(std::string_view message, std::initializer_list<Field> fields = {}) noexcept {
  write(Level::kError, message, fields);
}

/// Lets a repeated line through at most once an interval, so that an outage does not flood the log. The next
/// line that passes says how many were `suppressed`. It is thread-safe, and usually static:
///
///   static weft::log::RateLimiter limiter{std::chrono::seconds{1}};
///   limiter.warn("the database is down", {{"error", error.what()}});
class RateLimiter {
 public:
  using Clock = std::chrono::steady_clock;

  constexpr explicit RateLimiter(Clock::duration interval) noexcept : interval_{interval} {}

  void write(Level level, std::string_view message, std::initializer_list<Field> fields = {}) noexcept;
  void warn(std::string_view message, std::initializer_list<Field> fields = {}) noexcept {
    write(Level::kWarn, message, fields);
  }
  void error(std::string_view message, std::initializer_list<Field> fields = {}) noexcept {
    write(Level::kError, message, fields);
  }

  /// For a line whose fields are costly to make. Returns nothing if the line should be skipped, and otherwise
  /// how many were skipped since the last one.
  std::optional<std::uint64_t> admit(Clock::time_point now = Clock::now()) noexcept;

 private:
  const Clock::duration interval_;
  std::atomic<Clock::time_point> due_{Clock::time_point::min()};
  std::atomic<std::uint64_t> suppressed_{0};
};

}  // namespace weft::log

#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <exception>
#include <new>
#include <span>
#include <string>
#include <vector>

#include <fmt/format.h>

#include <weft/log.h>

#include "runtime/log/control.h"
#include "runtime/log/encoding.h"
#include "runtime/log/line_writer.h"

namespace weft::log {
namespace {

constexpr std::size_t kQueueCapacity = std::size_t{1} << 20;
constexpr std::chrono::seconds kExitTimeout{1};

constinit std::atomic<Level> current_level{Level::kInfo};
constinit std::atomic<Format> current_format{Format::kText};
constinit std::atomic<LineIds (*)()> id_source{nullptr};

std::string_view name_of(Level level) {
  switch (level) {
    case Level::kDebug:
      return "debug";
    case Level::kInfo:
      return "info";
    case Level::kWarn:
      return "warning";
    case Level::kError:
      break;
  }
  return "error";
}

/// The present time in UTC, as "2025-01-31T23:59:59.999Z". It avoids gmtime_r, which takes a global lock.
std::string timestamp() {
  const auto time = std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
  const auto day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date{day};
  const std::chrono::hh_mm_ss clock{time - day};
  return fmt::format("{}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", int{date.year()}, unsigned{date.month()},
                     unsigned{date.day()}, clock.hours().count(), clock.minutes().count(),
                     clock.seconds().count(), clock.subseconds().count());
}

std::string format_line(Format format, Level level, std::string_view body) {
  if (format == Format::kJson)
    return fmt::format(R"({{"time":"{}","level":"{}",{}}})", timestamp(), name_of(level), body);
  return fmt::format("time={} level={} {}", timestamp(), name_of(level), body);
}

/// The process's log.
class Output {
 public:
  /// Never destroyed: other threads and static destructors may log while the process exits. Null while there
  /// has been no memory to make it.
  static Output* instance() noexcept try {
    static auto* const output = new Output;
    return output;
  } catch (const std::bad_alloc&) {
    return nullptr;
  }

  LineWriter& writer() { return writer_; }

  /// With no `ids`, the line gets the caller's.
  void write(Level level, std::string_view message, std::span<const Field> fields,
             const LineIds* ids = nullptr) noexcept {
    try {
      const Format format = current_format.load(std::memory_order_relaxed);
      const auto source = id_source.load(std::memory_order_relaxed);
      const std::string body = encode(format, message, fields, ids ? *ids : source ? source() : LineIds{});
      writer_.push(format_line(format, level, body));
    } catch (const std::exception&) {
      writer_.count_dropped(1);
    }
  }

  /// After exit() has flushed the log, nothing else will, so each later line is flushed by its caller. That
  /// stops after the first flush that times out, which bounds how long a stalled output delays the exit.
  void flush_if_exiting() noexcept {
    if (exiting_.load(std::memory_order_relaxed) && !writer_.flush(kExitTimeout)) exiting_ = false;
  }

 private:
  Output() {
    std::atexit([] {
      Output& output = *instance();
      output.exiting_ = ::getpid() == output.owner_;  // A forked child has the queue but not its thread.
      output.flush_if_exiting();
    });
  }

  const pid_t owner_ = ::getpid();
  std::atomic<bool> exiting_{false};
  LineWriter writer_{STDERR_FILENO, kQueueCapacity, [this](std::uint64_t lines) {
                       write(Level::kWarn, "log lines were dropped", std::array{Field{"count", lines}});
                     }};
};

void write_line(const LineIds* ids, Level level, std::string_view message,
                std::span<const Field> fields) noexcept {
  Output* const output = enabled(level) ? Output::instance() : nullptr;
  if (!output) return;
  output->write(level, message, fields, ids);
  output->flush_if_exiting();
}

}  // namespace

bool enabled(Level level) noexcept { return level >= current_level.load(std::memory_order_relaxed); }

void write(Level level, std::string_view message, std::initializer_list<Field> fields) noexcept {
  write_line(nullptr, level, message, fields);
}

void write_for(const LineIds& ids, Level level, std::string_view message,
               std::initializer_list<Field> fields) noexcept {
  write_line(&ids, level, message, fields);
}

std::optional<std::uint64_t> RateLimiter::admit(Clock::time_point now) noexcept {
  Clock::time_point due = due_.load(std::memory_order_relaxed);
  if (now >= due && due_.compare_exchange_strong(due, now + interval_, std::memory_order_relaxed))
    return suppressed_.exchange(0, std::memory_order_relaxed);
  suppressed_.fetch_add(1, std::memory_order_relaxed);
  return std::nullopt;
}

void RateLimiter::write(Level level, std::string_view message, std::initializer_list<Field> fields) noexcept
    try {
  const std::optional<std::uint64_t> suppressed = enabled(level) ? admit() : std::nullopt;
  if (!suppressed) return;
  std::vector<Field> all{fields};
  if (*suppressed > 0) all.emplace_back("suppressed", *suppressed);
  write_line(nullptr, level, message, all);
} catch (const std::bad_alloc&) {
  write_line(nullptr, level, message, fields);
}

void set_level(Level level) noexcept { current_level.store(level, std::memory_order_relaxed); }

void set_format(Format format) noexcept { current_format.store(format, std::memory_order_relaxed); }

Format format() noexcept { return current_format.load(std::memory_order_relaxed); }

void set_id_source(LineIds (*source)()) noexcept { id_source.store(source, std::memory_order_relaxed); }

void write_raw(std::string_view line) noexcept {
  Output* const output = Output::instance();
  if (!output) return;
  output->writer().push(line);
  output->flush_if_exiting();
}

bool flush(std::chrono::nanoseconds timeout) noexcept {
  Output* const output = Output::instance();
  return !output || output->writer().flush(timeout);
}

std::uint64_t dropped_lines() noexcept {
  Output* const output = Output::instance();
  return output ? output->writer().dropped() : 0;
}

}  // namespace weft::log

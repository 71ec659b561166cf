#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <exception>
#include <memory>
#include <mutex>
#include <new>
#include <string>

#include <spdlog/logger.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/base_sink.h>

#include <weft/log.h>

#include "runtime/log/control.h"
#include "runtime/log/encoding.h"
#include "runtime/log/line_writer.h"

namespace weft::log {
namespace {

constexpr std::size_t kQueueCapacity = std::size_t{1} << 20;
constexpr std::chrono::seconds kExitTimeout{1};
constexpr const char* kTextPattern = "time=%Y-%m-%dT%H:%M:%S.%eZ level=%l %v";
constexpr const char* kJsonPattern = R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l",%v})";

constinit std::atomic<Level> current_level{Level::kInfo};
constinit std::atomic<Format> current_format{Format::kText};
constinit std::atomic<std::string (*)()> request_id_source{nullptr};

spdlog::level::level_enum to_spdlog(Level level) {
  switch (level) {
    case Level::kDebug:
      return spdlog::level::debug;
    case Level::kInfo:
      return spdlog::level::info;
    case Level::kWarn:
      return spdlog::level::warn;
    case Level::kError:
      break;
  }
  return spdlog::level::err;
}

class QueueSink final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  explicit QueueSink(LineWriter& writer) : writer_{writer} {}

 private:
  void sink_it_(const spdlog::details::log_msg& record) override {
    spdlog::memory_buf_t line;
    formatter_->format(record, line);
    writer_.push({line.data(), line.size()});
  }
  void flush_() override {}

  LineWriter& writer_;
};

/// The process's log. It stays out of spdlog's registry, which belongs to the user's program.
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

  void write(Level level, std::string_view message, std::initializer_list<Field> fields) noexcept {
    try {
      const Format format = current_format.load(std::memory_order_relaxed);
      const auto request_id = request_id_source.load(std::memory_order_relaxed);
      const std::string body = encode(format, message, fields, request_id ? request_id() : std::string{});
      (format == Format::kJson ? json_ : text_).log(to_spdlog(level), spdlog::string_view_t{body});
    } catch (const std::exception&) {
      writer_.count_dropped(1);
    }
  }

  /// Once exit() has flushed, nothing else will, so each later line waits for itself. The first wait that
  /// times out ends this, which bounds what a stalled output adds to the exit.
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

  spdlog::logger make_logger(const char* pattern) {
    spdlog::logger logger{"weft", std::make_shared<QueueSink>(writer_)};
    logger.set_formatter(
        std::make_unique<spdlog::pattern_formatter>(pattern, spdlog::pattern_time_type::utc, ""));
    logger.set_level(spdlog::level::trace);
    // The default handler prints to standard error, and could stall.
    logger.set_error_handler([this](const std::string&) { writer_.count_dropped(1); });
    return logger;
  }

  const pid_t owner_ = ::getpid();
  std::atomic<bool> exiting_{false};
  LineWriter writer_{STDERR_FILENO, kQueueCapacity, [this](std::uint64_t lines) {
                       write(Level::kWarn, "log lines were dropped", {{"count", lines}});
                     }};
  spdlog::logger text_ = make_logger(kTextPattern);
  spdlog::logger json_ = make_logger(kJsonPattern);
};

}  // namespace

bool enabled(Level level) noexcept { return level >= current_level.load(std::memory_order_relaxed); }

void write(Level level, std::string_view message, std::initializer_list<Field> fields) noexcept {
  Output* const output = enabled(level) ? Output::instance() : nullptr;
  if (!output) return;
  output->write(level, message, fields);
  output->flush_if_exiting();
}

void set_level(Level level) noexcept { current_level.store(level, std::memory_order_relaxed); }

void set_format(Format format) noexcept { current_format.store(format, std::memory_order_relaxed); }

void set_request_id_source(std::string (*source)()) noexcept {
  request_id_source.store(source, std::memory_order_relaxed);
}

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

#pragma once

/// The side of the log that the program, not its handlers, uses. Any thread may call these at any time.

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include <weft/log.h>

namespace weft::log {

enum class Format { kText, kJson };

/// The lowest level that is written; at first, Level::kInfo.
void set_level(Level level) noexcept;

/// At first, Format::kText.
void set_format(Format format) noexcept;
Format format() noexcept;

/// The request and the trace that a line belongs to. An empty id is none.
struct LineIds {
  std::string request_id;
  std::string trace_id;
};

/// Sets the function that gives each line its caller's ids.
void set_id_source(LineIds (*source)()) noexcept;

/// As write(), for a request that is not the caller's.
void write_for(const LineIds& ids, Level level, std::string_view message,
               std::initializer_list<Field> fields) noexcept;

/// Queues `line` and a newline as they are, whatever the level and format. Never give it users' text.
void write_raw(std::string_view line) noexcept;

/// Blocks the thread until the lines queued so far have left the queue; false if `timeout` passes first.
/// exit() does this by itself, but _exit() and abort() do not.
bool flush(std::chrono::nanoseconds timeout) noexcept;

/// How many lines were lost to a full queue or a failed write.
std::uint64_t dropped_lines() noexcept;

}  // namespace weft::log

#pragma once

#include <exception>
#include <source_location>
#include <string>
#include <string_view>

#include <weft/detail/function.h>

namespace weft::detail {

class Group;
class Scope;

struct SpawnOptions {
  /// The group that receives the fiber's outcome. Without one, a failure is logged.
  Group* group = nullptr;
  bool daemon = false;
  /// It runs even on a reserve stack, since it must not be skipped.
  bool runs_when_starved = false;
  /// It runs the program's code only inside a request of its own, if at all. See thread_ties.h.
  bool is_weft_code = false;
};

/// Starts a fiber in `home`. Throws std::logic_error if that belongs to no running runtime.
void spawn_in(Scope* home, const SpawnOptions& options, Closure closure, std::source_location where);

/// As "file.cc:12".
std::string to_string(std::source_location where);

/// The exception's message.
std::string describe(const std::exception_ptr& failure);

/// The exception's type, as "std::out_of_range".
std::string type_of(const std::exception_ptr& failure);

void log_failure(std::string_view message, const std::exception_ptr& failure,
                 std::source_location spawn_site) noexcept;

/// Logs a failure that has nobody to be thrown to, or fails the simulation with it.
void report_unhandled(Scope& scope, const std::exception_ptr& failure, std::string_view message,
                      std::source_location spawn_site) noexcept;

}  // namespace weft::detail

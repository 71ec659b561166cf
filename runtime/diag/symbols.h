#pragma once

#include <source_location>
#include <string>
#include <vector>

#include "runtime/account/call_stack.h"

namespace weft::detail {

struct Frame {
  /// Without its parameters, or the address if the program has no name for it.
  std::string function;
  /// As "handlers/cpu.cc:12". Empty if the line tables have been stripped, or there is no memory for them.
  std::string place;
  /// Whether it is in weft or the standard library.
  bool is_library = false;
};

/// Names each call, inlined ones too, and leaves out the plumbing of std::function. The first use reads the
/// program's symbols, which takes about a tenth of a second.
std::vector<Frame> symbolize(const CallStack& stack);

/// The program's own line that led to a wait. A wait inside std::scoped_lock or http::Client has a library's
/// `site`, so the line is then found on the stack. Without line tables, the result is then a function's name.
std::string place_of_wait(std::source_location site, const CallStack& stack);

/// Only the functions that were not inlined, as "inner < outer". It costs too little to upset a CPU quota.
std::string name_functions(const CallStack& stack);

}  // namespace weft::detail

#include "runtime/diag/symbols.h"

#include <algorithm>
#include <array>
#include <string_view>

#include <fmt/core.h>

#include <weft/sync.h>

#include "runtime/base/interval.h"
#include "runtime/cgroup/memory.h"
#include "runtime/context/spawn.h"
#include "runtime/diag/function_name.h"
#include "runtime/diag/symbol_table.h"

#include WEFT_BACKTRACE_HEADER

namespace weft::detail {
namespace {

// libbacktrace never frees what it has read. These are about the most that one lookup adds in the weft
// program.
constexpr std::uint64_t kFirstLookupMemory = std::uint64_t{48} << 20;
constexpr std::uint64_t kLaterLookupMemory = std::uint64_t{16} << 20;
// A lookup that reads more tables takes longer than this.
constexpr auto kLookInterval = std::chrono::milliseconds{1};

struct Symbol {
  const char* name = nullptr;
  const char* file = nullptr;
  int line = 0;
};

/// The calls at one address, innermost first. The strings last for ever.
struct Symbols {
  std::array<Symbol, 16> inlined;
  std::size_t size = 0;
};

void ignore_error(void* /*data*/, const char* /*message*/, int /*error*/) {}

Symbols look_up(std::uintptr_t address) {
  static Mutex mutex;
  const std::scoped_lock guard{mutex};
  static backtrace_state* state = nullptr;
  const cgroup::MemoryGauge& memory = cgroup::MemoryGauge::of_process();
  static Interval looks{kLookInterval};
  static bool has_room = false;
  if (looks.try_claim(Interval::Clock::now()))
    has_room = memory.used() + (state ? kLaterLookupMemory : kFirstLookupMemory) < memory.ceiling() / 4 * 3;
  if (has_room && !state) state = backtrace_create_state(nullptr, 0, ignore_error, nullptr);
  if (!has_room || !state) return {.inlined = {Symbol{function_at(address)}}, .size = 1};
  Symbols found;
  const auto add = [](void* data, std::uintptr_t, const char* file, int line, const char* name) {
    auto& symbols = *static_cast<Symbols*>(data);
    symbols.size = std::min(symbols.size + 1, symbols.inlined.size());
    symbols.inlined[symbols.size - 1] = {name, file, line};
    return 0;
  };
  backtrace_pcinfo(state, address, add, ignore_error, &found);
  // The symbol table has the full name of a function for which the line tables have only the last part.
  const auto rename = [](void* data, std::uintptr_t, const char* name, std::uintptr_t, std::uintptr_t) {
    if (name) static_cast<Symbol*>(data)->name = name;
  };
  found.size = std::max<std::size_t>(found.size, 1);
  backtrace_syminfo(state, address, rename, ignore_error, &found.inlined[found.size - 1]);
  return found;
}

// The directory and the file say enough, wherever it was built.
std::string place_of(const Symbol& symbol) {
  if (!symbol.file) return {};
  std::string_view file = symbol.file;
  if (const std::size_t last = file.rfind('/'); last != std::string_view::npos && last > 0)
    file.remove_prefix(file.rfind('/', last - 1) + 1);
  return fmt::format("{}:{}", file, symbol.line);
}

// weft's files are named from its source root in a std::source_location, and in full in the line tables.
bool is_library_file(std::string_view file) {
  constexpr std::string_view kSourceRoot = WEFT_SOURCE_ROOT;
  if (file.starts_with(kSourceRoot)) file.remove_prefix(kSourceRoot.size());
  return file.starts_with("runtime/") || file.starts_with("server/") || file.starts_with("data/") ||
         file.find("/include/c++/") != std::string_view::npos ||
         file.find("/include/weft/") != std::string_view::npos;
}

bool is_library_function(std::string_view name) {
  return name.starts_with("std::") || (name.starts_with("weft::") && !name.starts_with("weft::handlers::"));
}

bool is_plumbing(const Frame& frame) {
  return frame.place.starts_with("bits/invoke.h") || frame.place.starts_with("bits/std_function.h") ||
         frame.place.starts_with("detail/function.h");
}

}  // namespace

std::string name_functions(const CallStack& stack) {
  std::string text;
  for (const std::uintptr_t address : stack.addresses()) {
    const char* const name = function_at(address);
    text += (text.empty() ? "" : " < ") + (name ? readable_name(name) : fmt::format("{:#x}", address));
  }
  return text;
}

std::vector<Frame> symbolize(const CallStack& stack) {
  std::vector<Frame> frames;
  for (const std::uintptr_t address : stack.addresses()) {
    const Symbols symbols = look_up(address);
    for (const Symbol& symbol : std::span{symbols.inlined}.first(symbols.size)) {
      Frame frame{symbol.name ? readable_name(symbol.name) : fmt::format("{:#x}", address), place_of(symbol)};
      frame.is_library = symbol.file ? is_library_file(symbol.file) : is_library_function(frame.function);
      if (!is_plumbing(frame)) {
        frames.push_back(std::move(frame));
      } else if (frame.function.ends_with('}') && !frames.empty() && frames.back().function == "operator()") {
        frames.back().function = frame.function;
      }
    }
  }
  return frames;
}

std::string place_of_wait(std::source_location site, const CallStack& stack) {
  if (!is_library_file(site.file_name())) return to_string(site);
  const std::vector<Frame> frames = symbolize(stack);
  // The frames outside a fiber's entry are the context switch's, which are not the program's either.
  const auto entry = std::ranges::find(frames, "weft::detail::Worker::run_fibers", &Frame::function);
  const auto own = std::ranges::find(frames.begin(), entry, false, &Frame::is_library);
  if (own == entry) return to_string(site);
  return own->place.empty() ? own->function : own->place;
}

}  // namespace weft::detail

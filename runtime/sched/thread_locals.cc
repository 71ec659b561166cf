#include "runtime/sched/thread_locals.h"

#include <link.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>
#include <string_view>
#include <thread>

#include <boost/core/demangle.hpp>

#include <weft/log.h>

#include "runtime/base/elf_symbols.h"
#include "runtime/base/thread_local.h"

namespace weft::detail {
namespace {

using Variable = ThreadLocals::Variable;

// These keep only caches, or errors that are read straight after the call that set them.
constexpr auto kSafeLibraries = std::to_array<std::string_view>(
    {"libc.",       "libm.",       "libresolv.",  "libnsl.",    "libstdc++.", "libc++",
     "libgcc_s.",   "libasan.",    "libtsan.",    "liblsan.",   "libubsan.",  "libclang_rt",
     "libjemalloc", "libtcmalloc", "libmimalloc", "libcrypto.", "libssl.",    "libgnutls.",
     "libp11-kit.", "libcom_err.", "libspdlog.",  "libprotobuf"});
// The same, for when they are linked statically.
constexpr auto kSafePrefixes = std::to_array<std::string_view>(
    {"__asan", "__tsan", "__lsan", "__sanitizer", "std::__once",
     "google::protobuf::", "spdlog::details::os::thread_id", "(anonymous namespace)::get_global()"});

// The compiler's flags for "has been constructed on this thread". The second serves a whole source file.
constexpr std::string_view kGuardPrefix = "guard variable for ";
constexpr std::string_view kFileGuard = "__tls_guard";

constexpr std::size_t kWord = sizeof(void*);
constexpr std::size_t kMaxVariablesNamed = 3;

/// One loaded file's thread-local storage.
struct Block {
  std::string path;
  const char* memory;
  std::string_view image;  // The initial values. The rest of the block starts as zeros.
  std::size_t size;
};

WEFT_THREAD_LOCAL_ACCESSOR const char* own_state() noexcept {
  return reinterpret_cast<const char*>(on_this_thread(&weft_thread));
}

bool has_changed(const char* state, const Variable& variable) noexcept {
  return std::memcmp(state + variable.offset, variable.initial.data(), variable.initial.size()) != 0;
}

std::string_view without_guard(std::string_view name) noexcept {
  return name.substr(name.starts_with(kGuardPrefix) ? kGuardPrefix.size() : 0);
}

std::vector<Block> list_blocks() {
  std::vector<Block> blocks;
  const auto visit = [](dl_phdr_info* file, std::size_t, void* found) {
    for (const ElfW(Phdr) & segment : std::span{file->dlpi_phdr, file->dlpi_phnum}) {
      if (segment.p_type != PT_TLS || !file->dlpi_tls_data) continue;
      static_cast<std::vector<Block>*>(found)->push_back(
          {file->dlpi_name,
           static_cast<const char*>(file->dlpi_tls_data),
           {reinterpret_cast<const char*>(file->dlpi_addr + segment.p_vaddr), segment.p_filesz},
           segment.p_memsz});
    }
    return 0;
  };
  dl_iterate_phdr(visit, &blocks);
  return blocks;
}

void add_variables(const Block& block, std::vector<Variable>& variables) {
  const std::string file = block.path.empty() ? "the program" : block.path.substr(block.path.rfind('/') + 1);
  if (std::ranges::any_of(kSafeLibraries, [&](std::string_view safe) { return file.starts_with(safe); }))
    return;
  const std::ptrdiff_t start = block.memory - own_state();
  const auto own = static_cast<std::size_t>(-start);  // Past the end, unless weft is in this file.
  if (own == 0 && block.size == sizeof(ThreadState)) return;

  const auto variable = [&](std::string name, std::size_t offset, std::size_t size) {
    std::string initial{block.image.substr(std::min(offset, block.image.size()), size)};
    initial.resize(size);
    return Variable{std::move(name), start + static_cast<std::ptrdiff_t>(offset), initial};
  };
  const auto add = [&](std::string name, std::size_t offset, std::size_t size) {
    if (size > 0) variables.push_back(variable(std::move(name), offset, size));
  };
  const ElfSymbols symbols{block.path.empty() ? kOwnExecutable : block.path.c_str()};
  std::size_t named = 0;
  for (const Elf64_Sym& symbol : symbols.all()) {
    if (ELF64_ST_TYPE(symbol.st_info) != STT_TLS || symbol.st_shndx == SHN_UNDEF || symbol.st_value == own)
      continue;
    std::string name = symbols.name_of(symbol);
    name = name.substr(0, name.find('.'));  // Link-time optimisation adds suffixes.
    add(name.starts_with("_Z") ? boost::core::demangle(name.c_str()) : name, symbol.st_value, symbol.st_size);
    named += symbol.st_size;
  }
  if (named > 0) return;
  // Without names, the variables are the runs of words that are not weft's own, and have not changed yet.
  std::size_t begin = 0;
  for (std::size_t at = 0; at < block.size; at += kWord) {
    const std::size_t size = std::min(kWord, block.size - at);
    const bool is_own = at >= own && at - own < sizeof(ThreadState);
    if (!is_own && !has_changed(own_state(), variable(file, at, size))) continue;
    add(file, begin, at - begin);
    if (!is_own) add(file, at, size);
    begin = at + size;
  }
  add(file, begin, block.size - begin);
}

struct Found {
  std::vector<Variable> variables;
  bool are_all_of_program = true;
};

// On a new thread, which has blocks only for the files whose storage is at a fixed offset. What has changed
// there already belongs to an allocator or the like, and would make every thread look used.
void find_variables(Found& found) {
  for (const Block& block : list_blocks()) {
    add_variables(block, found.variables);
    const std::size_t safe = std::erase_if(found.variables, [](const Variable& each) {
      const auto is_prefix = [&](std::string_view name) {
        return without_guard(each.name).starts_with(name);
      };
      return has_changed(own_state(), each) || std::ranges::any_of(kSafePrefixes, is_prefix);
    });
    if (block.path.empty() && safe > 0) found.are_all_of_program = false;
  }
}

const Found& find_variables_once() {
  static const Found& all = []() -> Found& {
    auto& found = *new Found;
    std::thread{find_variables, std::ref(found)}.join();
    return found;
  }();
  return all;
}

// "rng" matches "shop::roll()::rng[abi:cxx11]", and "libfoo" matches "libfoo.so.1".
bool is_called(std::string_view name, std::string_view wanted) {
  name = without_guard(name);
  if (name.ends_with(']')) name = name.substr(0, name.rfind("[abi:"));
  if (name.starts_with(wanted) && name.substr(wanted.size()).starts_with(".so")) return true;
  return name == wanted || name.ends_with("::" + std::string{wanted});
}

}  // namespace

ThreadLocals::ThreadLocals(std::span<const std::string> shared) {
  const std::vector<Variable>& all = find_variables_once().variables;
  variables_ = all;
  are_all_watched_ = find_variables_once().are_all_of_program && shared.empty();
  for (const std::string& name : shared) {
    if (std::ranges::none_of(all, [&](const Variable& each) { return is_called(each.name, name); }))
      log::warn("shared_thread_locals names a variable that the program's symbols lack",
                {{"variable", name}});
    std::erase_if(variables_, [&](const Variable& each) {
      return is_called(each.name, name) || each.name == kFileGuard;
    });
  }
}

bool ThreadLocals::have_changed() const noexcept {
  const char* const state = own_state();
  return std::ranges::any_of(variables_, [&](const Variable& each) { return has_changed(state, each); });
}

std::string ThreadLocals::name_changed() const {
  std::vector<std::string_view> names;
  for (const Variable& each : variables_) {
    const std::string_view name = without_guard(each.name);
    if (has_changed(own_state(), each) && name != kFileGuard && std::ranges::count(names, name) == 0)
      names.push_back(name);
  }
  std::string text{names.empty() ? "one that is still empty" : names.front()};
  for (std::size_t i = 1; i < names.size() && i < kMaxVariablesNamed; ++i) (text += ", ") += names[i];
  return text;
}

}  // namespace weft::detail

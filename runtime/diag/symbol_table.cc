#include "runtime/diag/symbol_table.h"

#include <dlfcn.h>
#include <link.h>

#include "runtime/base/elf_symbols.h"

namespace weft::detail {
namespace {

// The program comes first.
std::uintptr_t program_load_address() noexcept {
  std::uintptr_t address = 0;
  const auto note_address = [](dl_phdr_info* object, std::size_t, void* data) {
    *static_cast<std::uintptr_t*>(data) = object->dlpi_addr;
    return 1;
  };
  dl_iterate_phdr(note_address, &address);
  return address;
}

/// Never destroyed, since other threads may name functions while the process exits.
union ProgramSymbols {
  ProgramSymbols() noexcept : symbols{kOwnExecutable} {}
  ~ProgramSymbols() {}  // NOLINT(modernize-use-equals-default): that would be deleted.

  ElfSymbols symbols;
};

}  // namespace

const char* function_at(std::uintptr_t address) noexcept {
  static const ProgramSymbols program;
  static const std::uintptr_t load_address = program_load_address();
  for (const Elf64_Sym& symbol : program.symbols.all()) {
    if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC &&
        address - load_address - symbol.st_value < symbol.st_size)
      return program.symbols.name_of(symbol);
  }
  Dl_info found{};
  return dladdr(reinterpret_cast<void*>(address), &found) != 0 ? found.dli_sname : nullptr;
}

}  // namespace weft::detail

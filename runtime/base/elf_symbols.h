#pragma once

#include <elf.h>

#include <span>

namespace weft::detail {

/// The symbols of a file that this process has loaded, which therefore needs no checking.
class ElfSymbols {
 public:
  /// It is empty if the file cannot be read.
  explicit ElfSymbols(const char* path) noexcept;
  ElfSymbols(const ElfSymbols&) = delete;
  ElfSymbols& operator=(const ElfSymbols&) = delete;
  ~ElfSymbols();

  /// Empty if the file was stripped.
  std::span<const Elf64_Sym> all() const noexcept { return symbols_; }
  const char* name_of(const Elf64_Sym& symbol) const noexcept { return names_ + symbol.st_name; }

 private:
  std::span<char> file_;
  std::span<const Elf64_Sym> symbols_;
  const char* names_ = nullptr;
};

inline constexpr const char* kOwnExecutable = "/proc/self/exe";

}  // namespace weft::detail

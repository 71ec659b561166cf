#include "runtime/base/elf_symbols.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace weft::detail {

ElfSymbols::ElfSymbols(const char* path) noexcept {
  const int fd = open(path, O_RDONLY | O_CLOEXEC);
  if (fd < 0) return;
  const auto size = static_cast<std::size_t>(lseek(fd, 0, SEEK_END));
  void* const mapping = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd, 0);
  close(fd);
  if (mapping == MAP_FAILED) return;

  file_ = {static_cast<char*>(mapping), size};
  const auto& header = *static_cast<const Elf64_Ehdr*>(mapping);
  const std::span sections{reinterpret_cast<const Elf64_Shdr*>(file_.data() + header.e_shoff),
                           header.e_shnum};
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != SHT_SYMTAB) continue;
    symbols_ = {reinterpret_cast<const Elf64_Sym*>(file_.data() + section.sh_offset),
                section.sh_size / sizeof(Elf64_Sym)};
    names_ = file_.data() + sections[section.sh_link].sh_offset;
  }
}

ElfSymbols::~ElfSymbols() {
  if (!file_.empty()) munmap(file_.data(), file_.size());
}

}  // namespace weft::detail

#include "runtime/base/allocator.h"

#include <link.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <span>
#include <utility>

#include "runtime/base/file.h"

// They are weak, so that a program links without jemalloc.
extern "C" {
[[gnu::weak]] int mallctl(const char* name, void* old, std::size_t* old_size, void* value, std::size_t size);
[[gnu::weak]] int mallctlnametomib(const char* name, std::size_t* path, std::size_t* length);
[[gnu::weak]] int mallctlbymib(const std::size_t* path, std::size_t length, void* old, std::size_t* old_size,
                               void* value, std::size_t size);

// MALLOC_CONF overrides these, and so does a program's own definition.
//
// jemalloc would make four arenas for each of the host's CPUs, whatever the limit. And since a blocked fiber
// takes a thread, each thread's cache must be small. A thread's first block of a size fills half of that
// size's slots, so each size gets a quarter of a slab's worth: 32 of the smallest blocks, and 4 of the
// larger. By default it would also give back each block of 8 MiB at once, and faulting those pages in again
// costs twice as much as sending them. A cgroup stays charged for a huge page of which only a part is given
// back, so the heap uses none.
[[gnu::weak, gnu::used]] const char* malloc_conf =
    "narenas:2,tcache_max:8192,lg_tcache_nslots_mul:-2,tcache_nslots_small_min:4,tcache_nslots_small_max:32,"
    "tcache_nslots_large:4,dirty_decay_ms:2000,oversize_threshold:0,thp:never,prof:true,lg_prof_sample:21";
}

namespace weft::detail::allocator {
namespace {

using Backtrace = void (*)(void** frames, unsigned* size, unsigned capacity);

template <class T>
bool read_control(const char* name, T& value) noexcept {
  std::size_t size = sizeof(value);
  return mallctl(name, static_cast<void*>(&value), &size, nullptr, 0) == 0;
}

/// A control whose name has been looked up already.
class Control {
 public:
  explicit Control(const char* name) noexcept { mallctlnametomib(name, path_.data(), &length_); }

  void call(void* result = nullptr, std::size_t size = 0) const noexcept {
    mallctlbymib(path_.data(), length_, result, result ? &size : nullptr, nullptr, 0);
  }

 private:
  std::array<std::size_t, 3> path_{};
  std::size_t length_ = path_.size();
};

struct Jemalloc {
  Control read_peak{"thread.peak.read"};
  Control reset_peak{"thread.peak.reset"};
  std::pair<std::uintptr_t, std::uintptr_t> code;
};

int find_code(dl_phdr_info* file, std::size_t /*size*/, void* found) {
  const auto inside = reinterpret_cast<std::uintptr_t>(&mallctl);
  for (const ElfW(Phdr) & segment : std::span{file->dlpi_phdr, file->dlpi_phnum}) {
    const std::uintptr_t start = file->dlpi_addr + segment.p_vaddr;
    if (segment.p_type == PT_LOAD && inside - start < segment.p_memsz)
      static_cast<Jemalloc*>(found)->code = {start, start + segment.p_memsz};
  }
  return 0;
}

// It may be linked, and yet another allocator may come first.
std::optional<Jemalloc> find_jemalloc() noexcept {
  const std::uint64_t* allocated = nullptr;
  if (!mallctl || !read_control("thread.allocatedp", allocated)) return std::nullopt;
  const std::uint64_t before = __atomic_load_n(allocated, __ATOMIC_RELAXED);
  void* (*volatile allocate)(std::size_t) = std::malloc;
  std::free(allocate(1));
  if (__atomic_load_n(allocated, __ATOMIC_RELAXED) == before) return std::nullopt;
  Jemalloc found;
  dl_iterate_phdr(find_code, &found);
  return found;
}

const std::optional<Jemalloc>& jemalloc() noexcept {
  static const std::optional<Jemalloc> found = find_jemalloc();
  return found;
}

std::atomic<int> purges_under_way{0};
std::atomic<Backtrace> plain_backtrace{nullptr};
std::atomic<void* (*)() noexcept> sample_tag{nullptr};

void tagged_backtrace(void** frames, unsigned* size, unsigned capacity) {
  plain_backtrace.load()(frames, size, capacity);
  *size = std::min(*size + 1, capacity);
  frames[*size - 1] = sample_tag.load()();
}

// Where a sanitizer or another allocator has replaced malloc, the first trim initialises glibc's
// allocator, and that is not thread-safe.
int trim_glibc() noexcept {
  [[maybe_unused]] static const int first = malloc_trim(0);
  return malloc_trim(0);
}

}  // namespace

bool is_jemalloc() noexcept { return jemalloc().has_value(); }

Counters Counters::of_this_thread() noexcept {
  Counters counters;
  if (!is_jemalloc()) return counters;
  read_control("thread.allocatedp", counters.allocated_);
  read_control("thread.deallocatedp", counters.freed_);
  return counters;
}

Bytes take_peak() noexcept {
  std::uint64_t peak = 0;
  if (const std::optional<Jemalloc>& found = jemalloc()) {
    found->read_peak.call(&peak, sizeof(peak));
    found->reset_peak.call();
  }
  return static_cast<Bytes>(peak);
}

// 4096 is MALLCTL_ARENAS_ALL.
void purge() noexcept {
  ++purges_under_way;
  is_jemalloc() ? mallctl("arena.4096.purge", nullptr, nullptr, nullptr, 0) : trim_glibc();
  --purges_under_way;
}

void decay() noexcept {
  ++purges_under_way;
  if (is_jemalloc()) mallctl("arena.4096.decay", nullptr, nullptr, nullptr, 0);
  --purges_under_way;
}

bool is_purging() noexcept { return purges_under_way > 0; }

Bytes unused() noexcept {
  std::uint64_t epoch = 1;
  std::size_t pages = 0;
  if (!is_jemalloc()) return 0;
  mallctl("epoch", nullptr, nullptr, &epoch, sizeof(epoch));  // It brings the statistics up to date.
  read_control("stats.arenas.4096.pdirty", pages);
  return static_cast<Bytes>(pages) * getpagesize();
}

bool contains(std::uintptr_t address) noexcept {
  const std::optional<Jemalloc>& found = jemalloc();
  return found && address >= found->code.first && address < found->code.second;
}

void tag_samples_with(void* (*tag)() noexcept) noexcept {
  constexpr const char* kHook = "experimental.hooks.prof_backtrace";
  Backtrace hook = nullptr;
  if (!is_jemalloc() || sample_tag.exchange(tag) || !read_control(kHook, hook) || !hook) return;
  plain_backtrace = std::exchange(hook, tagged_backtrace);
  mallctl(kHook, nullptr, nullptr, static_cast<void*>(&hook), sizeof(hook));
}

// jemalloc writes only to a path, and a container may have no folder that can be written.
std::optional<std::string> read_profile() {
  if (!is_jemalloc()) return std::nullopt;
  const File file{memfd_create("heap profile", MFD_CLOEXEC), "cannot make a file for the heap profile"};
  const std::string path = "/proc/self/fd/" + std::to_string(file.fd());
  const char* name = path.c_str();
  if (mallctl("prof.dump", nullptr, nullptr, static_cast<void*>(&name), sizeof(name)) != 0)
    return std::nullopt;
  std::ifstream text{path};
  return std::string{std::istreambuf_iterator{text}, {}};
}

}  // namespace weft::detail::allocator

#include "runtime/cgroup/memory.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <span>

#include "runtime/cgroup/fields.h"
#include "runtime/cgroup/hierarchy.h"

namespace weft::cgroup {
namespace {

// v1 writes "no limit" as INT64_MAX rounded down to a page, whose size varies.
constexpr std::uint64_t kUnlimitedMemory = std::uint64_t{1} << 62;
// A kernel stack with its task, and a socket with its file and epoll entry.
constexpr std::uint64_t kKernelMemoryPerThread = std::uint64_t{28} * 1024;
constexpr std::uint64_t kKernelMemoryPerDescriptor = std::uint64_t{4} * 1024;
// Of that, the inode and the dentry. v2 counts them as reclaimable, which they are not while the socket is
// open.
constexpr std::uint64_t kSlabPerDescriptor = 1280;

const char* limit_file(Version version) noexcept {
  return version == Version::kV1 ? "memory.limit_in_bytes" : "memory.max";
}

/// The number on the line "KEY NUMBER [UNIT]", or zero.
std::uint64_t number_of(std::string_view key, std::string_view lines) noexcept {
  while (!lines.empty()) {
    std::string_view line = take_field(lines, '\n');
    if (line.substr(0, line.find_first_of(" \t")) != key) continue;
    line.remove_prefix(std::min(line.find_first_not_of(" \t", key.size()), line.size()));
    return parse_positive(take_field(line, ' ')).value_or(0);
  }
  return 0;
}

std::uint64_t parse_limit(std::string_view text) noexcept {
  return parse_positive(text).value_or(kUnlimitedMemory);
}

// On v1, memory.stat also gives the limit of ancestors that no mount shows.
std::uint64_t inherited_limit(std::string_view details) noexcept {
  const std::uint64_t bytes = number_of("hierarchical_memory_limit", details);
  return bytes > 0 ? bytes : kUnlimitedMemory;
}

struct MemoryLimit {
  std::uint64_t bytes;
  std::string directory;
  Version version;
};

// Among equal limits the outermost cgroup wins, because its usage includes that of the others.
std::optional<MemoryLimit> tightest_memory_limit(const FileReader& read) {
  const Hierarchy hierarchy = find_hierarchy("memory", read);
  std::optional<MemoryLimit> tightest;
  for (const std::string& directory : hierarchy.directories) {
    const auto file = [&](const char* name) { return read(directory + "/" + name).value_or(""); };
    const std::uint64_t bytes =
        std::min(parse_limit(file(limit_file(hierarchy.version))), hierarchy.version == Version::kV1
                                                                       ? inherited_limit(file("memory.stat"))
                                                                       : parse_limit(file("memory.high")));
    if (bytes < kUnlimitedMemory && (!tightest || bytes <= tightest->bytes))
      tightest = {bytes, directory, hierarchy.version};
  }
  return tightest;
}

using Page = std::array<char, 4096>;

/// As much of the file's start as fits, or nothing.
std::string_view read_anew(const InputFile& file, Page& page) noexcept {
  const ssize_t size = pread(file.fd(), page.data(), page.size(), 0);
  return {page.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
}

}  // namespace

std::optional<std::uint64_t> find_memory_limit(const FileReader& read) {
  const std::optional<MemoryLimit> limit = tightest_memory_limit(read);
  return limit ? std::optional{limit->bytes} : std::nullopt;
}

std::optional<std::uint64_t> read_memory_limit(const std::filesystem::path& root) {
  return find_memory_limit([&](const std::string& path) { return read_file(below(root, path)); });
}

MemoryGauge::Cgroup::Cgroup(const std::filesystem::path& directory, Version cgroup_version)
    : version(cgroup_version),
      limit(directory / limit_file(version)),
      soft_limit(directory / "memory.high"),
      usage(directory / (version == Version::kV1 ? "memory.usage_in_bytes" : "memory.current")),
      kernel_usage(directory / "memory.kmem.usage_in_bytes"),
      details(directory / "memory.stat") {}

MemoryGauge::MemoryGauge(const std::filesystem::path& root)
    : process_(below(root, "/proc/self/statm")),
      status_(below(root, "/proc/self/status")),
      descriptors_(below(root, "/proc/self/fd")) {
  const auto limit =
      tightest_memory_limit([&](const std::string& path) { return read_file(below(root, path)); });
  if (limit) limited_.emplace(below(root, limit->directory), limit->version);
}

const MemoryGauge& MemoryGauge::of_process() {
  static const auto& gauge = *new MemoryGauge;  // Threads may use it during exit.
  return gauge;
}

std::uint64_t MemoryGauge::ceiling() const noexcept {
  const auto machine = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  return std::min(limit().value_or(machine), machine);
}

std::optional<std::uint64_t> MemoryGauge::limit() const noexcept {
  if (!limited_) return std::nullopt;
  Page page;
  std::uint64_t bytes = parse_limit(read_anew(limited_->limit, page));
  bytes =
      std::min(bytes, limited_->version == Version::kV1 ? inherited_limit(read_anew(limited_->details, page))
                                                        : parse_limit(read_anew(limited_->soft_limit, page)));
  return bytes < kUnlimitedMemory ? std::optional{bytes} : std::nullopt;
}

// If reclaimable memory counted, refusals would keep the usage under the limit, the kernel would have no
// reason to reclaim, and the refusals would never end.
std::uint64_t MemoryGauge::used() const noexcept {
  if (!limited_) return resident();
  const bool is_v1 = limited_->version == Version::kV1;
  const std::uint64_t pinned =
      is_v1 ? estimate_pinned_kernel_memory() : count_descriptors() * kSlabPerDescriptor;
  Page page;
  const std::uint64_t all = parse_positive(read_anew(limited_->usage, page)).value_or(0);
  const std::uint64_t kernel_of_v1 =
      is_v1 ? parse_positive(read_anew(limited_->kernel_usage, page)).value_or(0) : 0;
  const std::string_view details = read_anew(limited_->details, page);
  const std::uint64_t kernel = is_v1 ? kernel_of_v1 : number_of("slab_reclaimable", details);
  const std::uint64_t files =
      is_v1 ? number_of("total_inactive_file", details) + number_of("total_active_file", details)
            : number_of("inactive_file", details) + number_of("active_file", details);
  const std::uint64_t reclaimable = files + kernel - std::min(kernel, pinned);
  return all - std::min(all, reclaimable);
}

// v1 does not say how much of the kernel's memory is reclaimable, so the rest is worked out from what this
// process holds.
[[gnu::noinline]] std::uint64_t MemoryGauge::estimate_pinned_kernel_memory() const noexcept {
  const std::uint64_t descriptors = count_descriptors();
  Page page;
  const std::string_view status = read_anew(status_, page);
  return number_of("Threads:", status) * kKernelMemoryPerThread + descriptors * kKernelMemoryPerDescriptor +
         number_of("VmPTE:", status) * 1024;
}

// Since Linux 6.2 the directory's size is their number. FDSize is an upper bound.
[[gnu::noinline]] std::uint64_t MemoryGauge::count_descriptors() const noexcept {
  struct stat directory{};
  fstat(descriptors_.fd(), &directory);
  Page page;
  return directory.st_size > 0 ? directory.st_size : number_of("FDSize:", read_anew(status_, page));
}

std::uint64_t MemoryGauge::in_sockets() const noexcept {
  Page page;
  return counts_sockets() ? number_of("sock", read_anew(limited_->details, page)) : 0;
}

// /proc/self/status has it too, but after the list of the user's groups, which may be of any length.
std::uint64_t MemoryGauge::resident() const noexcept {
  Page page;
  std::string_view counts = read_anew(process_, page);
  take_field(counts, ' ');  // The pages that are mapped.
  return parse_positive(take_field(counts, ' ')).value_or(0) * sysconf(_SC_PAGESIZE);
}

}  // namespace weft::cgroup

#include "runtime/cgroup/memory.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "runtime/cgroup/fields.h"
#include "runtime/cgroup/hierarchy.h"

namespace weft::cgroup {
namespace {

// v1 writes "no limit" as INT64_MAX rounded down to a page, whose size varies.
constexpr std::uint64_t kUnlimitedMemory = std::uint64_t{1} << 62;

const char* limit_file(Version version) noexcept {
  return version == Version::kV1 ? "memory.limit_in_bytes" : "memory.max";
}

struct MemoryLimit {
  std::uint64_t bytes;
  std::string directory;
  Version version;
};

std::optional<MemoryLimit> tightest_memory_limit(const FileReader& read) {
  const Hierarchy hierarchy = find_hierarchy("memory", read);
  std::optional<MemoryLimit> tightest;
  for (const std::string& directory : hierarchy.directories) {
    const std::string text = read(directory + "/" + limit_file(hierarchy.version)).value_or("");
    const std::uint64_t bytes = parse_positive(text).value_or(kUnlimitedMemory);
    if (bytes < (tightest ? tightest->bytes : kUnlimitedMemory))
      tightest = {bytes, directory, hierarchy.version};
  }
  return tightest;
}

using Page = std::array<char, 4096>;

/// As much of its start as fits, or nothing.
std::string_view read_anew(const InputFile& file, Page& page) noexcept {
  const ssize_t size = pread(file.fd(), page.data(), page.size(), 0);
  return {page.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
}

/// Of the lines "KEY NUMBER".
std::uint64_t number_of(std::string_view key, std::string_view lines) noexcept {
  while (!lines.empty()) {
    std::string_view line = take_field(lines, '\n');
    if (take_field(line, ' ') == key) return parse_positive(line).value_or(0);
  }
  return 0;
}

}  // namespace

std::optional<std::uint64_t> find_memory_limit(const FileReader& read) {
  const std::optional<MemoryLimit> limit = tightest_memory_limit(read);
  return limit ? std::optional{limit->bytes} : std::nullopt;
}

std::optional<std::uint64_t> read_memory_limit(const std::filesystem::path& root) {
  return find_memory_limit([&](const std::string& path) { return read_file(below(root, path)); });
}

MemoryGauge::Cgroup::Cgroup(const std::filesystem::path& directory, Version version)
    : is_v1(version == Version::kV1),
      limit(directory / limit_file(version)),
      usage(directory / (is_v1 ? "memory.usage_in_bytes" : "memory.current")),
      details(directory / "memory.stat") {}

MemoryGauge::MemoryGauge(const std::filesystem::path& root) : process_(below(root, "/proc/self/statm")) {
  const auto limit =
      tightest_memory_limit([&](const std::string& path) { return read_file(below(root, path)); });
  if (limit) limited_.emplace(below(root, limit->directory), limit->version);
}

std::optional<std::uint64_t> MemoryGauge::limit() const noexcept {
  if (!limited_) return std::nullopt;
  Page page;
  const std::uint64_t bytes = parse_positive(read_anew(limited_->limit, page)).value_or(kUnlimitedMemory);
  return bytes < kUnlimitedMemory ? std::optional{bytes} : std::nullopt;
}

std::uint64_t MemoryGauge::used() const noexcept {
  if (!limited_) return resident();
  Page page;
  const std::uint64_t all = parse_positive(read_anew(limited_->usage, page)).value_or(0);
  const std::string_view details = read_anew(limited_->details, page);
  const std::uint64_t cached = number_of(limited_->is_v1 ? "total_inactive_file" : "inactive_file", details) +
                               number_of(limited_->is_v1 ? "total_active_file" : "active_file", details);
  return all - std::min(all, cached);
}

// /proc/self/status has it too, but after the list of the user's groups, which may be of any length.
std::uint64_t MemoryGauge::resident() const noexcept {
  Page page;
  std::string_view counts = read_anew(process_, page);
  take_field(counts, ' ');  // The pages that are mapped.
  return parse_positive(take_field(counts, ' ')).value_or(0) * sysconf(_SC_PAGESIZE);
}

}  // namespace weft::cgroup

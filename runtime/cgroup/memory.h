#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "runtime/cgroup/file_reader.h"
#include "runtime/cgroup/hierarchy.h"
#include "runtime/cgroup/input_file.h"

namespace weft::cgroup {

/// The tightest memory limit, in bytes, over the process's cgroup and its ancestors. memory.high counts too,
/// because the kernel nearly stops a process that stays above it.
/// A file that is unreadable or makes no sense sets no limit. `root` stands for "/".
std::optional<std::uint64_t> read_memory_limit(const std::filesystem::path& root = "/");

/// As read_memory_limit(), on the files that `read` offers.
std::optional<std::uint64_t> find_memory_limit(const FileReader& read);

/// How much memory is in use, as the limit counts it. For any thread.
class MemoryGauge {
 public:
  explicit MemoryGauge(const std::filesystem::path& root = "/");
  /// Only the first call can throw.
  static const MemoryGauge& of_process();

  /// The present limit of the cgroup that had the tightest when this was made.
  std::optional<std::uint64_t> limit() const noexcept;
  /// That, or else the machine's memory.
  std::uint64_t ceiling() const noexcept;

  /// What the cgroup that has the limit uses, less the files and names that the kernel has cached and can
  /// reclaim. Without a limit, the process's resident memory. Zero if it cannot be read.
  std::uint64_t used() const noexcept;
  /// The part of used() that is in socket buffers. Zero on cgroup v1, whose limit does not apply to them.
  std::uint64_t in_sockets() const noexcept;
  bool counts_sockets() const noexcept { return limited_ && limited_->version == Version::kV2; }
  /// Zero if it cannot be read.
  std::uint64_t resident() const noexcept;

 private:
  struct Cgroup {
    Cgroup(const std::filesystem::path& directory, Version version);

    Version version;
    InputFile limit;
    InputFile soft_limit;  // Only in v2.
    InputFile usage;
    InputFile kernel_usage;  // Only in v1.
    InputFile details;
  };

  std::uint64_t estimate_pinned_kernel_memory() const noexcept;
  std::uint64_t count_descriptors() const noexcept;

  // The files are held open, so that they can be read when descriptors have run out.
  InputFile process_;
  InputFile status_;
  InputFile descriptors_;
  std::optional<Cgroup> limited_;
};

}  // namespace weft::cgroup

// What cannot be read, as when descriptors have run out, is left out rather than shown as zero.

#include <sys/resource.h>
#include <sys/stat.h>

#include <chrono>
#include <filesystem>
#include <optional>

#include "runtime/ext/base.h"
#include "server/admin/scrape.h"
#include "server/metrics/exposition.h"

namespace weft::detail {
namespace {

const Duration start_time = std::chrono::system_clock::now().time_since_epoch();

std::optional<std::int64_t> open_descriptors() {
  constexpr const char* kDirectory = "/proc/self/fd";
  // Since Linux 6.2 the directory's size is the count. Before that, only listing it tells.
  if (struct stat status{}; stat(kDirectory, &status) == 0 && status.st_size > 0) return status.st_size;

  std::error_code error;
  std::int64_t count = 0;
  for (std::filesystem::directory_iterator entry{kDirectory, error}, end; entry != end;
       entry.increment(error)) {
    ++count;
  }
  if (error) return std::nullopt;
  return count - 1;  // The listing's own.
}

void collect_memory(Exposition& out) {
  const cgroup::MemoryGauge& memory = cgroup::MemoryGauge::of_process();
  const std::uint64_t resident = memory.resident();
  if (resident == 0) return;
  out.gauge("process_resident_memory_bytes", "Resident memory.").add(resident);
  out.gauge("weft_memory_used_bytes",
            "Memory that counts against the limit, less what the kernel can reclaim.")
      .add(memory.used());
  out.gauge("weft_memory_limit_bytes", "The cgroup's memory limit, or 0.").add(memory.limit().value_or(0));
}

}  // namespace

void collect_process(Exposition& out) {
  out.counter("process_cpu_seconds_total", "User and system CPU time.")
      .add(to_seconds(read_clock(CLOCK_PROCESS_CPUTIME_ID)));
  out.gauge("process_start_time_seconds", "When the process started, since the Unix epoch.")
      .add(to_seconds(start_time));
  if (const auto count = open_descriptors()) out.gauge("process_open_fds", "Open descriptors.").add(*count);
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    out.gauge("process_max_fds", "The limit on open descriptors.").add(limit.rlim_cur);
  }
  collect_memory(out);
  out.counter("weft_log_dropped_lines_total", "Log lines lost because standard error stalled or failed.")
      .add(log::dropped_lines());
}

}  // namespace weft::detail

#include "runtime/cgroup/file_reader.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>

#include "runtime/cgroup/input_file.h"

namespace weft::cgroup {
namespace {

// Far above any real mount table; it only stops an endless file.
constexpr std::size_t kMaxFileSize = std::size_t{64} << 20;

}  // namespace

std::optional<std::string> read_file(const std::string& path) {
  const InputFile file{path};
  if (file.fd() < 0) return std::nullopt;

  // Files in /proc report no size and come a page at a time, so only a read of zero marks the end.
  std::string contents;
  std::array<char, 4096> page;
  while (contents.size() < kMaxFileSize) {
    const ssize_t count = ::read(file.fd(), page.data(), page.size());
    if (count == 0) return contents;
    if (count > 0) {
      contents.append(page.data(), static_cast<std::size_t>(count));
    } else if (errno != EINTR) {
      return std::nullopt;
    }
  }
  errno = EFBIG;
  return std::nullopt;
}

std::filesystem::path below(const std::filesystem::path& root, const std::string& path) {
  return root / std::filesystem::path{path}.relative_path();
}

}  // namespace weft::cgroup

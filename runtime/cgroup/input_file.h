#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

namespace weft::cgroup {

/// Owns a file that is open for reading, and never blocks. If it could not be opened, every read fails.
class InputFile {
 public:
  /// On failure it leaves the cause in errno.
  explicit InputFile(const std::filesystem::path& path) noexcept
      : fd_{::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)} {}
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile() {
    if (fd_ >= 0) ::close(fd_);
  }

  int fd() const noexcept { return fd_; }

 private:
  int fd_;
};

}  // namespace weft::cgroup

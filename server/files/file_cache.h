#pragma once

#include <sys/stat.h>

#include <array>
#include <memory>
#include <string>
#include <string_view>

#include <weft/sync.h>

#include "server/files/document_root.h"
#include "server/files/file_response.h"

namespace weft::detail {

/// The contents of small files that were served in the last second. It holds no descriptor. Thread-safe.
///
/// A hit still asks the kernel about the path, so a file that is written, replaced or removed shows at once.
class FileCache {
 public:
  struct Entry {
    std::string path;
    struct stat status;
    std::string content;
    TimePoint expires;
  };

  /// Null unless the path still leads to the unchanged file that was kept.
  std::shared_ptr<const Entry> find(const DocumentRoot& root, std::string_view path) const;
  /// Keeps a regular file that `root` has opened, if it is small and its slot is free.
  void offer(std::string_view path, int fd, const struct stat& status);

 private:
  struct alignas(64) Slot {
    Mutex mutex;
    std::shared_ptr<const Entry> entry;
  };

  Slot& slot_of(std::string_view path) const noexcept;

  mutable std::array<Slot, 128> slots_;
};

}  // namespace weft::detail

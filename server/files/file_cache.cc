#include "server/files/file_cache.h"

#include <unistd.h>

#include <ctime>
#include <functional>
#include <mutex>
#include <tuple>
#include <utility>

namespace weft::detail {
namespace {

constexpr off_t kMaxCachedFile = off_t{16} * 1024;
// Then the file is opened again. That repeats the checks on links, and shows writes through a shared mapping.
constexpr Duration kCachedFor = 1s;
// Time stamps are coarse, up to two seconds, so a file that has only just changed could change again unseen.
constexpr std::time_t kMinUnchangedSeconds = 3;

auto identity_of(const struct stat& file) noexcept {
  return std::tie(file.st_dev, file.st_ino, file.st_size, file.st_ctim.tv_sec, file.st_ctim.tv_nsec,
                  file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
}

}  // namespace

FileCache::Slot& FileCache::slot_of(std::string_view path) const noexcept {
  return slots_[std::hash<std::string_view>{}(path) % slots_.size()];
}

std::shared_ptr<const FileCache::Entry> FileCache::find(const DocumentRoot& root,
                                                        std::string_view path) const {
  Slot& slot = slot_of(path);
  std::shared_ptr<const Entry> entry = std::invoke([&] {
    const std::scoped_lock guard{slot.mutex};
    return slot.entry;
  });
  if (!entry || entry->path != path || recent_time() >= entry->expires) return nullptr;
  const std::optional<struct stat> status = root.examine(path);
  return status && identity_of(*status) == identity_of(entry->status) ? entry : nullptr;
}

void FileCache::offer(std::string_view path, int fd, const struct stat& status) {
  if (status.st_size > kMaxCachedFile || std::time(nullptr) - status.st_ctim.tv_sec < kMinUnchangedSeconds)
    return;
  Slot& slot = slot_of(path);
  const TimePoint time = now();
  {
    // With more hot files than slots, replacing on each miss would only add a copy to each request.
    const std::scoped_lock guard{slot.mutex};
    if (slot.entry && time < slot.entry->expires) return;
  }
  Entry entry{std::string{path}, status, std::string(status.st_size, '\0'), time + kCachedFor};
  if (pread(fd, entry.content.data(), entry.content.size(), 0) != status.st_size) return;
  auto shared = std::make_shared<const Entry>(std::move(entry));
  const std::scoped_lock guard{slot.mutex};
  slot.entry.swap(shared);
}

}  // namespace weft::detail

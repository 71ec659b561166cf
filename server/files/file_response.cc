#include "server/files/file_response.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <fmt/core.h>

#include "runtime/ext/base.h"
#include "server/files/conditions.h"
#include "server/files/ranges.h"
#include "server/message/date.h"

namespace weft::detail {
namespace {

constexpr std::size_t kPartBufferSize = std::size_t{64} * 1024;

/// The time and size, but not the inode, so that replicas of one image agree.
class EntityTag {
 public:
  EntityTag(const struct stat& status, std::string_view coding) noexcept {
    add('"', status.st_mtim.tv_sec);
    add('.', status.st_mtim.tv_nsec);
    add('-', status.st_size);
    if (!coding.empty()) text_[size_++] = '-';
    size_ += coding.copy(text_.data() + size_, kMaxCoding);
    text_[size_++] = '"';
  }

  std::string_view view() const noexcept { return {text_.data(), size_}; }

 private:
  static constexpr std::size_t kMaxDigits = 16;
  static constexpr std::size_t kMaxCoding = 4;

  void add(char mark, std::uint64_t number) noexcept {
    text_[size_++] = mark;
    char* const digits = text_.data() + size_;
    size_ += std::to_chars(digits, digits + kMaxDigits, number, 16).ptr - digits;
  }

  std::array<char, 3 * (1 + kMaxDigits) + 1 + kMaxCoding + 1> text_;
  std::size_t size_ = 0;
};

/// Reproducible builds give every version of every file one time: 0 or 1, as in Nix and Bazel, or the same
/// after 1980, the epoch of ZIP files.
bool is_placeholder_time(std::time_t time) noexcept {
  constexpr std::time_t kZipEpoch = 315'532'800;
  return time <= 1 || time == kZipEpoch || time == kZipEpoch + 1;
}

void read_exactly(FileBody file, std::uint64_t offset, std::span<char> buffer) {
  if (const auto* bytes = std::get_if<std::string_view>(&file))
    buffer = buffer.subspan(bytes->copy(buffer.data(), buffer.size(), offset));
  while (!buffer.empty()) {
    const ssize_t size = pread(std::get<int>(file), buffer.data(), buffer.size(), static_cast<off_t>(offset));
    if (size == 0) throw std::runtime_error("the file shrank while it was being sent");
    if (size < 0 && errno == EINTR) continue;
    if (size < 0) throw std::system_error(last_error(), "cannot read the file");
    offset += size;
    buffer = buffer.subspan(size);
  }
}

std::string content_range(ByteRange range, std::uint64_t file_size) {
  return fmt::format("bytes {}-{}/{}", range.offset, range.offset + range.size - 1, file_size);
}

void send_range(Exchange& exchange, FileBody file, ByteRange range) {
  if (const int* fd = std::get_if<int>(&file)) return exchange.send_file(*fd, range.offset, range.size);
  exchange.reply.promised_length = range.size;
  if (exchange.head.method != "HEAD")
    exchange.reply.body.append(std::get<std::string_view>(file).substr(range.offset, range.size));
}

void send_multipart(Exchange& exchange, FileBody file, std::span<const ByteRange> ranges,
                    std::uint64_t file_size, std::string_view type) {
  const std::string boundary = fmt::format("{:08x}{:08x}{:08x}", random_below(UINT32_MAX),
                                           random_below(UINT32_MAX), random_below(UINT32_MAX));
  const std::string ending = fmt::format("\r\n--{}--\r\n", boundary);
  std::vector<std::string> heads;
  std::uint64_t length = ending.size();
  for (const ByteRange& range : ranges) {
    heads.push_back(fmt::format("{}--{}\r\nContent-Type: {}\r\nContent-Range: {}\r\n\r\n",
                                heads.empty() ? "" : "\r\n", boundary, type,
                                content_range(range, file_size)));
    length += heads.back().size() + range.size;
  }

  http::Response& response = exchange.response;
  response.header("Content-Type", "multipart/byteranges; boundary=" + boundary);
  exchange.reply.promised_length = length;
  std::vector<char> buffer(std::min<std::uint64_t>(length, kPartBufferSize));
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    response.write(heads[i]);
    for (std::uint64_t done = 0; done < ranges[i].size;) {
      const std::size_t size = std::min<std::uint64_t>(ranges[i].size - done, buffer.size());
      read_exactly(file, ranges[i].offset + done, {buffer.data(), size});
      response.write({buffer.data(), size});
      done += size;
    }
  }
  response.write(ending);
}

}  // namespace

void respond_with_file(Exchange& exchange, FileBody file, const struct stat& status, std::string_view type,
                       std::string_view coding) {
  http::Response& response = exchange.response;
  ResponseState& reply = exchange.reply;
  const auto size = static_cast<std::uint64_t>(status.st_size);
  const bool is_head = exchange.head.method == "HEAD";
  const std::time_t now = std::time(nullptr);
  // Last-Modified may not be later than Date (RFC 9110, section 8.8.2.1).
  const std::time_t modified = std::min(status.st_mtim.tv_sec, now);
  const EntityTag tag{status, coding};
  std::optional<Validators> validators;
  if (!is_placeholder_time(modified)) validators = {tag.view(), modified};

  const Verdict verdict = judge_conditions(exchange.head.headers, validators, now);
  if (verdict.status == 412)
    return reply.replace_with_error(412, "The file does not meet the request's conditions.");
  response.status(verdict.status).body({});
  if (validators) response.header("ETag", tag.view());
  if (verdict.status == 304) return;

  const auto ranges = is_head ? std::nullopt : select_ranges(verdict.range, size);
  if (ranges && ranges->empty()) {
    response.header("Content-Range", fmt::format("bytes */{}", size));
    return reply.replace_with_error(416, "The range is past the end of the file.");
  }

  if (validators) response.header("Last-Modified", DateCache{}.at(modified));
  coding.empty() ? response.header("Accept-Ranges", "bytes") : response.header("Content-Encoding", coding);
  reply.default_type = type;
  if (!ranges) {
    send_range(exchange, file, {0, size});
  } else if (ranges->size() == 1) {
    response.status(206).header("Content-Range", content_range(ranges->front(), size));
    send_range(exchange, file, ranges->front());
  } else {
    response.status(206);
    send_multipart(exchange, file, *ranges, size, type);
  }
}

}  // namespace weft::detail

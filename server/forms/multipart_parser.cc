#include "server/forms/multipart_parser.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "server/forms/quoted_printable.h"
#include "server/message/syntax.h"

namespace weft::detail {
namespace {

constexpr std::size_t kMaxBoundary = 70;
constexpr std::size_t kMaxEncodedLine = 4096;  // The standard allows 76.
constexpr std::string_view kTransferEncoding = "content-transfer-encoding";

[[noreturn]] void throw_over_limit(const std::string& what, std::uint64_t limit, const char* unit) {
  throw http::Error{413, what + " more than " + std::to_string(limit) + " " + unit + "."};
}

}  // namespace

MultipartParser::MultipartParser(std::string_view content_type, const Limits& limits, std::span<char> buffer,
                                 Source source)
    : limits_(limits), buffer_(buffer), source_(std::move(source)) {
  const std::string boundary = parameter_of(content_type, "boundary").value_or("");
  if (boundary.empty() || boundary.size() > kMaxBoundary)
    throw http::Error{400, "The Content-Type needs a boundary of 1 to 70 characters."};
  delimiter_ = "\n--" + boundary;
  // The first delimiter may lack its line end.
  unread_ = {buffer_.data(), line_end_.copy(buffer_.data(), line_end_.size())};
}

template <class Step>
auto MultipartParser::guarded(Step step) {
  if (failure_) std::rethrow_exception(failure_);
  try {
    return step();
  } catch (...) {
    failure_ = std::current_exception();
    throw;
  }
}

bool MultipartParser::next_part() {
  return guarded([this] { return !has_ended_ && advance(); });
}

std::string_view MultipartParser::take(std::size_t most) {
  return guarded([&] {
    if (has_ended_) return std::string_view{};
    return is_quoted_printable_ ? take_decoded(most) : take_content(most);
  });
}

std::optional<std::string_view> MultipartParser::header(std::string_view name) const noexcept {
  if (is_quoted_printable_ && same_name(name, kTransferEncoding)) return std::nullopt;
  for (std::string_view rest = head_; !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (same_name(take_until(line, ':'), name)) return trim(line);
  }
  return std::nullopt;
}

bool MultipartParser::advance() {
  while (!take_content(SIZE_MAX).empty()) {
  }
  unread_.remove_prefix(delimiter_.size());
  if (unread_.starts_with("--")) {
    // Reading the epilogue shows whether the body is complete, and lets the connection be used again.
    while (source_(buffer_) > 0) {
    }
    has_ended_ = true;
  } else {
    has_ended_ = !read_boundary_line();
  }
  if (has_ended_) return false;
  if (++parts_ > limits_.max_parts) throw_over_limit("The form has", limits_.max_parts, "parts");
  part_size_ = 0;
  read_headers();
  return true;
}

// False if the body ends with this line. The source throws for a body that was cut short on its way.
bool MultipartParser::read_boundary_line() {
  head_.clear();
  if (!trim(read_line()).empty()) throw http::Error{400, "A multipart boundary has text after it."};
  if (parts_ == 0 && head_.ends_with(kLineEnd)) {
    line_end_ = kLineEnd;
    delimiter_.insert(delimiter_.begin(), '\r');
  }
  return !unread_.empty() || try_fill();
}

void MultipartParser::read_headers() {
  int dispositions = 0;
  for (;;) {
    while (unread_.size() < kLineEnd.size()) fill();
    // The empty line stays unread, because in a part with no content it may belong to the next delimiter.
    if (unread_.starts_with(kLineEnd)) unread_.remove_prefix(kLineEnd.size() - line_end_.size());
    if (unread_.starts_with(line_end_)) break;
    const std::string_view line = read_line();
    const std::string_view name = line.substr(0, line.find(':'));
    if (name.size() == line.size() || !is_token(name))
      throw http::Error{400, "A part has a malformed header."};
    if (same_name(name, "content-disposition") && ++dispositions > 1)
      throw http::Error{400, "A part has two Content-Disposition headers."};
  }
  has_leading_line_end_ = true;
  disposition_ = Disposition::parse(header("content-disposition").value_or(""));
  is_quoted_printable_ = false;  // Or header() would hide the answer.
  is_quoted_printable_ = same_name(header(kTransferEncoding).value_or(""), "quoted-printable");
  undelivered_ = {};
}

std::string_view MultipartParser::read_line() {
  const std::size_t start = head_.size();
  do {
    if (unread_.empty()) fill();
    const std::size_t size = std::min(unread_.find('\n'), unread_.size() - 1) + 1;
    if (size > limits_.max_header_size - head_.size())
      throw_over_limit("A part's headers have", limits_.max_header_size, "bytes");
    head_.append(unread_.substr(0, size));
    unread_.remove_prefix(size);
  } while (!head_.ends_with('\n'));
  const std::string_view line = std::string_view{head_}.substr(start);
  const std::string_view text = line.substr(0, line.find_first_of(std::string_view{"\r\n\0", 3}));
  if (const std::string_view end = line.substr(text.size()); end != kLineEnd && end != line_end_)
    throw http::Error{400, "A part's headers have a stray CR, LF or NUL."};
  return text;
}

std::string_view MultipartParser::take_content(std::size_t most) {
  if (content_ == 0) find_content();
  const std::string_view content = unread_.substr(0, std::min(most, content_));
  unread_.remove_prefix(content.size());
  content_ -= content.size();
  part_size_ += content.size();
  if (parts_ > 0 && part_size_ > limits_.max_part_size)
    throw_over_limit("A part has", limits_.max_part_size, "bytes");
  return content;
}

std::string_view MultipartParser::take_decoded(std::size_t most) {
  while (undelivered_.empty()) {
    std::string line;
    for (std::string_view byte; !line.ends_with('\n') && !(byte = take_content(1)).empty(); line += byte) {
      if (line.size() == kMaxEncodedLine) throw http::Error{400, "A quoted-printable line is too long."};
    }
    if (line.empty()) break;
    undelivered_ = decoded_line_ = decode_quoted_printable(line);
  }
  const std::string_view content = undelivered_.substr(0, most);
  undelivered_.remove_prefix(content.size());
  return content;
}

// Returns with content_ above zero, or with a delimiter at the start of unread_. Two more bytes follow it, or
// the LF that may be the body's last byte.
void MultipartParser::find_content() {
  const std::size_t needed = delimiter_.size() + 2;
  const auto is_at_lf_boundary = [this] {
    return unread_.starts_with(delimiter_) && unread_.substr(delimiter_.size(), 1) == line_end_;
  };
  do {
    while (unread_.size() < needed && !is_at_lf_boundary()) fill();
    if (is_at_lf_boundary()) return;
    // A delimiter that begins after `last` cannot be judged yet.
    const std::size_t last = unread_.size() - needed;
    const void* const match =
        memmem(unread_.data(), last + delimiter_.size(), delimiter_.data(), delimiter_.size());
    content_ = match ? static_cast<const char*>(match) - unread_.data() : last + 1;
    if (content_ == 0) {
      const std::string_view after = unread_.substr(delimiter_.size(), 2);
      if (after == "--" || after.front() == '\r' || is_blank(after.front())) return;
      content_ = 1;  // The line only begins like a delimiter.
    }
    if (std::exchange(has_leading_line_end_, false)) {
      unread_.remove_prefix(line_end_.size());
      content_ -= std::min(content_, line_end_.size());
    }
  } while (content_ == 0);
}

bool MultipartParser::try_fill() {
  std::memmove(buffer_.data(), unread_.data(), unread_.size());
  const std::size_t size = source_(buffer_.subspan(unread_.size()));
  unread_ = {buffer_.data(), unread_.size() + size};
  return size > 0;
}

void MultipartParser::fill() {
  if (!try_fill()) throw http::Error{400, "The multipart body ends before its closing boundary."};
}

}  // namespace weft::detail

#include "runtime/base/fatal.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>

namespace weft::detail {
namespace {

constinit std::atomic<bool> keeps_last_words{false};
constinit std::array<char, 2048> last_words{};
constinit std::atomic<std::size_t> last_words_size{0};

void write_to_standard_error(std::string_view text) noexcept {
  [[maybe_unused]] const auto written = ::write(STDERR_FILENO, text.data(), text.size());
}

}  // namespace

void keep_last_words(bool is_on) noexcept { keeps_last_words = is_on; }

std::string_view take_last_words() noexcept {
  const std::size_t size = std::min(last_words_size.exchange(0), last_words.size());
  return {last_words.data(), size > 0 ? size - 1 : 0};
}

void print_last_words() noexcept {
  constexpr std::string_view kStart = R"({"level":"error","msg":")";
  constexpr std::string_view kEnd = "\"}\n";
  const std::string_view words = take_last_words();
  if (words.empty()) return;
  std::array<char, kStart.size() + last_words.size() + kEnd.size()> record{};
  char* end = std::ranges::copy(kStart, record.data()).out;
  for (const char c : words) *end++ = c >= ' ' && c <= '~' && c != '"' && c != '\\' ? c : ' ';
  write_to_standard_error({record.data(), std::ranges::copy(kEnd, end).out});
}

FatalMessage& FatalMessage::operator<<(std::string_view text) noexcept {
  size_ += text.copy(text_.data() + size_, text_.size() - 1 - size_);
  return *this;
}

FatalMessage& FatalMessage::operator<<(std::uint64_t number) noexcept {
  std::array<char, 20> digits{};
  return *this << std::string_view{digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr};
}

void FatalMessage::print() noexcept {
  text_[size_++] = '\n';
  const std::string_view line{text_.data(), size_};
  if (!keeps_last_words) return write_to_standard_error(line);
  if (const std::size_t at = last_words_size.fetch_add(size_); at < last_words.size())
    line.copy(last_words.data() + at, last_words.size() - at);
}

void FatalMessage::abort() noexcept {
  print();
  std::abort();
}

void fatal(std::string_view sentence) noexcept { (FatalMessage{} << "weft: " << sentence).abort(); }

}  // namespace weft::detail

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace weft::detail {

/// A message built without allocating, for a signal handler or a runtime that cannot go on.
class FatalMessage {
 public:
  FatalMessage& operator<<(std::string_view text) noexcept;
  FatalMessage& operator<<(std::uint64_t number) noexcept;

  /// Writes it to standard error, or keeps it: see keep_last_words().
  void print() noexcept;
  /// The same, and aborts.
  [[noreturn]] void abort() noexcept;

 private:
  std::array<char, 1024> text_{};
  std::size_t size_ = 0;
};

/// While it is on, a FatalMessage is kept instead of written, so that the crash which follows can be logged
/// as one record.
void keep_last_words(bool is_on) noexcept;
/// Returns the messages that were kept, to the first caller only. A signal handler may call it.
std::string_view take_last_words() noexcept;
/// Writes those that nobody has taken as a JSON record. A signal handler may call it.
void print_last_words() noexcept;

/// For misuse that cannot be thrown. The sentence says what to do instead.
[[noreturn]] void fatal(std::string_view sentence) noexcept;

}  // namespace weft::detail

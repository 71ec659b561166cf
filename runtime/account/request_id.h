#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace weft::detail {

/// A request's id in logs: the one that the client sent, or else 16 hex digits. Those are formatted only on
/// demand, so an unused id costs one addition.
class RequestId {
 public:
  static constexpr std::size_t kMaxSize = 64;

  /// Starts a sequence of ids that is unlikely to overlap any other.
  static RequestId fresh() noexcept;
  /// Whether a client's name can go into logs and headers as it is.
  static bool is_valid(std::string_view text) noexcept;

  /// Moves on to the next request. `given` is valid or empty.
  void advance(std::string_view given) noexcept {
    ++number_;
    size_ = given.empty() ? 0 : static_cast<std::uint8_t>(given.copy(given_.data(), kMaxSize));
  }

  using Digits = std::array<char, 16>;
  /// It does not allocate. The view is of this object or of `digits`.
  std::string_view view(Digits& digits) const noexcept;
  std::string to_string() const;

  // For keeping an id in little memory: it is given(), or if that is empty, format(number()).
  std::string_view given() const noexcept { return {given_.data(), size_}; }
  std::uint64_t number() const noexcept { return number_; }
  static std::string_view format(std::uint64_t number, Digits& digits) noexcept;

 private:
  std::uint64_t number_ = 0;
  std::uint8_t size_ = 0;
  std::array<char, kMaxSize> given_{};
};

}  // namespace weft::detail

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace weft::detail {

/// The first bytes of a text, held without an allocation.
template <std::uint8_t Capacity>
class ShortText {
 public:
  ShortText() noexcept = default;
  explicit ShortText(std::string_view text) noexcept
      : size_(static_cast<std::uint8_t>(text.copy(bytes_.data(), Capacity))) {}

  std::string_view view() const noexcept { return {bytes_.data(), size_}; }

 private:
  std::array<char, Capacity> bytes_{};
  std::uint8_t size_ = 0;
};

}  // namespace weft::detail

#include "runtime/account/request_id.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <random>

namespace weft::detail {
namespace {

// SplitMix64's finaliser: a bijection that maps consecutive numbers to unrelated ones.
constexpr std::uint64_t scramble(std::uint64_t number) noexcept {
  number = (number ^ (number >> 30)) * 0xbf58476d1ce4e5b9;
  number = (number ^ (number >> 27)) * 0x94d049bb133111eb;
  return number ^ (number >> 31);
}

}  // namespace

RequestId RequestId::fresh() noexcept {
  static std::atomic<std::uint64_t> series{[] {
    std::random_device device;
    return std::uint64_t{device()} << 32 | device();
  }()};
  RequestId id;
  id.number_ = scramble(series.fetch_add(1, std::memory_order_relaxed));
  return id;
}

bool RequestId::is_valid(std::string_view text) noexcept {
  return !text.empty() && text.size() <= kMaxSize &&
         std::ranges::all_of(text, [](char c) { return c > ' ' && c < 0x7f && c != '"' && c != '\\'; });
}

std::string_view RequestId::view(Digits& digits) const noexcept {
  return size_ > 0 ? given() : format(number_, digits);
}

std::string_view RequestId::format(std::uint64_t number, Digits& digits) noexcept {
  std::uint64_t bits = scramble(number);
  for (char& digit : digits) digit = "0123456789abcdef"[(bits = std::rotl(bits, 4)) & 0xf];
  return {digits.data(), digits.size()};
}

std::string RequestId::to_string() const {
  Digits digits;
  return std::string{view(digits)};
}

}  // namespace weft::detail

// The small grammar of RFC 9110, whatever the locale.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace weft::detail {

inline constexpr std::string_view kLineEnd = "\r\n";

/// Those of RFC 9110 and PATCH, the commonest first.
inline constexpr auto kStandardMethods = std::to_array<std::string_view>(
    {"GET", "POST", "PUT", "DELETE", "HEAD", "PATCH", "OPTIONS", "TRACE", "CONNECT"});

/// A method's place among those. All others share the place after the last.
[[gnu::flatten]] inline std::uint8_t method_index(std::string_view method) noexcept {
  if (method == "GET") return 0;
  return static_cast<std::uint8_t>(std::ranges::find(kStandardMethods, method) - kStandardMethods.begin());
}

constexpr std::string_view method_name(std::size_t index) noexcept {
  return index < kStandardMethods.size() ? kStandardMethods[index] : "other";
}

/// Letters, digits and some more.
class CharacterSet {
 public:
  consteval explicit CharacterSet(std::string_view more) {
    for (std::size_t c = 0; c < members_.size(); ++c) {
      members_[c] = (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
    }
    for (const char c : more) members_[static_cast<unsigned char>(c)] = true;
  }

  constexpr bool contains(unsigned char c) const noexcept { return members_[c]; }
  constexpr bool contains_all(std::string_view text) const noexcept {
    return std::ranges::all_of(text, [this](char c) { return members_[static_cast<unsigned char>(c)]; });
  }

 private:
  std::array<bool, 256> members_{};
};

inline constexpr CharacterSet kTokenCharacters{"!#$%&'*+-.^_`|~"};

constexpr bool is_token(std::string_view text) noexcept {
  return !text.empty() && kTokenCharacters.contains_all(text);
}

constexpr bool is_field_value(std::string_view text) noexcept {
  return std::ranges::none_of(text, [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7f; });
}

constexpr char to_lower(char c) noexcept {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}

constexpr bool same_name(std::string_view a, std::string_view b) noexcept {
  return a.size() == b.size() && std::ranges::equal(a, b, {}, to_lower, to_lower);
}

/// Ignores case.
constexpr bool has_suffix(std::string_view text, std::string_view suffix) noexcept {
  return text.size() >= suffix.size() && same_name(text.substr(text.size() - suffix.size()), suffix);
}

constexpr const char* end_of(std::string_view text) noexcept { return text.data() + text.size(); }

constexpr bool is_blank(char c) noexcept { return c == ' ' || c == '\t'; }

constexpr std::string_view trim(std::string_view text) noexcept {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

/// Returns what is before the first separator, and leaves in `rest` what is after it.
constexpr std::string_view take_until(std::string_view& rest, char separator) noexcept {
  const std::string_view first = rest.substr(0, rest.find(separator));
  rest.remove_prefix(std::min(first.size() + 1, rest.size()));
  return first;
}

/// The "text/html" of "text/html; charset=utf-8".
constexpr std::string_view without_parameters(std::string_view value) noexcept {
  return trim(take_until(value, ';'));
}

/// Whether a comma-separated list has this member.
constexpr bool list_contains(std::string_view list, std::string_view token) noexcept {
  while (!list.empty()) {
    if (same_name(trim(take_until(list, ',')), token)) return true;
  }
  return false;
}

}  // namespace weft::detail

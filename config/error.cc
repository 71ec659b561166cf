#include "config/error.h"

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <utility>

#include <fmt/format.h>

#include "config/text.h"

namespace weft::config {
namespace {

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), std::size_t{0});
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

/// Only what people get right when they misremember a name: its letters, not their case or the dashes.
std::string letters_of(std::string_view name) {
  std::string letters = to_lower(name);
  std::erase_if(letters, [](char letter) { return letter == '-' || letter == '_'; });
  return letters;
}

std::string visible(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    result += byte < 0x20 || byte == 0x7f ? fmt::format("\\x{:02x}", byte) : std::string{letter};
  }
  return result;
}

}  // namespace

Error::Error(std::string_view message) : std::runtime_error(visible(message)) {}

std::string quote(std::string_view text) { return "'" + visible(text) + "'"; }

std::string suggest(std::string_view typed, const std::vector<std::string>& candidates) {
  if (candidates.empty()) return "";
  const std::string wanted = letters_of(typed);
  // A name that was cut short is many edits from the whole, so containing it comes first.
  const auto remoteness = [&](const std::string& candidate) {
    const std::string letters = letters_of(candidate);
    const bool contains = wanted.size() >= 3 && letters.find(wanted) != std::string::npos;
    return std::pair{!contains, edit_distance(wanted, letters)};
  };
  const std::string& nearest = *std::ranges::min_element(candidates, {}, remoteness);
  const auto [is_apart, edits] = remoteness(nearest);
  if (is_apart && edits > wanted.size() / 2) return "; the nearest valid one is " + quote(nearest);
  return "; did you mean " + quote(nearest) + "?";
}

}  // namespace weft::config

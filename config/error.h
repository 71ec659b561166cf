#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace weft::config {

/// A mistake in a flag, a variable or a file. what() is one line, ready to be shown to whoever made it.
class Error : public std::runtime_error {
 public:
  /// Makes control characters visible, since a parser's words may hold some of the input.
  explicit Error(std::string_view message);
};

/// `text` in single quotes, with control characters made visible.
std::string quote(std::string_view text);

/// "; did you mean 'X'?", or a less hopeful phrase, for the one of `candidates` nearest to `typed`.
std::string suggest(std::string_view typed, const std::vector<std::string>& candidates);

}  // namespace weft::config

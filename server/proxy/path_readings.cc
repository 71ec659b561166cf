#include "server/proxy/path_readings.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "server/message/syntax.h"
#include "server/message/target.h"

namespace weft::detail {
namespace {

// It bounds the work. Only a path that nests several tricks in several layers of escapes has more.
constexpr std::size_t kMaxReadings = 64;

// Each step is something that servers do to a path. It keeps the first slash, and never lengthens the path.

std::string with_escapes_decoded(std::string_view path) {
  std::string decoded;
  percent_decode(path, Plus::kItself, decoded);
  return decoded;
}

std::string with_slashes_merged(std::string_view path) {
  std::string merged;
  std::ranges::unique_copy(path, std::back_inserter(merged),
                           [](char a, char b) { return a == '/' && b == '/'; });
  return merged;
}

std::string with_backslashes_turned(std::string_view path) {
  std::string turned{path};
  std::ranges::replace(turned, '\\', '/');
  return turned;
}

// As servlet containers do.
std::string without_path_parameters(std::string_view path) {
  std::string kept;
  bool is_parameter = false;
  for (const char c : path) {
    is_parameter = c == ';' || (is_parameter && c != '/');
    if (!is_parameter) kept += c;
  }
  return kept;
}

// To a server that resolves its target as a URL, as with Node's `new URL`, "//a/b" is "/b" on the host "a".
std::string without_leading_host(std::string_view path) {
  const std::size_t start = path.starts_with("//") ? path.find('/', path.find_first_not_of('/')) : 0;
  return start == std::string_view::npos ? "/" : std::string{path.substr(start)};
}

// URL parsers skip tabs and line ends, and trim what is white space in Latin-1.
std::string without_white_space(std::string_view path) {
  const auto is_space = [](unsigned char c) { return c <= ' ' || c == 0x85 || c == 0xa0; };
  while (is_space(path.back())) path.remove_suffix(1);
  std::string kept{path};
  std::erase_if(kept, [](char c) { return c == '\t' || c == '\r' || c == '\n'; });
  return kept;
}

template <char... kEnds>
std::string cut_at(std::string_view path) {
  return std::string{path.substr(0, std::min({path.find(kEnds)...}))};
}

constexpr std::array kReadingSteps{&with_escapes_decoded,
                                   &with_slashes_merged,
                                   &with_backslashes_turned,
                                   &without_path_parameters,
                                   &without_leading_host,
                                   &without_white_space,
                                   &cut_at<';'>,
                                   &cut_at<'?', '#', '\0'>};

/// Whether no step would change it.
bool has_one_reading(std::string_view path) noexcept {
  char previous = 0;
  return std::ranges::none_of(path, [&](unsigned char c) {
    const bool is_repeated_slash = std::exchange(previous, static_cast<char>(c)) == '/' && c == '/';
    return is_repeated_slash || c == '%' || c == '\\' || c == ';' || c <= ' ' || c >= 0x80;
  });
}

/// What any steps in any order make of it, since neither the upstream nor what is behind it is known.
std::vector<std::string> readings_of(std::string_view path) {
  std::vector<std::string> readings{std::string{path}};
  for (std::size_t i = 0; i < readings.size(); ++i) {
    for (const auto step : kReadingSteps) {
      std::string next = step(readings[i]);
      if (std::ranges::find(readings, next) == readings.end()) readings.push_back(std::move(next));
    }
    if (readings.size() > kMaxReadings) throw http::Error{400, "The path can be read in too many ways."};
  }
  return readings;
}

std::vector<std::string> segments_of_reading(std::string_view path) {
  std::vector<std::string> segments;
  for (const char c : path) {
    if (c == '/') {
      segments.emplace_back();
    } else {
      segments.back() += c;
    }
  }
  return segments;
}

}  // namespace

void refuse_ambiguous_path(const Exchange& exchange, std::string_view rest, const RouteTable& routes) {
  const std::string_view path = take_until(rest, '?');
  if (has_one_reading(path)) return;

  // The upstream never sees the prefix, which is all of the pattern but its "{path...}".
  const auto prefix =
      std::span{exchange.head.target.segments}.first(exchange.route->pattern.segments().size() - 1);
  const auto check = [&](const std::vector<std::string>& segments) {
    if (std::ranges::any_of(segments, [](std::string_view each) { return each == "." || each == ".."; }))
      throw http::Error{400, "The path could be read as having a '.' or '..' segment."};
    std::vector<std::string_view> whole{prefix.begin(), prefix.end()};
    whole.insert(whole.end(), segments.begin(), segments.end());
    if (routes.find(exchange.head.method, whole) != exchange.route)
      throw http::Error{400, "The path could be read as that of another route."};
  };
  for (const std::string& reading : readings_of(path)) {
    std::vector<std::string> segments = segments_of_reading(reading);
    check(segments);
    // Most routers split a path first, and then decode its segments.
    for (std::string& segment : segments) segment = with_escapes_decoded(segment);
    check(segments);
  }
}

}  // namespace weft::detail

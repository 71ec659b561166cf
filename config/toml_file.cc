#include "config/toml_file.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <sstream>
#include <string_view>
#include <system_error>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <toml++/toml.h>

namespace weft::config {
namespace {

constexpr std::size_t kMaxFileSize = std::size_t{16} << 20;

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

/// Reads to the end instead of asking for a size, so that a pipe will do: --config <(render-config).
std::string read_file(const std::string& path) {
  const auto failure = [&](int cause) {
    return Error{"cannot read the config file " + quote(path) + ": " +
                 std::generic_category().message(cause)};
  };
  const std::unique_ptr<std::FILE, CloseFile> file{std::fopen(path.c_str(), "rbe")};
  if (!file) throw failure(errno);
  std::string contents;
  std::array<char, 4096> block{};
  while (std::feof(file.get()) == 0) {
    contents.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
    if (std::ferror(file.get()) != 0) throw failure(errno);
    if (contents.size() > kMaxFileSize) throw failure(EFBIG);
  }
  return contents;
}

std::string_view line_at(std::string_view contents, std::size_t number) {
  for (; number > 1; --number) {
    const std::size_t end = contents.find('\n');
    if (end == std::string_view::npos) return {};
    contents.remove_prefix(end + 1);
  }
  return contents.substr(0, contents.find('\n'));
}

/// Advice on the commonest syntax error, `timeout = 10s`, for which the parser's own words are little help.
std::string advise_quoting(std::string_view line) {
  line = line.substr(0, line.find('#'));
  const std::size_t equals = line.find('=');
  if (equals == std::string_view::npos) return "";
  const std::string_view value = trim(line.substr(equals + 1));
  if (value.empty() || value.find_first_of("\"'") != std::string_view::npos) return "";
  try {
    std::ignore = toml::parse(fmt::format("key = {}", value));
    return "";
  } catch (const toml::parse_error&) {
    return "; unless it is a plain number, true or false, the value needs straight quotes: " +
           quote(fmt::format("{} = \"{}\"", trim(line.substr(0, equals)), value));
  }
}

/// In a program with secrets, only a line that plainly belongs to another setting may be quoted.
bool may_hold_secret(const Registry& registry, std::string_view line) {
  const std::vector<Setting>& settings = registry.settings();
  const auto named = std::ranges::find(settings, trim(line.substr(0, line.find('='))), &Setting::key);
  const auto is_secret = [](const Setting& setting) { return setting.description.secret; };
  return named != settings.end() ? is_secret(*named) : std::ranges::any_of(settings, is_secret);
}

toml::table parse(const Registry& registry, const std::string& contents, const std::string& path) {
  if (contents.starts_with("\xff\xfe") || contents.starts_with("\xfe\xff") ||
      contents.find('\0') != std::string::npos) {
    throw Error{path + ": the file is UTF-16 or binary; save it as UTF-8"};
  }
  try {
    return toml::parse(contents);
  } catch (const toml::parse_error& error) {
    const std::size_t line = error.source().begin.line;
    if (may_hold_secret(registry, line_at(contents, line))) {
      throw Error{fmt::format("{}:{}: not valid TOML at column {}; text needs straight quotes", path, line,
                              error.source().begin.column)};
    }
    throw Error{fmt::format("{}:{}: not valid TOML ({}){}", path, line, error.description(),
                            advise_quoting(line_at(contents, line)))};
  }
}

/// The value as a flag would have it.
std::string scalar_text(const toml::node& node, const Setting& setting, const std::string& source) {
  if (const auto* value = node.as_string()) return value->get();
  if (const auto* value = node.as_integer()) return std::to_string(value->get());
  if (const auto* value = node.as_floating_point()) return format_number(value->get());
  if (const auto* value = node.as_boolean()) return value->get() ? "true" : "false";
  const char* const found = node.is_array() ? "a list" : node.is_table() ? "a table" : "a date or time";
  throw Error{fmt::format("{}: expected a string, a number, true or false for {}, not {}", source,
                          setting.key(), found)};
}

void apply_value(const Setting& setting, const toml::node& node, const std::string& source) {
  std::vector<std::string> values;
  if (setting.shape == Setting::Shape::kList && node.is_array()) {
    for (const toml::node& item : *node.as_array()) values.push_back(scalar_text(item, setting, source));
  } else {
    values.push_back(scalar_text(node, setting, source));
  }
  setting.assign(values, source);
}

Error unknown_key(const Registry& registry, std::string_view key, const toml::node& node,
                  const std::string& source) {
  if (node.is_table()) {
    return Error{source + ": unknown section " + quote(key) + "; every key goes at the top level"};
  }
  std::vector<std::string> keys(registry.settings().size());
  std::ranges::transform(registry.settings(), keys.begin(), &Setting::key);
  return Error{source + ": unknown key " + quote(key) + suggest(key, keys)};
}

bool reads_back_as(const std::string& literal, const std::string& value) try {
  return toml::parse("key = " + literal)["key"].value_or(std::string{}) == value;
} catch (const toml::parse_error&) {
  return false;
}

struct LiteralWriter {
  std::string operator()(bool value) const { return value ? "true" : "false"; }
  std::string operator()(std::int64_t value) const { return std::to_string(value); }
  std::string operator()(double value) const { return format_number(value); }
  std::string operator()(const std::string& value) const {
    std::ostringstream out;
    out << toml::toml_formatter{toml::value<std::string>{value}, toml::format_flags::allow_unicode_strings};
    // A path may be any bytes, and toml++ would write other ones in their place.
    if (!reads_back_as(out.str(), value))
      throw Error{"TOML cannot hold " + quote(value) + ", which is not UTF-8"};
    return out.str();
  }
  std::string operator()(const std::vector<std::string>& values) const {
    std::vector<std::string> items(values.size());
    std::ranges::transform(values, items.begin(), *this);
    return fmt::format("[{}]", fmt::join(items, ", "));
  }
};

std::string line_for(const Setting& setting) {
  if (!setting.description.secret) {
    return fmt::format("{} = {}\n", setting.key(), std::visit(LiteralWriter{}, setting.current()));
  }
  const bool is_set = setting.current() != setting.default_value;
  return fmt::format("# {} is secret, and {}\n", setting.key(), is_set ? "is set" : "has its default");
}

}  // namespace

void apply_toml_file(const Registry& registry, const std::string& path) {
  const toml::table table = parse(registry, read_file(path), path);
  for (const auto& [key, node] : table) {
    const std::string source = fmt::format("{}:{}", path, key.source().begin.line);
    const auto setting = std::ranges::find(registry.settings(), key.str(), &Setting::key);
    if (setting == registry.settings().end()) throw unknown_key(registry, key.str(), node, source);
    apply_value(*setting, node, source);
  }
}

std::string to_toml(const Registry& registry) {
  std::string out;
  for (const auto& [heading, settings] : registry.groups()) {
    out += fmt::format("{}# {}\n", out.empty() ? "" : "\n", heading);
    for (const Setting* setting : settings) out += line_for(*setting);
  }
  return out;
}

}  // namespace weft::config

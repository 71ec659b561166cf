#include "config/registry.h"

#include <algorithm>
#include <array>
#include <stdexcept>

#include <fmt/format.h>

namespace weft::config {
namespace {

// The flags that are not settings.
constexpr auto kReservedNames =
    std::to_array<std::string_view>({"config", "help", "json", "root", "version"});

bool is_well_formed(std::string_view name) {
  return !name.empty() && name.front() >= 'a' && name.front() <= 'z' &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string_view::npos;
}

}  // namespace

std::string Setting::flag() const { return "--" + description.name; }

std::string Setting::variable() const {
  std::string name = "WEFT_" + key();
  for (char& letter : name) {
    if (letter >= 'a' && letter <= 'z') letter -= 'a' - 'A';
  }
  return name;
}

std::string Setting::key() const {
  std::string name = description.name;
  std::ranges::replace(name, '-', '_');
  return name;
}

void Setting::assign(const std::vector<std::string>& values, const std::string& source) const {
  if (shape == Shape::kList) clear();
  for (const std::string& value : values) {
    try {
      store(value);
    } catch (const Error& reason) {
      // A flag or a variable says by itself which setting it is; a line of a file does not.
      const bool self_evident = source == flag() || source == variable();
      const std::string subject = self_evident ? "" : " for " + key();
      // The reason may quote the value too.
      if (description.secret) throw Error{fmt::format("{}: bad value{}, which is secret", source, subject)};
      throw Error{fmt::format("{}: bad value {}{}: {}", source, quote(value), subject, reason.what())};
    }
  }
  if (description.source != nullptr) *description.source = source;
}

void Registry::add(const Description& description, std::vector<std::string>* variable,
                   Syntax<std::string> item) {
  insert({.description = description,
          .shape = Setting::Shape::kList,
          .store = [variable, parse = std::move(item.parse)](
                       std::string_view input) { variable->push_back(parse(input)); },
          .clear = [variable] { variable->clear(); },
          .current = [variable] { return Literal{*variable}; }});
}

void Registry::set_default(std::string_view name, std::string_view value) {
  std::vector<std::string> names;
  for (Setting& setting : settings_) {
    names.push_back(setting.description.name);
    if (names.back() != name) continue;
    try {
      setting.assign({std::string{value}}, "the program's default");
    } catch (const Error& error) {
      throw std::invalid_argument{error.what()};
    }
    setting.default_value = setting.current();
    return;
  }
  throw std::invalid_argument{"There is no setting " + quote(name) + " to give a default" +
                              suggest(name, names)};
}

void Registry::insert(Setting setting) {
  const std::string& name = setting.description.name;
  if (!is_well_formed(name)) {
    throw std::invalid_argument{"The setting " + quote(name) +
                                " needs a name of lower-case words and dashes, like 'max-body-size'."};
  }
  if (std::ranges::count(kReservedNames, name) > 0 ||
      std::ranges::count(settings_, setting.flag(), &Setting::flag) > 0) {
    throw std::invalid_argument{"The flag " + setting.flag() +
                                " exists already. Give the setting another name."};
  }
  if (setting.shape != Setting::Shape::kSwitch && setting.description.value_name.empty()) {
    setting.description.value_name = "VALUE";
  }
  setting.default_value = setting.current();
  settings_.push_back(std::move(setting));
}

std::vector<std::pair<std::string, std::vector<const Setting*>>> Registry::groups() const {
  using Group = std::pair<std::string, std::vector<const Setting*>>;
  std::vector<Group> groups;
  for (const Setting& setting : settings_) {
    auto group = std::ranges::find(groups, setting.description.group, &Group::first);
    if (group == groups.end()) group = groups.insert(group, {setting.description.group, {}});
    group->second.push_back(&setting);
  }
  return groups;
}

}  // namespace weft::config

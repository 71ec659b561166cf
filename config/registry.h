#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "config/syntax.h"

namespace weft::config {

/// The heading of a program's own settings.
inline constexpr const char* kOwnGroup = "Application";

/// What a setting is called, and what --help says about it.
struct Description {
  /// "max-body-size" makes the flag --max-body-size, the variable WEFT_MAX_BODY_SIZE and the key
  /// max_body_size.
  std::string name;
  /// The heading that it is listed under.
  std::string group = kOwnGroup;
  std::string help;
  /// Stands for the value in --help: "SIZE". A bool has none: it is a switch, whose flag may omit "on".
  std::string value_name;
  /// Another program's variable, read if nothing else sets this. A bad value there is only a warning.
  std::string fallback_variable;
  /// If given, receives where the value came from: "--procs", "WEFT_PROCS" or "weft.toml:3".
  std::string* source = nullptr;
  /// Its value is never printed, not even in an Error.
  bool secret = false;
};

/// A declared setting, with its type erased.
struct Setting {
  enum class Shape { kSwitch, kScalar, kList };

  Description description;
  Shape shape = Shape::kScalar;
  /// Parses one value into the variable; a list appends it.
  std::function<void(std::string_view)> store;
  /// Empties a list.
  std::function<void()> clear;
  std::function<Literal()> current;
  Literal default_value;

  std::string flag() const;
  std::string variable() const;
  std::string key() const;

  /// Replaces the value with what `source` says. Of several values, a list keeps all and a scalar the last.
  /// Throws an Error that names the setting, the source and, unless it is secret, the value.
  void assign(const std::vector<std::string>& values, const std::string& source) const;
};

/// The settings of a program, each declared once. The variables must outlive it.
///
///   std::size_t cache_size = 1 << 20;  // The default.
///   registry.add({.name = "cache-size", .help = "Room for answers", .value_name = "SIZE"}, &cache_size,
///   size());
///
/// add() throws std::invalid_argument if the name is malformed or taken.
class Registry {
 public:
  template <class T>
  void add(const Description& description, T* variable, Syntax<T> syntax = default_syntax<T>()) {
    insert({.description = description,
            .shape = std::same_as<T, bool> ? Setting::Shape::kSwitch : Setting::Shape::kScalar,
            .store = [variable,
                      parse = std::move(syntax.parse)](std::string_view input) { *variable = parse(input); },
            .current = [variable, print = std::move(syntax.print)] { return print(*variable); }});
  }

  /// A list: a flag that may repeat, a variable with commas between the items, or an array.
  void add(const Description& description, std::vector<std::string>* variable,
           Syntax<std::string> item = text());

  /// Gives a setting another value, which --help then shows as its default. Throws std::invalid_argument for
  /// an unknown name or a bad value.
  void set_default(std::string_view name, std::string_view value);

  /// In the order of declaration.
  const std::vector<Setting>& settings() const { return settings_; }

  /// The settings under each heading, with the headings in the order of their first use.
  std::vector<std::pair<std::string, std::vector<const Setting*>>> groups() const;

 private:
  void insert(Setting setting);

  std::vector<Setting> settings_;
};

}  // namespace weft::config

#include <weft/app.h>

#include "config/registry.h"

namespace weft::app {
namespace {

config::Description describe(const Setting& setting, std::string_view usual_value_name) {
  const bool is_switch = usual_value_name.empty();
  return {.name = setting.name,
          .help = setting.help,
          .value_name =
              is_switch || setting.value_name.empty() ? std::string{usual_value_name} : setting.value_name,
          .secret = setting.secret};
}

}  // namespace

void Settings::add(const Setting& setting, bool& variable) {
  registry_.add(describe(setting, ""), &variable);
}

void Settings::add(const Setting& setting, std::string& variable) {
  registry_.add(describe(setting, "TEXT"), &variable);
}

void Settings::add(const Setting& setting, std::vector<std::string>& variable) {
  registry_.add(describe(setting, "TEXT"), &variable);
}

void Settings::add(const Setting& setting, int& variable, int min, int max) {
  registry_.add(describe(setting, "N"), &variable, config::integer(min, max));
}

void Settings::add(const Setting& setting, double& variable) {
  registry_.add(describe(setting, "NUMBER"), &variable);
}

void Settings::add(const Setting& setting, Duration& variable) {
  registry_.add(describe(setting, "DURATION"), &variable);
}

void Settings::add(const Setting& setting, std::optional<Duration>& variable) {
  registry_.add(describe(setting, "DURATION"), &variable);
}

void Settings::add_size(const Setting& setting, std::size_t& variable) {
  registry_.add(describe(setting, "SIZE"), &variable, config::size());
}

void Settings::set_default(std::string_view name, std::string_view value) {
  registry_.set_default(name, value);
}

}  // namespace weft::app

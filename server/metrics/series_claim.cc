#include "server/metrics/series_claim.h"

#include <map>
#include <mutex>
#include <set>
#include <stdexcept>
#include <string_view>
#include <utility>

namespace weft::detail {
namespace {

struct Claims {
  struct Family {
    prometheus::MetricType type;
    std::string help;
    std::set<metrics::Labels> series;
  };

  std::mutex mutex;
  std::map<std::string, Family> families;
};

/// Never destroyed, since users' static metrics end in any order.
Claims& claims() {
  static Claims& instance = *new Claims;
  return instance;
}

// prometheus-cpp's own checks changed their signatures between the versions that Debian ships.
bool is_name(std::string_view name, std::string_view punctuation) {
  const auto is_digit = [](char each) { return each >= '0' && each <= '9'; };
  for (const char each : name) {
    const bool is_letter = (each >= 'a' && each <= 'z') || (each >= 'A' && each <= 'Z');
    if (!is_letter && !is_digit(each) && punctuation.find(each) == std::string_view::npos) return false;
  }
  return !name.empty() && !is_digit(name.front()) && !name.starts_with("__");
}

}  // namespace

SeriesClaim::SeriesClaim(prometheus::MetricType type, std::string name, const std::string& help,
                         metrics::Labels labels)
    : name_(std::move(name)), labels_(std::move(labels)) {
  const auto require = [this](bool holds, std::string_view otherwise) {
    if (!holds) throw std::invalid_argument("the metric '" + name_ + "' " + std::string{otherwise});
  };
  require(is_name(name_, "_:"), "needs a name of letters, digits and underscores, like 'orders_total'");
  require(!help.empty() && help.find_first_of("\n\\") == std::string::npos,
          "needs a help of one line, without backslashes");
  for (const auto& [label, value] : labels_) {
    const bool reserved = type == prometheus::MetricType::Histogram && label == "le";
    require(is_name(label, "_") && !reserved, "cannot have a label named '" + label + "'");
  }
  // To Prometheus an empty label is no label.
  std::erase_if(labels_, [](const auto& label) { return label.second.empty(); });

  const std::scoped_lock guard{claims().mutex};
  Claims::Family& family = claims().families.try_emplace(name_, Claims::Family{type, help}).first->second;
  require(family.type == type && family.help == help, "exists already, with another type or help");
  require(family.series.insert(labels_).second, "exists already with these labels: share that one");
}

SeriesClaim::~SeriesClaim() {
  const std::scoped_lock guard{claims().mutex};
  const auto family = claims().families.find(name_);
  family->second.series.erase(labels_);
  if (family->second.series.empty()) claims().families.erase(family);
}

}  // namespace weft::detail

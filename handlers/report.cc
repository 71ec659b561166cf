#include "handlers/report.h"

#include <string>
#include <variant>

#include <nlohmann/json.hpp>

namespace weft::handlers {

void report(http::Response& response, std::initializer_list<Figure> figures) {
  auto object = nlohmann::ordered_json::object();
  for (const Figure& figure : figures) {
    std::visit([&](auto value) { object[std::string{figure.name}] = value; }, figure.value);
  }
  response.json(object.dump() + '\n');
}

}  // namespace weft::handlers

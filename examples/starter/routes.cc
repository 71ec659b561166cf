#include "routes.h"

#include <stdexcept>
#include <string>

#include <weft/http/api.h>
#include <weft/http/middleware.h>

namespace http = weft::http;

struct Visitor {
  std::string name;

  void check() const {
    if (name.size() > 40) throw std::invalid_argument("a name may have up to 40 bytes");
  }
};

struct Greeting {
  std::string message;
};

void add_routes(http::Router& routes) {
  routes.on_error(http::problem_details);
  http::Api api{routes, {.title = "Starter"}};  // Also serves /openapi.json.
  api.get("/hello/{name}", [](const http::Path<Visitor>& visitor) { return Greeting{"Hello, " + visitor->name}; });
}

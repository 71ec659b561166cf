#include "routes.h"

#include <string>

#include <weft/http/middleware.h>

namespace http = weft::http;

namespace {

void greet(http::Request& request, http::Response& response) {
  const std::string name{request.param("name")};
  if (name.size() > 40) throw http::Error{400, "A name may have up to 40 bytes."};
  response.text("Hello, " + name + "\n");
}

}  // namespace

void add_routes(http::Router& routes) {
  routes.on_error(http::problem_details);
  routes.get("/hello/{name}", greet);
}

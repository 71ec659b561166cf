#include <weft/http/middleware.h>

#include <string>

namespace http = weft::http;

void shape_errors(http::Router& routes) {
  routes.on_error([](http::Request& request, http::Response& response, const http::Error& error) {
    response.text("Sorry. " + std::string{error.what()} + " Quote " + request.id() + ".");
  });
  routes.group("/api").on_error(http::problem_details);
}

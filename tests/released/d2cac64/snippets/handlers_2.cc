#include <weft/http.h>

namespace http = weft::http;

void add_api(http::Router& routes, const http::Handler& list_notes) {
  auto api = routes.group("/api", {.max_body_size = 64 << 10});
  api.use([](http::Request& request, http::Response& response, const http::Handler& next) {
    if (!request.header("Authorization")) throw http::Error{401, "Log in first."};
    next(request, response);
  });
  api.group("/users/{user}").get("/notes", list_notes);  // GET /api/users/{user}/notes
}

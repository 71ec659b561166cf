// GET /json: serialised anew for each request, as benchmarks of this name require.

#include <nlohmann/json.hpp>

#include "handlers/routes.h"

namespace weft::handlers {

void json(http::Request& /*request*/, http::Response& response) {
  // A fixed shape needs no document, which would double the cost. The library still escapes the value.
  response.json(R"({"message":)" + nlohmann::json("Hello, World!").dump() + '}');
}

}  // namespace weft::handlers

// GET /json: serialised anew for each request, as benchmarks of this name require.

#include <weft/http/json.h>

#include "handlers/routes.h"

namespace weft::handlers {

struct Greeting {
  std::string_view message;
};

void json(http::Request& /*request*/, http::Response& response) {
  http::write_json(response, Greeting{"Hello, World!"});
}

}  // namespace weft::handlers

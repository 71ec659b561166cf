#include <weft/detail/struct_json.h>
#include <weft/http/middleware.h>

#include "server/message/status.h"
#include "server/middleware/problem.h"

namespace weft::http {

// With the type about:blank, the title is the status's own phrase (RFC 9457, section 4.2.1).
void problem_details(Request& request, Response& response, const Error& error) {
  const detail::Problem problem{error.what(), request.id(), error.status(),
                                detail::reason_phrase(error.status())};
  response.header("Content-Type", "application/problem+json")
      .body(detail::json_of(detail::type_of<detail::Problem>(), &problem));
}

}  // namespace weft::http

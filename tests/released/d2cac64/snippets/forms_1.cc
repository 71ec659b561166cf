#include <weft/http.h>

void log_in(weft::http::Request& request, weft::http::Response& response) {
  const auto name = request.form("name");
  if (!name) throw weft::http::Error{422, "The form needs a name."};
  response.cookie("user", *name).redirect("/home");
}

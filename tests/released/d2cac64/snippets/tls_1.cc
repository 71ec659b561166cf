#include <weft/http.h>

void only_billing(weft::http::Request& request, weft::http::Response& response, const weft::http::Handler& next) {
  const auto certificate = request.client_certificate();
  if (!certificate || certificate->common_name != "billing") throw weft::http::Error{403, "Only billing may call this."};
  next(request, response);
}

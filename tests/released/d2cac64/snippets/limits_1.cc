#include <weft/http.h>
#include <weft/tenant.h>

void charge_tenant(weft::http::Request& request, weft::http::Response& response, const weft::http::Handler& next) {
  const bool is_paying = request.header("Authorization") == "Bearer gold";
  weft::Tenant tenant{is_paying ? "acme" : "free", {.weight = is_paying ? 4.0 : 1.0}};
  next(request, response);
}

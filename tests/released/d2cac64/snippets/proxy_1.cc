#include <weft/http/proxy.h>

void add_orders(weft::http::Router& routes) {
  using namespace weft::http;
  add_proxy(routes, "/orders", "http://127.0.0.1:9000",
            {.on_request =
                 [](Request& request, ClientRequest& call) {
                   call.headers.set("X-User", request.cookie("user").value_or("")).remove("Cookie");
                   call.retries = 1;
                 },
             .on_response = [](Request&, Response& response) { response.remove_header("Server"); }});
}

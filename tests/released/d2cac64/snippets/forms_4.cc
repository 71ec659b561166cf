#include <weft/http.h>
#include <weft/http/url.h>

void find(weft::http::Request& request, weft::http::Response& response) {
  response.redirect("/search?q=" + weft::http::url_encode(request.form("text").value_or("")));
}

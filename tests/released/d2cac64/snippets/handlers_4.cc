#include <weft/http.h>

void report(weft::http::Request&, weft::http::Response& response) {
  response.interim(103, {{"Link", "</site.css>; rel=preload; as=style"}});
  response.header("Trailer", "Row-Count").write("...");
  response.flush();
  response.trailer("Row-Count", "42");
}

#include "server/admin/debug/page.h"

#include <string>

#include "server/admin/debug/routes.h"
#include "server/files/media_type.h"

namespace weft::detail {

void add_page_routes(http::Router& routes) {
  routes.on_error(mark_error_for_pprof);
  for (const PageFile& file : page_files()) {
    const std::string_view name = file.name == "index.html" ? "" : file.name;
    routes.get("/debug/" + std::string{name}, [&file](http::Request&, http::Response& response) {
      response.header("Content-Type", media_type_of(file.name))
          .body({reinterpret_cast<const char*>(file.content.data()), file.content.size()});
    });
  }
  for (const char* near_miss : {"/", "/debug"}) {
    routes.get(near_miss, [](http::Request&, http::Response& response) {
      response.status(302).header("Location", "/debug/");
    });
  }
}

}  // namespace weft::detail

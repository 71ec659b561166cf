#include <weft/http.h>

#include <array>
#include <fstream>

void add_uploads(weft::http::Router& routes) {
  const auto upload = [](weft::http::Request& request, weft::http::Response& response) {
    std::array<char, 16384> buffer;
    for (auto& part : request.multipart({.max_parts = 20})) {
      if (part.filename().empty()) continue;  // A plain field: part.name() and part.body().
      std::ofstream file{"uploads/" + part.filename(), std::ios::binary};
      while (const std::size_t size = part.read(buffer)) file.write(buffer.data(), static_cast<std::streamsize>(size));
      if (!file.flush()) throw weft::http::Error{507, "The file could not be stored."};
    }
    response.status(201);
  };
  routes.post("/upload", upload, {.max_body_size = 1 << 30});  // The default is 8 MiB.
}

#include <weft/http.h>

#include <chrono>

void remember_theme(weft::http::Request& request, weft::http::Response& response) {
  const auto theme = request.query("theme").value_or(request.cookie("theme").value_or("light"));
  response.cookie("theme", theme, {.max_age = std::chrono::days{365}, .http_only = false});
  response.cookie("old", "", {.max_age = std::chrono::seconds{0}});  // Deletes it.
}

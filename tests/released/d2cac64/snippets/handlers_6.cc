#include <weft/http/testing.h>

bool rejects_an_empty_note(const weft::http::Router& routes) {
  const auto answer = weft::http::testing::call(routes, {.method = "POST", .url = "/notes", .body = "{}"});
  return answer.status() == 422;
}

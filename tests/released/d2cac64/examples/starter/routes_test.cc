// It needs no test framework, though http::testing::call works in any.
#include "routes.h"

#include <iostream>
#include <string>

#include <weft/http/testing.h>

int main() {
  weft::http::Router routes;
  add_routes(routes);

  int failures = 0;
  const auto expect = [&](const std::string& url, int status, const std::string& text) {
    const auto answer = weft::http::testing::call(routes, {.url = url});
    if (answer.status() == status && answer.body().find(text) != std::string::npos) return;
    std::cerr << url << " gave " << answer.status() << ' ' << answer.body() << '\n';
    ++failures;
  };
  expect("/hello/Ada", 200, "Hello, Ada");
  expect("/hello/" + std::string(41, 'a'), 400, "up to 40 bytes");
  return failures == 0 ? 0 : 1;
}

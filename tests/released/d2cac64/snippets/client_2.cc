#include <weft/http.h>

std::string price(weft::http::Client& client) {
  using namespace std::chrono_literals;
  weft::Timeout all_attempts{2s};
  return client.send({.url = "http://127.0.0.1:9000/apples", .timeout = 500ms, .retries = 2}).body();
}

// A correct server under load, with a bug to plant for each sanitizer.

#include <iostream>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include <weft/http.h>
#include <weft/weft.h>

namespace http = weft::http;

int main(int argc, char** argv) {
  const std::string_view bug = argc > 1 ? argv[1] : "";
  weft::Mutex mutex;
  int served = 0;
  http::Router routes;
  routes.get("/", [&](http::Request&, http::Response& response) {
    auto text = std::make_unique<std::string>(weft::async([] { return std::string(100, 'x'); }).get());
    const std::string* kept = text.get();
    if (bug == "use-after-free") text.reset();
    weft::sleep_for(std::chrono::microseconds{100});
    response.text(*kept);
    std::unique_lock lock{mutex, std::defer_lock};
    if (bug != "race") lock.lock();
    if (++served % 2 == 0) throw http::Error{404, "Every other one."};
  });

  weft::run({.procs = 2}, [&] {
    http::Server server{"127.0.0.1:0", routes};
    auto serving = weft::async([&] { server.run(); });
    weft::TaskGroup clients;
    for (int i = 0; i < 16; ++i) {
      clients.spawn([&] {
        http::Client client;
        for (int call = 0; call < 200; ++call) client.get("http://" + server.address()).body();
      });
    }
    clients.wait();
    server.shutdown();
    serving.get();
  });
  std::cout << served << '\n';
}

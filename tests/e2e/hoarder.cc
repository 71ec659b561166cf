// Handlers that use memory in every way, for test_memory.py.
#include <array>
#include <cstdlib>
#include <cstring>
#include <list>
#include <memory>
#include <string>
#include <vector>

#include <weft/app.h>
#include <weft/http.h>
#include <weft/weft.h>

namespace {

using namespace std::chrono_literals;
using weft::http::Request;
using weft::http::Response;

std::size_t number(const Request& request, std::string_view name) {
  return std::stoul(std::string{request.query(name).value_or("0")});
}

/// Memory that has been written to, from one of the ways to get some.
class Hoard {
 public:
  explicit Hoard(std::string_view how) : how_(how) {}

  void grow(std::size_t size) {
    if (how_ == "new") {
      strings_.emplace_back(size, 'x');
    } else if (how_ == "doubling") {
      text_.append(size, 'x');
    } else if (how_ == "nodes") {
      for (std::size_t i = 0; i < size / sizeof(Node); ++i) nodes_.emplace_back();
    } else {
      std::memset(blocks_.emplace_back(std::malloc(size), &std::free).get(), 'x', size);
    }
  }

 private:
  struct Node {
    std::array<char, 112> bytes{};
  };

  std::string_view how_;
  std::vector<std::string> strings_;
  std::string text_;
  std::list<Node> nodes_;
  std::vector<std::unique_ptr<void, decltype(&std::free)>> blocks_;
};

void hold(Request& request, Response& /*response*/) {
  Hoard hoard{request.param("how")};
  const auto grow = [&] { hoard.grow(number(request, "kib") * 1024); };
  const std::string_view where = request.query("on").value_or("");
  where == "helper" ? weft::async(grow).get() : where == "blocking" ? weft::blocking(grow) : grow();
  if (const std::size_t ms = number(request, "ms")) weft::sleep_for(ms * 1ms);
}

void grow_for_ever(Request& request, Response& /*response*/) {
  Hoard hoard{request.param("how")};
  const std::size_t sleeps = request.query("ms") ? 1 + number(request, "again") : 0;
  for (const std::size_t size = number(request, "kib") * 1024, ms = number(request, "ms");;) {
    hoard.grow(size);
    for (std::size_t i = 0; i < sleeps; ++i) weft::sleep_for(ms * 1ms);
  }
}

// The second kind of block cannot use the pages that the first leaves.
void replace_hoard(Request& request, Response& /*response*/) {
  for (const char* how : {"nodes", "new"}) Hoard{how}.grow(number(request, "kib") * 1024);
}

void* volatile last_leaked = nullptr;

[[gnu::noinline]] void leak(Request& request, Response& /*response*/) {
  const std::size_t size = number(request, "kib") * 1024;
  last_leaked = std::memset(std::malloc(size), 'x', size);  // The leak.
}

void add_routes(weft::http::Router& routes) {
  routes.any("/hold/{how}", hold).any("/endless/{how}", grow_for_ever).get("/leak", leak);
  routes.get("/replace", replace_hoard);
  routes.get("/light", [](Request&, Response&) {});
  routes.post("/upload", [](Request& request, Response& response) {
    response.text(std::to_string(request.body().size()));
  });
  routes.get("/shared", [body = std::make_shared<const std::string>(2 << 20, 's')](
                            Request&, Response& response) { response.shared_body(body); });
  routes.any("/file", [](Request& request, Response& response) {
    response.send_file(std::string{request.query("path").value_or("")});
  });
}

}  // namespace

int main(int argc, char** argv) {
  return weft::app::main(argc, argv, {.name = "hoarder", .routes = add_routes});
}

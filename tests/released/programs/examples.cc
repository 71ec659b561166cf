// The release's small examples, each in a namespace of its own.

#include <openssl/crypto.h>

#include <array>
#include <atomic>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include <weft/app.h>
#include <weft/http/json.h>
#include <weft/http/middleware.h>
#include <weft/http/testing.h>
#include <weft/tenant.h>
#include <weft/weft.h>

// examples/squares.cc
namespace squares {
using namespace std::chrono_literals;

int main() {
  weft::run([] {
    weft::Channel<int> squares;  // Unbuffered; Channel<int>{16} holds 16.
    weft::TaskGroup group;       // Nothing spawned here outlives it, so it may borrow earlier locals.
    group.spawn([&] {
      for (int i = 1; i <= 3; ++i) squares.send(i * i);
      squares.close();
    });
    for (int square : squares) std::cout << square << '\n';
    group.wait();  // Rethrows the first failure, which has cancelled the others.

    try {
      weft::Timeout limit{50ms};  // Bounds every wait in this scope, children's included.
      auto slow = weft::async([] { weft::sleep_for(1h); return 42; });
      slow.get();
    } catch (const weft::Cancelled&) {
      std::cout << "too slow\n";
    }
  });
}
}  // namespace squares

// examples/starter
namespace starter {
namespace http = weft::http;

namespace {

void greet(http::Request& request, http::Response& response) {
  const std::string name{request.param("name")};
  if (name.size() > 40) throw http::Error{400, "A name may have up to 40 bytes."};
  response.text("Hello, " + name + "\n");
}

}  // namespace

void add_routes(http::Router& routes) {
  routes.on_error(http::problem_details);
  routes.get("/hello/{name}", greet);
}

// It needs no test framework, though http::testing::call works in any.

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
}  // namespace starter

// examples/uploads.cc
namespace uploads {
// A multi-tenant upload service: bearer tokens on /api, a login form, CORS, streamed uploads and JSON.
//
//   WEFT_ACCOUNTS=acme:sesame uploads --directory /tmp/files --origin https://app.example
//   curl --oauth2-bearer sesame -F file=@photo.jpg localhost:8080/api/files

namespace {

namespace fs = std::filesystem;
namespace http = weft::http;

struct File {
  std::string name;
  std::uintmax_t size = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(File, name, size)

struct Search {
  std::string prefix;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Search, prefix)

struct Account {
  fs::path folder;
};

const fs::path& own_folder() { return weft::Context::current().value<Account>()->folder; }

std::string tenant_of(std::string_view token, const std::vector<std::string>& accounts) {
  for (const std::string& account : accounts) {
    const std::string_view own = std::string_view{account}.substr(account.find(':') + 1);
    if (own.size() == token.size() && CRYPTO_memcmp(own.data(), token.data(), own.size()) == 0)
      return account.substr(0, account.find(':'));
  }
  throw http::Error{401, "Log in first."};
}

/// The file gets its name only once it is complete.
File store(http::Request::Part& part) {
  if (part.filename().size() > 255) throw http::Error{422, "A file's name may have up to 255 bytes."};
  static std::atomic<unsigned> count{0};
  const fs::path partial = own_folder().parent_path() / (".partial-" + std::to_string(++count));
  try {
    std::ofstream file{partial, std::ios::binary};
    file.exceptions(std::ios::failbit | std::ios::badbit);
    std::array<char, 16384> buffer;
    while (const std::size_t size = part.read(buffer)) file.write(buffer.data(), static_cast<std::streamsize>(size));
    file.close();
    File stored{part.filename(), fs::file_size(partial)};
    fs::rename(partial, own_folder() / stored.name);
    return stored;
  } catch (...) {
    fs::remove(partial);
    throw;
  }
}

void upload(http::Request& request, http::Response& response) {
  std::vector<File> stored;
  for (auto& part : request.multipart({.max_parts = 100})) {
    if (!part.filename().empty()) stored.push_back(store(part));
  }
  http::write_json(response.status(201), stored);
}

void search(http::Request& request, http::Response& response) {
  const auto wanted = http::read_json<Search>(request);
  std::vector<File> found;
  for (const auto& entry : fs::directory_iterator{own_folder()}) {
    const std::string name = entry.path().filename();
    if (name.starts_with(wanted.prefix)) found.push_back({name, entry.file_size()});
  }
  http::write_json(response, found);
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<std::string> accounts;
  std::vector<std::string> origins;
  std::string directory = "files";

  weft::app::Program program{.name = "uploads", .description = "Stores each tenant's files."};
  program.settings = [&](weft::app::Settings& settings) {
    settings.add({.name = "accounts", .help = "Who may log in", .value_name = "TENANT:TOKEN", .secret = true}, accounts);
    settings.add({.name = "origin", .help = "A site whose pages may use the API", .value_name = "ORIGIN"}, origins);
    settings.add({.name = "directory", .help = "Where to store files", .value_name = "DIR"}, directory);
  };
  program.routes = [&](http::Router& routes) {
    for (const std::string& account : accounts) {
      const std::size_t colon = account.find(':');
      if (colon == 0 || colon >= account.size() - 1) throw std::invalid_argument{"an account must be TENANT:TOKEN"};
      fs::create_directories(fs::path{directory} / account.substr(0, colon));
    }
    if (!origins.empty()) routes.use(http::cors({.origins = origins, .credentials = true}));
    routes.use(http::compress());

    routes.post("/login", [&](http::Request& request, http::Response& response) {
      const std::string_view token = request.form("token").value_or("");
      tenant_of(token, accounts);
      response.cookie("token", token).redirect("/api/tenant");
    });

    auto api = routes.group("/api");
    api.use([&](http::Request& request, http::Response& response, const http::Handler& next) {
      const std::string_view header = request.header("Authorization").value_or("");
      const std::string name =
          tenant_of(header.starts_with("Bearer ") ? header.substr(7) : request.cookie("token").value_or(""), accounts);
      const weft::Tenant tenant{name};
      const weft::ContextValue<Account> account{{fs::path{directory} / name}};
      next(request, response);
    });
    api.get("/tenant", [](http::Request&, http::Response& response) {
      http::write_json(response, {{"name", own_folder().filename().string()}});
    });
    api.post("/files", upload, {.timeout = std::chrono::hours{1}, .max_body_size = std::uint64_t{2} << 30});
    api.post("/search", search);
  };
  return weft::app::main(argc, argv, program);
}
}  // namespace uploads

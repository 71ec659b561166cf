// A multi-tenant upload service: bearer tokens on /api, a login form, CORS, streamed uploads and JSON.
//
//   WEFT_ACCOUNTS=acme:sesame uploads --directory /tmp/files --origin https://app.example
//   curl --oauth2-bearer sesame -F file=@photo.jpg localhost:8080/api/files

#include <openssl/crypto.h>

#include <array>
#include <atomic>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>
#include <vector>

#include <weft/app.h>
#include <weft/http/json.h>
#include <weft/http/middleware.h>
#include <weft/tenant.h>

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

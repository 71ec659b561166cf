// The release's examples/notes, without the files that only repeat what the docs show or only call libpq.

#include <libpq-fe.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <strings.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/app.h>
#include <weft/http.h>
#include <weft/http/middleware.h>
#include <weft/tenant.h>
#include <weft/weft.h>

// hosts.h

// The hosts that a database URL names.

namespace notes {

/// What libpq needs to connect to one host.
struct Host {
  /// Connection parameters, keyed by libpq's keywords.
  std::map<std::string, std::string> options;
  /// `connect_timeout`, or a default. Empty if `connect_timeout` is 0, which means no limit.
  std::optional<std::chrono::seconds> timeout;
};

/// The hosts in the order in which to try them, and at least one. As in libpq, variables such as PGHOST give
/// what `url` leaves out. Throws std::invalid_argument, with a message that does not quote the URL.
std::vector<Host> hosts_of(const std::string& url);

}  // namespace notes

// connection.h

// Two ways to use libpq on a fiber. Both cancel the query in the database when the caller's context ends.

namespace notes {

/// The database cannot be reached, or has dropped the connection.
class Unavailable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// What a query returned.
class Rows {
 public:
  explicit Rows(PGresult* result) noexcept : result_(result, PQclear) {}

  int size() const noexcept { return PQntuples(result_.get()); }
  std::string text(int row, int column) const { return PQgetvalue(result_.get(), row, column); }

 private:
  friend class Connection;

  std::unique_ptr<PGresult, decltype(&PQclear)> result_;
};

/// The values of $1, $2 and so on. None may hold a NUL.
using Parameters = std::vector<std::string>;

/// Only one fiber may use a Connection at a time. Methods that wait may throw weft::Cancelled or Unavailable.
/// A query that the database rejects throws std::runtime_error.
class Connection {
 public:
  /// Connects to the first host of `url` that accepts within its `connect_timeout`.
  explicit Connection(const std::string& url);
  /// Cancels the query that was left running, if any. It does not wait.
  ~Connection();

  /// Parks the fiber until the result arrives. Meanwhile the thread serves other requests.
  Rows query(const char* sql, const Parameters& parameters = {});

  /// Blocks inside libpq, like code that does not know weft. The call occupies a thread, but not a processor.
  Rows query_blocking(const char* sql, const Parameters& parameters = {});

  /// Waits for the payload of the next NOTIFY, after a LISTEN.
  std::string next_notification();

  /// Whether it is open, with no query or transaction under way.
  bool is_idle() const noexcept;

 private:
  void connect(const Host& host);
  void receive();
  Rows finish(Rows rows);
  [[noreturn]] void fail() const;

  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_{nullptr, PQfinish};
  std::unique_ptr<PGcancel, decltype(&PQfreeCancel)> canceller_{nullptr, PQfreeCancel};
  bool query_running_ = false;
};

}  // namespace notes

// pool.h

namespace notes {

/// Up to `size` connections, opened as they are needed. Any fiber may use it.
class Pool {
 public:
  Pool(std::string url, std::size_t size) : url_(std::move(url)), permits_(size), idle_(size) {}

  /// A connection, for the rest of the block or expression: `pool.lease()->query(...)`.
  class Lease {
   public:
    /// Waits for a free connection, and opens one if necessary. Throws weft::Cancelled or Unavailable.
    explicit Lease(Pool& pool);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    /// Gives the connection back if it is idle, and otherwise closes it, which cancels its query.
    ~Lease();

    Connection* operator->() const noexcept { return connection_.get(); }

   private:
    Pool& pool_;
    std::scoped_lock<weft::Semaphore> permit_;  // Before the connection, so that it is released after.
    std::unique_ptr<Connection> connection_;
  };

  Lease lease() { return Lease{*this}; }

 private:
  std::unique_ptr<Connection> reuse_or_connect();

  const std::string url_;
  weft::Semaphore permits_;
  weft::Channel<std::unique_ptr<Connection>> idle_;
};

}  // namespace notes

// pool.cc

namespace notes {

Pool::Lease::Lease(Pool& pool) : pool_(pool), permit_(pool.permits_), connection_(pool.reuse_or_connect()) {}

Pool::Lease::~Lease() {
  if (connection_->is_idle()) pool_.idle_.try_send(std::move(connection_));
}

std::unique_ptr<Connection> Pool::reuse_or_connect() {
  while (auto connection = idle_.try_receive()) {
    if ((*connection)->is_idle()) return std::move(*connection);  // False after a database restart.
  }
  return std::make_unique<Connection>(url_);
}

}  // namespace notes

// auth.h

namespace notes {

/// Middleware that admits a request with a known bearer token, and puts its user in the context. Each account
/// is "USER:TOKEN". Throws std::invalid_argument if there is none, or one is malformed.
weft::http::Middleware authenticate(const std::vector<std::string>& accounts);

/// Who made the request. For handlers behind `authenticate`, and the fibers that they start.
const std::string& current_user();

}  // namespace notes

// auth.cc

namespace notes {
namespace {

using Digest = std::array<unsigned char, SHA256_DIGEST_LENGTH>;

struct User {
  std::string name;
  Digest token;
};

Digest digest_of(std::string_view token) {
  Digest digest{};
  SHA256(reinterpret_cast<const unsigned char*>(token.data()), token.size(), digest.data());
  return digest;
}

/// Digests have one length and all are compared in full, so the time taken says nothing about any token.
const User* owner_of(std::string_view token, const std::vector<User>& users) {
  const Digest digest = digest_of(token);
  const User* owner = nullptr;
  for (const User& user : users) {
    if (CRYPTO_memcmp(user.token.data(), digest.data(), digest.size()) == 0) owner = &user;
  }
  return owner;
}

std::vector<User> users_of(const std::vector<std::string>& accounts) {
  if (accounts.empty()) throw std::invalid_argument{"nobody could log in: set WEFT_ACCOUNTS to USER:TOKEN"};
  std::vector<User> users;
  for (const std::string& account : accounts) {
    const std::size_t colon = account.find(':');
    if (colon == 0 || colon == std::string::npos || colon + 1 == account.size()) {
      throw std::invalid_argument{"an account must be USER:TOKEN"};
    }
    const std::string token = account.substr(colon + 1);
    if (owner_of(token, users) != nullptr) throw std::invalid_argument{"two accounts have the same token"};
    users.push_back({account.substr(0, colon), digest_of(token)});
  }
  return users;
}

std::string_view bearer_token(const weft::http::Request& request) {
  constexpr std::string_view kScheme = "Bearer ";
  const std::string_view header = request.header("Authorization").value_or("");
  if (header.size() < kScheme.size() || ::strncasecmp(header.data(), kScheme.data(), kScheme.size()) != 0)
    return "";
  return header.substr(kScheme.size());
}

}  // namespace

weft::http::Middleware authenticate(const std::vector<std::string>& accounts) {
  return [users = users_of(accounts)](auto& request, auto& response, const auto& next) {
    const User* user = owner_of(bearer_token(request), users);
    if (user == nullptr) {
      response.header("WWW-Authenticate", "Bearer");
      throw weft::http::Error{401, "Send a valid token, as 'Authorization: Bearer TOKEN'."};
    }
    const weft::Tenant tenant{user->name};
    const weft::ContextValue<User> logged_in{*user};
    next(request, response);
  };
}

const std::string& current_user() { return weft::Context::current().value<User>()->name; }

}  // namespace notes

// feed.h

namespace notes {

/// Passes the changes that the database announces on to clients, as server-sent events.
class Feed {
 public:
  /// Listens, and reconnects, until its context ends. Changes are missed while it is not listening.
  void follow(const std::string& url);
  bool is_listening() const noexcept { return listening_; }

  /// Streams to one client, until the client disconnects or the server shuts down.
  void serve(weft::http::Request& request, weft::http::Response& response) const;

 private:
  weft::http::Broadcast changes_;
  std::atomic<bool> listening_{false};
};

}  // namespace notes

// feed.cc

namespace notes {

void Feed::follow(const std::string& url) {
  for (bool first = true;; first = false) {
    try {
      Connection connection{url};
      connection.query("LISTEN notes");
      listening_ = true;
      for (;;) changes_.publish(connection.next_notification());
    } catch (const std::exception& error) {  // Does not catch weft::Cancelled, which ends the loop.
      if (listening_.exchange(false) || first) weft::log::warn("the feed is down", {{"error", error.what()}});
    }
    weft::sleep_for(std::chrono::milliseconds{250});
  }
}

void Feed::serve(weft::http::Request& request, weft::http::Response& response) const {
  weft::http::EventStream events{request, response, {.broadcast = changes_}};
  events.wait();
}

}  // namespace notes

// api.h

namespace notes {

/// Adds the routes under /notes. The pool must outlive them.
void add_api(weft::http::Router& routes, Pool& pool);

}  // namespace notes

// main.cc

// A board of notes: a JSON API over PostgreSQL. README.md shows it at work.

int main(int argc, char** argv) {
  std::string database = "postgresql:///notes";
  int pool_size = 64;
  std::vector<std::string> accounts;

  weft::http::Middleware authenticate;
  std::optional<notes::Pool> pool;
  std::optional<notes::Pool> probes;  // Separate, so that a full pool does not fail /readyz.
  notes::Feed feed;

  weft::app::Program program{
      .name = "notes",
      .version = "1.0",
      .description = "A board of notes in PostgreSQL, with a JSON API at /notes and its changes at /events.",
      .examples = {{"WEFT_ACCOUNTS=ada:sesame notes", "Serve the local database 'notes' to one user"}}};

  program.settings = [&](weft::app::Settings& settings) {
    settings.add({.name = "accounts", .help = "Who may log in", .value_name = "USER:TOKEN", .secret = true},
                 accounts);
    settings.add({.name = "database",
                  .help = "Where PostgreSQL is; by default, the local database 'notes'",
                  .value_name = "URL",
                  .secret = true},
                 database);
    settings.add({.name = "pool-size", .help = "The most queries that run at once"}, pool_size, 1, 1000);
    settings.set_default("request-timeout", "10s");
    settings.set_default("max-body-size", "16KiB");
    settings.set_default("compress", "on");
  };

  program.check = [&] {
    authenticate = notes::authenticate(accounts);
    notes::hosts_of(database);  // Throws if libpq cannot parse the URL.
  };

  program.routes = [&](weft::http::Router& routes) {
    pool.emplace(database, pool_size);
    probes.emplace(database, 1);
    weft::detach(weft::daemon, [&] { feed.follow(database); });

    routes.on_error(weft::http::problem_details).use(authenticate);
    notes::add_api(routes, *pool);
    routes.get("/events", [&](auto& request, auto& response) { feed.serve(request, response); });
  };

  program.readiness = {
      {"database", [&] { return probes->lease()->query("SELECT 1").size() == 1; }},
      {"feed", [&] { return feed.is_listening(); }},
  };

  return weft::app::main(argc, argv, program);
}

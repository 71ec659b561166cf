// The programs of the manual that use databases, typed routes and gRPC.

#include <cstdlib>
#include <ctime>
#include <google/protobuf/wrappers.pb.h>
#include <jwt.h>
#include <strings.h>
#include <weft/app.h>
#include <weft/grpc.h>
#include <weft/http.h>
#include <weft/http/api.h>
#include <weft/pool.h>
#include <weft/postgres.h>
#include <weft/redis.h>

// docs/database.md
namespace service_1 {
struct Account {
  std::int64_t id;
  std::optional<std::string> name;
};

void add_routes(weft::http::Router& routes) {
  // Copies share one pool. Connections are made when they are needed.
  const weft::postgres::Database db{std::getenv("DATABASE_URL"), {.connections = 16}};
  const weft::redis::Client cache{std::getenv("REDIS_URL")};

  routes.get("/accounts/{id}", [db, cache](weft::http::Request& request, weft::http::Response& response) {
    const auto account = db.query_one<Account>("select id, name from accounts where id = $1", request.param("id"));
    if (!account) throw weft::http::Error{404, "There is no such account."};
    cache.command("HINCRBY", "visits", account->id, 1);
    response.text(account->name.value_or("unnamed"));
  });
  routes.post("/fees", [db](weft::http::Request&, weft::http::Response&) {
    db.transaction([](weft::postgres::Transaction& transaction) {  // Commits, or rolls back if this throws.
      const auto charged = transaction.execute("update accounts set balance = balance - $1", 5);
      transaction.execute("insert into fees (total) values ($1)", charged * 5);
    });
  });
}
}

// docs/database.md
namespace service_2 {
struct Session {
  int ask();
};

int ask_once() {
  static const weft::Pool<Session> sessions{[] { return std::make_unique<Session>(); }, {.size = 8}};
  return sessions.acquire()->ask();  // The lease gives it back. Call discard() on a lease whose object is broken.
}
}

// docs/api.md
namespace service_3 {
namespace http = weft::http;

struct Task {
  std::string title;
  std::optional<std::chrono::sys_seconds> due_at;

  static constexpr weft::Renamed kRenamed[] = {{"due_at", "dueAt"}};
  void check() const {
    if (title.empty()) throw std::invalid_argument("the title is empty");
  }
};
struct TaskId {
  std::int64_t id;
};
struct Page {
  std::optional<std::uint8_t> limit = 20;
};

std::optional<Task> find_task(std::int64_t id);
std::vector<Task> newest_tasks(int limit);
TaskId add_task(const Task& task);

void add_routes(http::Router& routes) {
  http::Api api{routes, {.title = "Tasks", .version = "1"}};
  api.get("/tasks", [](http::Query<Page> page) { return newest_tasks(*page->limit); });
  api.get("/tasks/{id}", [](http::Path<TaskId> path) { return find_task(path->id); });
  api.post("/tasks", [](const http::Body<Task>& task) { return add_task(*task); }, {.status = 201});
}
}

// docs/api.md
namespace service_4 {
namespace http = weft::http;

struct User {
  std::string name;
};

const std::string& current_user() { return weft::Context::current().value<User>()->name; }

http::Middleware require_jwt(const std::string& secret) {
  if (secret.size() < 32) throw std::invalid_argument("the secret must have 32 bytes or more");
  return [secret](http::Request& request, http::Response& response, const http::Handler& next) {
    const std::string header{request.header("Authorization").value_or("")};
    jwt_t* token = nullptr;
    if (strncasecmp(header.c_str(), "Bearer ", 7) == 0)
      jwt_decode(&token, &header[7], reinterpret_cast<const unsigned char*>(secret.data()), static_cast<int>(secret.size()));
    const std::unique_ptr<jwt_t, decltype(&jwt_free)> owner{token, jwt_free};
    const char* name = token && jwt_get_alg(token) == JWT_ALG_HS256 ? jwt_get_grant(token, "sub") : nullptr;
    const std::time_t now = std::time(nullptr);
    if (!name || !*name || jwt_get_grant_int(token, "exp") <= now || jwt_get_grant_int(token, "nbf") > now) {
      response.header("WWW-Authenticate", "Bearer");
      throw http::Error{401, "The token is missing, forged or out of date."};
    }
    const weft::ContextValue<User> user{{name}};
    next(request, response);
  };
}

void limit_each_user(http::Router& routes, const std::string& secret) {
  routes.use(require_jwt(secret));
  routes.use(http::rate_limit({.per_second = 10, .burst = 20, .key = [](http::Request&) { return current_user(); }}));
}
}

// examples/grpc_echo.cc
namespace service_5 {
namespace grpc = weft::grpc;
using Text = google::protobuf::StringValue;

Text say(const Text& text, grpc::Call& call) {
  if (const auto note = call.metadata("note-bin")) call.add_trailer("note-bin", *note);
  if (text.value().empty()) throw grpc::Error{grpc::Code::kInvalidArgument, "Say something, 100%: ¿sí?"};
  if (text.value() == "wait") weft::sleep_for(std::chrono::minutes{10});
  return text;
}

void chat(grpc::Stream<Text, Text>& stream) {
  while (const std::optional<Text> text = stream.receive()) {
    if (text->value() == "bye") return;
    stream.send(say(*text, stream));
  }
}

void add_routes(weft::http::Router& routes) {
  routes.use([](weft::http::Request& request, weft::http::Response& response, const weft::http::Handler& next) {
    if (request.header("user") == "mallory") throw weft::http::Error{403, "Not you."};
    next(request, response);
  });
  grpc::Service{routes, "demo.Echo"}.unary<Text, Text>("Say", say).stream<Text, Text>("Chat", chat);
}

int main(int argc, char** argv) { return weft::app::main(argc, argv, {.name = "echo", .routes = add_routes}); }
}

// A service with every optional library, for `loadtest/run database soak` and tests/e2e/test_databases.py.

#include <google/protobuf/wrappers.pb.h>

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <string>

#include <weft/app.h>
#include <weft/grpc.h>
#include <weft/http.h>
#include <weft/http/api.h>
#include <weft/postgres.h>
#include <weft/redis.h>

namespace bank {

namespace http = weft::http;

struct Row {
  int id;
  int n;
};

struct RowId {
  int id;
};

using Text = google::protobuf::StringValue;

int any_id() { return 1 + std::rand() % 10000; }

int read_any(const weft::postgres::Queries& queries) {
  return queries.query<Row>("select id, n from world where id = $1", any_id()).at(0).n;
}

void add_routes(http::Router& routes) {
  const weft::postgres::Database db{std::getenv("DATABASE_URL"), {.connections = 16}};
  const weft::redis::Client cache{std::getenv("REDIS_URL")};

  routes.get("/row",
             [db](http::Request&, http::Response& response) { response.text(std::to_string(read_any(db))); });
  routes.get("/twenty", [db](http::Request&, http::Response& response) {
    int sum = 0;
    for (int i = 0; i < 20; ++i) sum += read_any(db);
    response.text(std::to_string(sum));
  });
  routes.get("/thousand", [db](http::Request&, http::Response& response) {
    response.text(std::to_string(db.query<Row>("select id, n from world where id <= $1", 1000).size()));
  });
  routes.get("/move", [db](http::Request&, http::Response& response) {
    const auto [from, to] = std::minmax({any_id(), any_id()});  // One order of locks, so no deadlock.
    db.transaction([&, from = from, to = to](weft::postgres::Transaction& own) {
      own.execute("update world set n = n - 1 where id = $1", from);
      own.execute("update world set n = n + 1 where id = $1", to);
      response.text(std::to_string(read_any(own) + read_any(own) + read_any(own)));
    });
  });
  routes.get("/slow/{seconds}", [db](http::Request& request, http::Response&) {
    db.execute("select pg_sleep($1::text::float)", request.param("seconds"));
  });
  routes.get("/cached", [cache](http::Request&, http::Response& response) {
    response.text(cache.command<std::optional<std::string>>("GET", "k").value_or("nothing"));
  });

  http::Api api{routes, {.title = "Bank", .version = "1"}};
  api.get("/rows/{id}", [db](http::Path<RowId> path) {
    return db.query_one<Row>("select id, n from world where id = $1", path->id);
  });
  api.get("/sum", [db] { return db.query_one<std::int64_t>("select sum(n) from world"); });

  weft::grpc::Service service{routes, "bank.Bank"};
  service.unary<Text, Text>("Slow", [db](const Text& seconds, weft::grpc::Call&) {
    db.execute("select pg_sleep($1::text::float)", seconds.value());
    return seconds;
  });
  // Each message comes back by way of both databases.
  service.stream<Text, Text>("Relay", [db, cache](weft::grpc::Stream<Text, Text>& stream) {
    while (std::optional<Text> text = stream.receive()) {
      const auto selected = db.query<std::string>("select $1::text", text->value()).at(0);
      text->set_value(cache.command<std::string>("ECHO", selected));
      stream.send(*text);
    }
  });
}

}  // namespace bank

int main(int argc, char** argv) {
  return weft::app::main(argc, argv, {.name = "bank", .routes = bank::add_routes});
}

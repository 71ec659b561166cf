// A board of notes: a JSON API over PostgreSQL. README.md shows it at work.

#include <optional>
#include <string>
#include <vector>

#include <weft/app.h>
#include <weft/http/middleware.h>
#include <weft/postgres.h>

#include "api.h"
#include "auth.h"
#include "feed.h"

int main(int argc, char** argv) {
  std::string database = "postgresql:///notes";
  int pool_size = 64;
  std::vector<std::string> accounts;

  weft::http::Middleware authenticate;
  std::optional<weft::postgres::Database> db;
  std::optional<weft::postgres::Database> probes;  // Separate, so that a full pool does not fail /readyz.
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
    // These check the URL, and do not connect yet.
    db.emplace(database, weft::postgres::Options{.connections = static_cast<std::size_t>(pool_size)});
    probes.emplace(database, weft::postgres::Options{.connections = 1});
  };

  program.routes = [&](weft::http::Router& routes) {
    weft::detach(weft::daemon, [&] { feed.follow(*db); });

    routes.on_error(weft::http::problem_details).use(authenticate);
    notes::add_api(routes, *db);
    routes.get("/events", [&](auto& request, auto& response) { feed.serve(request, response); });
  };

  program.readiness = {
      {"database", [&] { return probes->execute("SELECT 1") == 1; }},
      {"feed", [&] { return feed.is_listening(); }},
  };

  return weft::app::main(argc, argv, program);
}

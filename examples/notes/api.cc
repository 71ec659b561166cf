#include "api.h"

#include <cstdint>
#include <stdexcept>
#include <string>

#include <weft/http/api.h>
#include <weft/metrics.h>

#include "auth.h"

namespace notes {

namespace http = weft::http;

struct NoteId {
  std::int64_t id;
};

struct Draft {
  std::string text;

  void check() const {
    // Even with worst-case escaping, a text of this size fits in the 8,000 bytes of a NOTIFY.
    if (text.empty() || text.size() > 1000)
      throw std::invalid_argument("the text must be from 1 to 1,000 bytes long");
    if (text.find('\0') != std::string::npos) throw std::invalid_argument("the text must not hold a NUL");
  }
};

struct Note {
  std::int64_t id;
  std::string author;
  std::string text;
};

namespace {

weft::metrics::Counter notes_created{"notes_created_total", "Notes that were created."};

void needs_database(http::Request& request, http::Response& response, const http::Handler& next) try {
  next(request, response);
} catch (const weft::postgres::Error& error) {
  if (error.kind() == weft::postgres::Error::Kind::kStatement) throw;
  weft::log::warn("the database is unavailable", {{"error", error.what()}});
  throw http::Error{503, "The database is unavailable."};
}

}  // namespace

void add_api(http::Router& routes, const weft::postgres::Database& db) {
  auto api = http::Api{routes, {.title = "Notes", .bearer_token = true}}.group("/notes");
  api.use(needs_database);

  api.get("",
          [db] { return db.query<Note>("SELECT id, author, text FROM notes ORDER BY id DESC LIMIT 100"); });

  const auto create = [db](const http::Body<Draft>& draft, http::Response& response) {
    Note note = db.query<Note>("INSERT INTO notes (author, text) VALUES ($1, $2) RETURNING id, author, text",
                               current_user(), draft->text)
                    .at(0);
    notes_created.add();
    response.header("Location", "/notes/" + std::to_string(note.id));
    return note;
  };
  api.post("", create, {.status = 201});

  // An empty optional becomes a 404.
  api.get("/{id}", [db](http::Path<NoteId> path) {
    return db.query_one<Note>("SELECT id, author, text FROM notes WHERE id = $1", path->id);
  });

  api.put("/{id}", [db](http::Path<NoteId> path, const http::Body<Draft>& draft) {
    return db.query_one<Note>(
        "UPDATE notes SET text = $3 WHERE id = $1 AND author = $2 RETURNING id, author, text", path->id,
        current_user(), draft->text);
  });

  api.del("/{id}", [db](http::Path<NoteId> path) {
    if (db.execute("DELETE FROM notes WHERE id = $1 AND author = $2", path->id, current_user()) == 0)
      throw http::Error{404, "You have no such note."};
  });
}

}  // namespace notes

#include "api.h"

#include <charconv>
#include <cstdint>
#include <functional>
#include <string>

#include <weft/http/json.h>
#include <weft/metrics.h>

#include "auth.h"

namespace notes {
namespace {

using weft::http::Error;
using weft::http::Request;
using weft::http::Response;
using weft::postgres::Database;

struct Draft {
  std::string text;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Draft, text)

struct Note {
  std::int64_t id = 0;
  std::string author;
  std::string text;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Note, id, author, text)

weft::metrics::Counter notes_created{"notes_created_total", "Notes that were created."};

std::int64_t id_of(const Request& request) {
  const std::string_view text = request.param("id");
  std::int64_t id = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), id);
  if (error != std::errc{} || end != text.data() + text.size())
    throw Error{400, "A note's id is a whole number."};
  return id;
}

std::string text_of(Request& request) {
  std::string text = weft::http::read_json<Draft>(request).text;
  // Even with worst-case escaping, a text of this size fits in the 8,000 bytes of a NOTIFY.
  if (text.empty() || text.size() > 1000) throw Error{422, "The text must be from 1 to 1,000 bytes long."};
  if (text.find('\0') != std::string::npos) throw Error{422, "The text must not hold a NUL."};
  return text;
}

void list_notes(const Database& db, Request& /*request*/, Response& response) {
  write_json(response, db.query<Note>("SELECT id, author, text FROM notes ORDER BY id DESC LIMIT 100"));
}

void create_note(const Database& db, Request& request, Response& response) {
  const Note note =
      db.query<Note>("INSERT INTO notes (author, text) VALUES ($1, $2) RETURNING id, author, text",
                     current_user(), text_of(request))
          .at(0);
  notes_created.add();
  write_json(response.status(201).header("Location", "/notes/" + std::to_string(note.id)), note);
}

void read_note(const Database& db, Request& request, Response& response) {
  const std::int64_t id = id_of(request);
  const auto note = db.query_one<Note>("SELECT id, author, text FROM notes WHERE id = $1", id);
  if (!note) throw Error{404, "There is no note " + std::to_string(id) + "."};
  write_json(response, *note);
}

void edit_note(const Database& db, Request& request, Response& response) {
  const std::int64_t id = id_of(request);
  const auto note = db.query_one<Note>(
      "UPDATE notes SET text = $3 WHERE id = $1 AND author = $2 RETURNING id, author, text", id,
      current_user(), text_of(request));
  if (!note) throw Error{404, "You have no note " + std::to_string(id) + "."};
  write_json(response, *note);
}

void delete_note(const Database& db, Request& request, Response& response) {
  const std::int64_t id = id_of(request);
  if (db.execute("DELETE FROM notes WHERE id = $1 AND author = $2", id, current_user()) == 0)
    throw Error{404, "You have no note " + std::to_string(id) + "."};
  response.status(204);
}

void needs_database(Request& request, Response& response, const weft::http::Handler& next) try {
  next(request, response);
} catch (const weft::postgres::Error& error) {
  if (error.kind() == weft::postgres::Error::Kind::kStatement) throw;
  weft::log::warn("the database is unavailable", {{"error", error.what()}});
  throw Error{503, "The database is unavailable."};
}

}  // namespace

void add_api(weft::http::Router& routes, const Database& db) {
  const auto with_db = [&](auto handler) { return std::bind_front(handler, db); };
  auto api = routes.group("/notes");
  api.use(needs_database);
  api.get("", with_db(list_notes));
  api.post("", with_db(create_note));
  api.get("/{id}", with_db(read_note));
  api.put("/{id}", with_db(edit_note));
  api.del("/{id}", with_db(delete_note));
}

}  // namespace notes

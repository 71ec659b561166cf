#include <weft/http.h>
#include <weft/http/json.h>

#include <string>

struct Note {
  std::string title;
  int stars = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Note, title, stars)

void add_note(weft::http::Request& request, weft::http::Response& response) {
  const auto note = weft::http::read_json<Note>(request);
  weft::http::write_json(response.status(201), note);
}

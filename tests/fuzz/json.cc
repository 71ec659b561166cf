// The input is JSON for a struct, and nlohmann/json is the model. It is also written as a string, and read
// back.

#include <map>

#include <nlohmann/json.hpp>

#include <weft/detail/struct_json.h>

#include "server/json/structs.h"
#include "server/message/utf8.h"
#include "tests/fuzz/subject.h"

namespace weft::fuzz {

struct Tree {
  std::optional<std::int64_t> i;
  std::optional<std::uint8_t> u;
  std::optional<double> d;
  std::optional<bool> b;
  std::optional<std::string> s;
  std::optional<std::vector<Tree>> list;
  std::optional<std::map<std::string, Tree>> map;
};

namespace {

using Json = nlohmann::json;

template <class T>
bool has_value_of(const std::optional<T>& field, const Json& object, const char* key) {
  const Json sent = object.value(key, Json{});
  return field
             ? sent == Json(*field) || (sent.is_number() && sent.get<double>() == Json(*field).get<double>())
             : sent.is_null();
}

bool agrees(const Tree& tree, const Json& model) {
  bool is_same = has_value_of(tree.i, model, "i") && has_value_of(tree.u, model, "u") &&
                 has_value_of(tree.d, model, "d") && has_value_of(tree.b, model, "b") &&
                 has_value_of(tree.s, model, "s") &&
                 (tree.list ? tree.list->size() : 0) == model.value("list", Json{}).size() &&
                 (tree.map ? tree.map->size() : 0) == model.value("map", Json{}).size();
  for (std::size_t i = 0; is_same && tree.list && i < tree.list->size(); ++i)
    is_same = agrees((*tree.list)[i], model["list"][i]);
  if (!is_same || !tree.map) return is_same;
  return std::ranges::all_of(
      *tree.map, [&](const auto& each) { return agrees(each.second, model["map"].at(each.first)); });
}

void check_json_string(std::string_view input) {
  std::string written;
  detail::append_json_string(input, written);
  const auto back = Json::parse(written).get<std::string>();
  require(back == input || !detail::is_utf8(input), "a string reads back as it was", written);
}

void check_json(std::string_view input) {
  check_json_string(input);
  if (input.size() > 2000) return;
  // The model takes a NUL for the end, and refuses a number that is too large, even where no field needs it.
  bool is_valid = input.find('\0') == input.npos;
  Json model;
  try {
    model = Json::parse(input);
  } catch (const Json::parse_error&) {
    is_valid = false;
  } catch (const Json::out_of_range&) {
    return;
  }
  Tree tree;
  try {
    detail::parse_json(input, detail::type_of<Tree>(), &tree, input.size());
  } catch (const http::Error& error) {
    return require(error.status() == (is_valid ? 422 : 400), "only bad syntax gets 400", error.what());
  }
  require(is_valid, "bad syntax is refused");
  require(agrees(tree, model), "the fields have the model's values");
  const std::string written = detail::json_of(detail::type_of<Tree>(), &tree);
  require(agrees(tree, Json::parse(written)), "the model reads what was written", written);
}

}  // namespace

Subject json_subject() {
  return {.name = "json",
          .check = check_json,
          .seeds = {R"({"i":-12,"u":2.5e1,"d":0.1,"b":true,"s":"a\u00e9\n","x":[null,{"y":false}]})",
                    R"({"list":[{},{"s":"é"}],"map":{"k":{"i":9223372036854775807,"d":null}}})"},
          .words = {"\"", ",", ":", "[", "]", "{", "}", "null", "e", "-", ".", "0", "\\", "\\ud83e",
                    "\\uddf6", " "},
          .findings = {},
          .rounds = 5000};
}

}  // namespace weft::fuzz

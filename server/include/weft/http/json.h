// JSON bodies, as plain structs (see <weft/http/api.h>) or as any type that nlohmann/json converts. No other
// weft header includes that library.
//
//   const auto note = http::read_json<Note>(request);
//   http::write_json(response.status(201), note);
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <type_traits>

#include <nlohmann/json.hpp>

#include <weft/detail/json.h>
#include <weft/detail/struct_json.h>
#include <weft/http/message.h>

namespace weft::http {

struct JsonLimits {
  /// How deeply arrays and objects may nest. Copying, comparing and writing a document are recursive, so an
  /// unlimited depth would let a client overflow the fiber's stack.
  std::size_t max_depth = detail::kMaxJsonDepth;
};

/// Reads the whole body as a `T`, through its `from_json` if it has one. Waits and throws as Request::body
/// does. Also throws Error with:
/// - 415 unless the Content-Type is application/json or ends in "+json", and for an unknown Content-Encoding;
/// - 400 if the body is not JSON, or is nested too deeply;
/// - 422 if a field is missing, has the wrong type, or is out of range. For a type with `from_json`, integers
/// are
///   checked only if it also has `to_json`, and other errors name the field only under JSON_DIAGNOSTICS.
///
/// `from_json` may throw an Error of its own.
template <class T = nlohmann::json>
T read_json(Request& request, const JsonLimits& limits = {}) {
  T value{};
  detail::read_json_body(request, detail::type_of<T>(), &value, limits.max_depth);
  return value;
}

template <class T = nlohmann::json>
  requires requires(const nlohmann::json& document) { document.get<T>(); }
T read_json(Request& request, const JsonLimits& limits = {}) {
  using Json = nlohmann::json;
  const std::string_view text = detail::checked_json_body(request, limits.max_depth);
  Json document;
  try {
    document = Json::parse(text);
  } catch (const Json::parse_error& error) {
    detail::throw_malformed_json(error.byte);
  } catch (const Json::out_of_range&) {
    throw Error{400, "The JSON has a number that is too large."};
  }

  if constexpr (std::is_same_v<T, Json>) {
    return document;
  } else {
    try {
      T value = document.get<T>();
      if constexpr (std::is_constructible_v<Json, const T&>) detail::check_json_integers(document, value);
      return value;
    } catch (const Json::exception& error) {
      detail::throw_unconvertible_json(error.what());
    }
  }
}

/// Sets the body to `value` as JSON, as Response::json does. Bytes of a string that are not UTF-8 become
/// U+FFFD.
template <class T = nlohmann::json>
void write_json(Response& response, const T& value) {
  using Json = nlohmann::json;
  if constexpr (std::is_same_v<T, Json>) {
    response.json(value.dump(-1, ' ', false, Json::error_handler_t::replace));
  } else if constexpr (std::is_constructible_v<Json, const T&>) {
    write_json(response, Json(value));
  } else {
    response.json(detail::json_of(detail::type_of<T>(), &value));
  }
}

}  // namespace weft::http

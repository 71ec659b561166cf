// Routes whose inputs and results are plain structs, and the OpenAPI document that follows from them.
//
//   struct Id { std::int64_t id; };
//   http::Api api{routes, {.title = "Orders", .version = "1"}};
//   api.get("/orders/{id}", [](http::Path<Id> path) -> Order { ... });
//
// A field is a bool, a number, a std::string, an enum class, a time of the system clock, a date, a
// std::vector<std::byte> in base64, an optional, a vector, a set, a map from std::string, or another struct.
// It is required unless it is a std::optional. A struct has no constructor or base, and may have these
// members:
//
//   static constexpr weft::Renamed kRenamed[] = {{"created_at", "createdAt"}};
//   void check() const;  // Runs once it has been read, and may throw std::invalid_argument or http::Error.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <weft/detail/struct_json.h>
#include <weft/http/router.h>

namespace weft::detail {

enum class InputSource : std::uint8_t { kPath, kQuery, kHeaders, kBody, kRequest, kResponse };

template <InputSource kSource, class T>
struct TypedInput {
  T& operator*() noexcept { return value; }
  const T& operator*() const noexcept { return value; }
  T* operator->() noexcept { return &value; }
  const T* operator->() const noexcept { return &value; }

  T value;
};

struct InputShape {
  InputSource source;
  TypeOf type = nullptr;
};

void read_input(http::Request& request, InputShape shape, void* value);
void write_result(http::Response& response, const Type& type, const void* value);

template <class Parameter>
struct InputReader {
  static_assert(
      sizeof(Parameter) == 0,
      "A typed handler takes http::Path<T>, Query<T>, Headers<T>, Body<T>, Request& and Response&.");
};
template <InputSource kSource, class T>
struct InputReader<TypedInput<kSource, T>> {
  static_assert(kSource == InputSource::kBody || PlainStruct<T>,
                "Path, Query and Headers take a struct that has a field for each parameter.");
  static constexpr InputShape kShape{kSource, type_of<T>};
  static TypedInput<kSource, T> read(http::Request& request, http::Response& /*response*/) {
    TypedInput<kSource, T> input{};
    read_input(request, kShape, &input.value);
    return input;
  }
};
template <>
struct InputReader<http::Request> {
  static constexpr InputShape kShape{InputSource::kRequest};
  static http::Request& read(http::Request& request, http::Response& /*response*/) noexcept {
    return request;
  }
};
template <>
struct InputReader<http::Response> {
  static constexpr InputShape kShape{InputSource::kResponse};
  static http::Response& read(http::Request& /*request*/, http::Response& response) noexcept {
    return response;
  }
};

/// A call in the form of a constructor, since only braces evaluate their arguments in order.
struct TypedCall {
  template <class Fn, class... Inputs>
  TypedCall(const Fn& fn, http::Response& response, Inputs&&... inputs) {
    if constexpr (std::is_void_v<decltype(fn(std::forward<Inputs>(inputs)...))>) {
      fn(std::forward<Inputs>(inputs)...);
    } else {
      const auto& result = fn(std::forward<Inputs>(inputs)...);
      write_result(response, type_of<std::remove_cvref_t<decltype(result)>>(), &result);
    }
  }
};

// These give a callable's signature. They are never defined.
template <class Result, class... Parameters>
auto signature_of(Result (*)(Parameters...)) -> Result (*)(Parameters...);
template <class Result, class Class, class... Parameters>
auto signature_of(Result (Class::*)(Parameters...) const) -> Result (*)(Parameters...);
template <class Fn>
auto signature_of(const Fn&) -> decltype(signature_of(&Fn::operator()));

}  // namespace weft::detail

namespace weft::http {

/// A handler's inputs, read through `*` and `->`. A parameter that does not fit gets 400, and names itself.
template <class T>
using Path = detail::TypedInput<detail::InputSource::kPath, T>;
/// A vector takes a repeated parameter.
template <class T>
using Query = detail::TypedInput<detail::InputSource::kQuery, T>;
/// The field `x_api_key` is the header X-Api-Key.
template <class T>
using Headers = detail::TypedInput<detail::InputSource::kHeaders, T>;
/// JSON, with the errors of read_json. Members that have no field are ignored.
template <class T>
using Body = detail::TypedInput<detail::InputSource::kBody, T>;

/// The JSON that a typed route would send, as for a cache.
template <class T>
std::string format_json(const T& value) {
  return detail::json_of(detail::type_of<T>(), &value);
}

/// The reverse. Throws std::invalid_argument, which names the field that does not fit.
template <class T>
T parse_json(std::string_view text) {
  T value{};
  detail::read_own_json(text, detail::type_of<T>(), &value);
  return value;
}

struct ApiOptions {
  std::string title = "API";
  std::string version = "1";
  std::string description{};
  /// Tells the document's readers to send a bearer token. Checking it is your middleware's job.
  bool bearer_token = false;
};

struct OperationOptions {
  /// Of a success. By default it is 200, or 204 for a handler that has no result and takes no Response.
  int status = 0;
  /// What generated clients call it. By default it is made from the method and the path.
  std::string id{};
  std::string summary{};
  RouteOptions route{};
};

/// Adds typed routes to a Router or a group, which it refers to. It need not be kept.
///
/// A handler's result is sent as JSON, and an empty std::optional as 404. Errors are problem details, unless
/// the router has an `on_error`. Registering throws std::invalid_argument if the pattern and the structs
/// disagree.
class Api {
 public:
  /// Also adds GET /openapi.json, under the prefix if `routes` is a group.
  Api(Router& routes, const ApiOptions& options);
  Api(Router&& group, const ApiOptions& options) : Api(group, options) {}
  Api(const Api& other);
  Api& operator=(const Api&) = delete;

  template <class Fn>
  Api& get(std::string_view pattern, Fn handler, const OperationOptions& options = {}) {
    return route("GET", pattern, handler, options);
  }
  template <class Fn>
  Api& post(std::string_view pattern, Fn handler, const OperationOptions& options = {}) {
    return route("POST", pattern, handler, options);
  }
  template <class Fn>
  Api& put(std::string_view pattern, Fn handler, const OperationOptions& options = {}) {
    return route("PUT", pattern, handler, options);
  }
  template <class Fn>
  Api& patch(std::string_view pattern, Fn handler, const OperationOptions& options = {}) {
    return route("PATCH", pattern, handler, options);
  }
  template <class Fn>
  Api& del(std::string_view pattern, Fn handler, const OperationOptions& options = {}) {
    return route("DELETE", pattern, handler, options);
  }

  /// As Router::group. Its routes are in the same document.
  [[nodiscard]] Api group(std::string_view prefix, const RouteOptions& options = {});
  /// As Router::use.
  template <class Fn>
  Api& use(Fn middleware) {
    routes_.use(std::move(middleware));
    return *this;
  }

 private:
  Api(std::string document, const Router& routes);

  template <class Fn>
  Api& route(std::string_view method, std::string_view pattern, Fn& fn, const OperationOptions& options) {
    static_assert(
        requires { detail::signature_of(fn); },
        "Name the types of a typed handler's parameters, and do not make it mutable: requests share it.");
    return declare(method, pattern, fn, options, decltype(detail::signature_of(fn)){});
  }

  template <class Fn, class Result, class... Parameters>
  Api& declare(std::string_view method, std::string_view pattern, Fn& fn, const OperationOptions& options,
               Result (* /*signature*/)(Parameters...)) {
    detail::TypeOf result = nullptr;
    if constexpr (!std::is_void_v<Result>) result = detail::type_of<std::remove_cvref_t<Result>>;
    return add(method, pattern, options, {detail::InputReader<std::remove_cvref_t<Parameters>>::kShape...},
               result, [fn = std::move(fn)]([[maybe_unused]] Request& request, Response& response) {
                 [[maybe_unused]] const detail::TypedCall call{
                     fn, response,
                     detail::InputReader<std::remove_cvref_t<Parameters>>::read(request, response)...};
               });
  }

  Api& add(std::string_view method, std::string_view pattern, const OperationOptions& options,
           std::initializer_list<detail::InputShape> inputs, detail::TypeOf result, Handler handler);

  Router routes_;
  std::string document_;  // The prefix under which it is served.
};

/// The OpenAPI 3.1 document of all the typed routes. Throws std::invalid_argument if there is no Api.
std::string openapi_document(const Router& routes);

}  // namespace weft::http

// Declaring typed routes, and the mistakes that can be found then.
#include <algorithm>
#include <set>
#include <stdexcept>

#include <fmt/core.h>

#include <weft/http/middleware.h>

#include "server/api/operation.h"

namespace weft::detail {
namespace {

const DocumentWriter* document_writer_of(const Route& route) noexcept {
  const auto* aware = route.handler.target<TableAwareHandler>();
  return aware ? aware->answer.target<DocumentWriter>() : nullptr;
}

/// Those whose Api has this prefix, or all. One document does not show another's, which may be behind
/// middleware.
std::vector<const Route*> typed_routes_of(const RouteTable& table, std::optional<std::string_view> prefix) {
  std::vector<const Route*> routes;
  for (const Route& route : table.routes()) {
    if (route.operation && (!prefix || route.operation->document == *prefix)) routes.push_back(&route);
  }
  return routes;
}

/// Describes every type that `type` holds, which finds a bad rename. An input cannot have a view.
void check_types(const Type& type, bool is_input, std::set<const Type*>& seen) {
  if (!seen.insert(&type).second) return;
  if (is_input && type.view && !type.assign)
    throw std::invalid_argument("a view cannot keep an input: use a std::string");
  if (type.element) check_types(type.element(), is_input, seen);
  for (const Type::Field& field : type.fields) check_types(field.type(), is_input, seen);
}

void check_parameters(InputShape input) {
  for (const Type::Field& field : input.type().fields) {
    const Type& type = input.source == InputSource::kPath ? field.type() : without_optional(field.type());
    const bool is_repeated = input.source == InputSource::kQuery && type.kind == Type::Kind::kList;
    if (!(is_repeated ? type.element() : type).is_scalar()) {
      throw std::invalid_argument(fmt::format(
          "the field '{}' must be a single value: only Query takes a vector, and Path takes no optional",
          field.name));
    }
  }
}

// Middleware may be what reads the parameters of a group's prefix, so those need no field.
void check_path(const Pattern& whole, std::size_t prefix_size, std::span<const Type::Field> fields) {
  std::set<std::string_view> names;
  for (std::size_t i = 0; const Pattern::Segment& segment : whole.segments()) {
    const bool is_own = i++ >= prefix_size;
    if (segment.kind == Pattern::Kind::kLiteral) continue;
    names.insert(segment.text);
    if (is_own &&
        std::ranges::count(fields, std::string_view{segment.text}, &Type::Field::external_name) == 0)
      throw std::invalid_argument(fmt::format(
          "{{{0}}} has no field: take an http::Path of a struct with a field '{0}'", segment.text));
  }
  for (const Type::Field& field : fields) {
    if (!names.contains(field.external_name))
      throw std::invalid_argument(fmt::format(
          "the field '{0}' is not in the path: add {{{0}}} to it, or use http::Query", field.external_name));
  }
}

void check_operation(const Operation& operation, std::string_view method, const std::string& prefix,
                     std::string_view pattern) {
  std::set<InputSource> sources;
  std::set<const Type*> seen;
  std::span<const Type::Field> path_fields;
  for (const InputShape& input : operation.inputs) {
    if (!sources.insert(input.source).second)
      throw std::invalid_argument("take each kind of input once: put the fields in one struct");
    if (input.type) check_types(input.type(), true, seen);
    if (input.source < InputSource::kBody) check_parameters(input);
    if (input.source == InputSource::kPath) path_fields = input.type().fields;
  }
  if (operation.result) check_types(operation.result(), false, seen);
  check_path(Pattern{prefix + std::string{pattern}}, std::ranges::count(prefix, '/'), path_fields);
  if (method == "GET" && sources.contains(InputSource::kBody))
    throw std::invalid_argument("a GET has no body: use http::Query");
  const int status = operation.options.status;
  if (status < 200 || status > 399 || (status == 204 && operation.result))
    throw std::invalid_argument("the status must be from 200 to 399, and 204 only with no result");
}

}  // namespace

void DocumentWriter::operator()(http::Request& /*request*/, http::Response& response,
                                const RouteTable& table) const {
  response.json(write_openapi(typed_routes_of(table, prefix), options));
}

}  // namespace weft::detail

namespace weft::http {

Api::Api(std::string document, const Router& routes)
    : routes_(detail::RouteTable::alias(routes)), document_(std::move(document)) {}

Api::Api(const Api& other) : Api(other.document_, other.routes_) {}

Api::Api(Router& routes, const ApiOptions& options) : Api(detail::RouteTable::prefix_of(routes), routes) {
  for (const detail::Route& route : detail::RouteTable::of(routes_).routes()) {
    if (const auto* writer = detail::document_writer_of(route); writer && writer->prefix == document_) return;
  }
  routes_.get("/openapi.json", detail::TableAwareHandler{detail::DocumentWriter{options, document_}});
}

Api Api::group(std::string_view prefix, const RouteOptions& options) {
  return Api{document_, routes_.group(prefix, options)};
}

Api& Api::add(std::string_view method, std::string_view pattern, const OperationOptions& options,
              std::initializer_list<detail::InputShape> inputs, detail::TypeOf result, Handler handler) {
  detail::Operation operation{inputs, result, options, document_};
  const bool has_content =
      result || std::ranges::count(inputs, detail::InputSource::kResponse, &detail::InputShape::source) > 0;
  if (options.status == 0) operation.options.status = has_content ? 200 : 204;
  const std::string prefix = detail::RouteTable::prefix_of(routes_);
  try {
    detail::check_operation(operation, method, prefix, pattern);
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(fmt::format("{} {}{}: {}", method, prefix, pattern, error.what()));
  }
  if (const int status = operation.options.status; status != 200) {
    handler = [status, inner = std::move(handler)](Request& request, Response& response) {
      inner(request, response.status(status));
    };
  }
  routes_.route(method, pattern, std::move(handler), options.route);
  static const auto& by_default =
      *new Router::ErrorHandler{problem_details};  // Servers may use it during exit.
  detail::Route& added = detail::RouteTable::of(routes_).routes().back();
  added.on_error = &by_default;
  added.operation = std::make_shared<detail::Operation>(std::move(operation));
  return *this;
}

std::string openapi_document(const Router& routes) {
  const detail::RouteTable& table = detail::RouteTable::of(routes);
  for (const detail::Route& route : table.routes()) {
    if (const auto* writer = detail::document_writer_of(route))
      return detail::write_openapi(detail::typed_routes_of(table, std::nullopt), writer->options);
  }
  throw std::invalid_argument("there are no typed routes: declare them with http::Api");
}

}  // namespace weft::http

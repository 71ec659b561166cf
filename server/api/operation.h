#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <weft/http/api.h>

#include "server/pipeline/route_table.h"

namespace weft::detail {

/// What a typed route has declared.
struct Operation {
  std::vector<InputShape> inputs;
  TypeOf result;
  /// The status is set.
  http::OperationOptions options;
  /// The prefix of the document that lists it.
  std::string document;
};

/// The handler of /openapi.json, which is found among the routes by its type.
struct DocumentWriter {
  void operator()(http::Request& request, http::Response& response, const RouteTable& table) const;

  http::ApiOptions options;
  std::string prefix;
};

std::string write_openapi(const std::vector<const Route*>& typed_routes, const http::ApiOptions& options);

std::string parameter_name(InputSource source, const Type::Field& field);

inline const Type& without_optional(const Type& type) {
  return type.kind == Type::Kind::kOptional ? type.element() : type;
}

}  // namespace weft::detail

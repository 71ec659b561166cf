// Writes an OpenAPI 3.1 document. Each function returns a piece of JSON.
#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include <fmt/format.h>

#include <weft/http/url.h>

#include "server/api/operation.h"
#include "server/json/structs.h"
#include "server/message/status.h"
#include "server/middleware/problem.h"

namespace weft::detail {
namespace {

std::string as_json(std::string_view text) {
  std::string json;
  append_json_string(text, json);
  return json;
}

/// The inside of an object or an array.
class JsonList {
 public:
  JsonList& add(std::string_view json) {
    text_.append(text_.empty() ? "" : ",").append(json);
    return *this;
  }
  JsonList& add(std::string_view key, std::string_view json) {
    return add(as_json(key).append(":").append(json));
  }
  JsonList& add_text(std::string_view key, std::string_view text) {
    return text.empty() ? *this : add(key, as_json(text));
  }

  std::string object() const { return "{" + text_ + "}"; }
  std::string array() const { return "[" + text_ + "]"; }

 private:
  std::string text_;
};

/// A name of letters, digits and underscores that is not yet in `taken`.
std::string claim_name(std::string_view wish, std::set<std::string>& taken) {
  std::string stem;
  for (const char c : wish) {
    if (std::isalnum(static_cast<unsigned char>(c)) != 0)
      stem += c;
    else if (!stem.ends_with('_'))
      stem += '_';
  }
  if (stem.size() > 1 && stem.ends_with('_')) stem.pop_back();
  std::string name = stem.empty() ? "Unnamed" : stem;
  for (int number = 2; !taken.insert(name).second; ++number) name = stem + std::to_string(number);
  return name;
}

/// Structs and enums are components, which have names and may contain themselves.
class Schemas {
 public:
  std::string of(const Type& type) {
    using enum Type::Kind;
    switch (type.kind) {
      case kBool:
        return R"({"type":"boolean"})";
      case kSigned:
      case kUnsigned: {
        const auto [least, most] = IntegerRange::of(type);
        return fmt::format(R"({{"type":"integer","format":"int{}","minimum":{},"maximum":{}}})",
                           most > INT32_MAX ? 64 : 32, least, most);
      }
      case kFloat:
        return type.size == sizeof(float)
                   ? R"({"type":"number","format":"float","minimum":-3.4028235e38,"maximum":3.4028235e38})"
                   : R"({"type":"number","format":"double"})";
      case kText:
        return R"({"type":"string"})";
      case kBytes:
        return R"({"type":"string","contentEncoding":"base64"})";
      case kTime:
        return R"({"type":"string","format":"date-time"})";
      case kDate:
        return R"({"type":"string","format":"date"})";
      case kOptional:
        return R"({"anyOf":[)" + of(type.element()) + R"(,{"type":"null"}]})";
      case kList:
        return R"({"type":"array","items":)" + of(type.element()) + "}";
      case kMap:
        return R"({"type":"object","additionalProperties":)" + of(type.element()) + "}";
      default:
        return R"({"$ref":"#/components/schemas/)" + component(type) + "\"}";
    }
  }

  std::string components() const { return components_.object(); }

 private:
  std::string component(const Type& type) {
    const auto [known, is_new] = names_.try_emplace(&type);
    if (is_new) {
      known->second = claim_name(type.name, taken_);
      components_.add(known->second, type.kind == Type::Kind::kEnum ? of_enum(type) : of_struct(type));
    }
    return known->second;
  }

  static std::string of_enum(const Type& type) {
    JsonList names;
    for (const Type::Enumerator& each : type.enumerators) names.add(as_json(each.name));
    return R"({"type":"string","enum":)" + names.array() + "}";
  }

  std::string of_struct(const Type& type) {
    JsonList properties;
    JsonList required;
    for (const Type::Field& field : type.fields) {
      properties.add(field.external_name, of(field.type()));
      if (field.type().kind != Type::Kind::kOptional) required.add(as_json(field.external_name));
    }
    return R"({"type":"object","properties":)" + properties.object() + R"(,"required":)" + required.array() +
           "}";
  }

  std::map<const Type*, std::string> names_;
  std::set<std::string> taken_;
  JsonList components_;
};

std::string content(std::string_view media_type, const std::string& schema) {
  return JsonList{}.add(media_type, R"({"schema":)" + schema + "}").object();
}

std::string path_template(const Pattern& pattern) {
  std::string path;
  for (const auto& [kind, text] : pattern.segments())
    path += "/" + (kind == Pattern::Kind::kLiteral ? http::url_encode(text) : "{" + text + "}");
  return path.empty() ? "/" : path;
}

std::string parameters_of(const Route& route, Schemas& schemas) {
  JsonList parameters;
  const auto add = [&](std::string_view name, std::string_view in, const Type& type) {
    parameters.add(JsonList{}
                       .add_text("name", name)
                       .add_text("in", in)
                       .add("required", type.kind == Type::Kind::kOptional ? "false" : "true")
                       .add("schema", schemas.of(without_optional(type)))
                       .object());
  };
  std::set<std::string_view> in_path;
  for (const auto& [source, type] : route.operation->inputs) {
    if (source >= InputSource::kBody) continue;
    for (const Type::Field& field : type().fields) {
      add(parameter_name(source, field),
          std::array{"path", "query", "header"}.at(static_cast<std::size_t>(source)), field.type());
      if (source == InputSource::kPath) in_path.insert(field.external_name);
    }
  }
  for (const auto& [kind, text] : route.pattern.segments()) {
    if (kind != Pattern::Kind::kLiteral && !in_path.contains(text)) add(text, "path", type_of<std::string>());
  }
  return parameters.array();
}

std::string operation_of(const Route& route, const std::string& id, Schemas& schemas) {
  const auto& [inputs, result, options, document] = *route.operation;
  JsonList operation;
  operation.add_text("operationId", id)
      .add_text("summary", options.summary)
      .add("parameters", parameters_of(route, schemas));
  for (const auto& [source, type] : inputs) {
    if (source == InputSource::kBody)
      operation.add("requestBody",
                    R"({"required":true,"content":)" + content("application/json", schemas.of(type())) + "}");
  }
  JsonList success;
  success.add("description", as_json(reason_phrase(options.status)));
  if (result) success.add("content", content("application/json", schemas.of(without_optional(result()))));
  JsonList failure;
  failure.add_text("description", "An error")
      .add("content", content("application/problem+json", schemas.of(type_of<Problem>())));
  return operation
      .add("responses", JsonList{}
                            .add(std::to_string(options.status), success.object())
                            .add("default", failure.object())
                            .object())
      .object();
}

}  // namespace

std::string write_openapi(const std::vector<const Route*>& typed_routes, const http::ApiOptions& options) {
  Schemas schemas;
  std::set<std::string> ids;
  std::map<std::string, JsonList> items;
  for (const Route* each : typed_routes) {
    const Route& route = *each;
    std::string method = route.method;
    std::ranges::transform(method, method.begin(), [](char c) { return static_cast<char>(c | 0x20); });
    const std::string path = path_template(route.pattern);
    const std::string& given = route.operation->options.id;
    items[path].add(method,
                    operation_of(route, claim_name(given.empty() ? method + path : given, ids), schemas));
  }
  JsonList paths;
  for (const auto& [path, item] : items) paths.add(path, item.object());
  JsonList document;
  document.add_text("openapi", "3.1.0");
  document.add("info", JsonList{}
                           .add("title", as_json(options.title))
                           .add("version", as_json(options.version))
                           .add_text("description", options.description)
                           .object());
  JsonList components;
  components.add("schemas", schemas.components());
  if (options.bearer_token) {
    document.add("security", R"([{"bearer":[]}])");
    components.add("securitySchemes", R"({"bearer":{"type":"http","scheme":"bearer"}})");
  }
  return document.add("paths", paths.object()).add("components", components.object()).object();
}

}  // namespace weft::detail

// From a request to a typed handler's arguments, and from its result to the response.
#include <algorithm>
#include <array>
#include <stdexcept>

#include "server/api/operation.h"
#include "server/json/external_text.h"
#include "server/message/syntax.h"
#include "server/message/utf8.h"

namespace weft::detail {
namespace {

class ParameterReader {
 public:
  ParameterReader(const http::Request& request, InputSource source, const Type::Field& field)
      : source_(source), name_(parameter_name(source, field)) {
    if (source == InputSource::kPath) texts_.push_back(request.param(name_));
    if (source == InputSource::kQuery) texts_ = request.query_all(name_);
    if (source != InputSource::kHeaders) return;
    for (const http::Header& header : request.headers()) {
      if (same_name(header.name, name_)) texts_.push_back(header.value);
    }
  }

  void read(const Type& type, void* value) const {
    if (type.kind == Type::Kind::kOptional) {
      if (!texts_.empty())
        type.add(value, {}, [&](std::string_view, void* content) { read(type.element(), content); });
    } else if (texts_.empty()) {
      refuse("is missing");
    } else if (type.kind == Type::Kind::kList) {
      type.clear(value);
      for (const std::string_view text : texts_)
        type.add(value, {}, [&](std::string_view, void* element) { parse(text, type.element(), element); });
    } else if (texts_.size() > 1) {
      refuse("is given twice");
    } else {
      parse(texts_.front(), type, value);
    }
  }

 private:
  void parse(std::string_view text, const Type& type, void* value) const {
    if (!is_utf8(text)) refuse("must be in UTF-8");
    if (!parse_external(type, text, value)) refuse("must be " + describe_external(type));
  }

  [[noreturn]] void refuse(const std::string& complaint) const {
    constexpr std::array kSubjects{"The path parameter '", "The query parameter '", "The header '"};
    throw http::Error{400, kSubjects.at(static_cast<std::size_t>(source_)) + name_ + "' " + complaint + "."};
  }

  InputSource source_;
  std::string name_;
  std::vector<std::string_view> texts_;
};

}  // namespace

std::string parameter_name(InputSource source, const Type::Field& field) {
  std::string name{field.external_name};
  if (source == InputSource::kHeaders && name == field.name) std::ranges::replace(name, '_', '-');
  return name;
}

void read_input(http::Request& request, InputShape shape, void* value) {
  const Type& type = shape.type();
  if (shape.source == InputSource::kBody) return read_json_body(request, type, value, kMaxJsonDepth);
  for (const Type::Field& field : type.fields)
    ParameterReader{request, shape.source, field}.read(field.type(), field_of(value, field));
  try {
    if (type.check) type.check(value);
  } catch (const std::invalid_argument& error) {
    throw http::Error{400, std::string{"The parameters are not valid: "} + error.what() + "."};
  }
}

void write_result(http::Response& response, const Type& type, const void* value) {
  if (type.kind == Type::Kind::kOptional && !content_of(type, value))
    throw http::Error{404, "There is nothing at this path."};
  response.json(json_of(type, value));
}

}  // namespace weft::detail

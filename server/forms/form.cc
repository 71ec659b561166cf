// Request::form, for both encodings of an HTML form.
#include <weft/http/message.h>

#include "server/forms/content.h"
#include "server/forms/multipart_reader.h"
#include "server/message/urlencoded.h"

namespace weft::detail {
namespace {

constexpr std::size_t kMaxFormValues = 10'000;

using FormValues = std::vector<std::string_view>;

FormValues multipart_values(Exchange& exchange, std::string_view name, std::size_t most) {
  // Reading all of it first makes the reader leave the body for later calls. Each part takes many bytes, so
  // the nth byte can stand for the nth part.
  const char* origin = whole_content(exchange).data();
  FormValues values;
  MultipartReader reader{exchange, {}};
  for (; values.size() < most && reader.next_part(); ++origin) {
    const Disposition& part = reader.parser().disposition();
    if (part.is_file || part.name != name) continue;
    if (const auto earlier = exchange.kept(origin)) {
      values.push_back(*earlier);
      continue;
    }
    values.push_back(exchange.keep(origin, reader.content()));
  }
  return values;
}

FormValues form_values(Exchange& exchange, std::string_view name, std::size_t most) {
  if (is_multipart_form(exchange.request)) return multipart_values(exchange, name, most);
  if (exchange.head.content_length == 0) return {};
  const auto type = exchange.request.header("content-type");
  if (type && !same_name(without_parameters(*type), "application/x-www-form-urlencoded"))
    throw http::Error{415,
                      "The Content-Type must be application/x-www-form-urlencoded or multipart/form-data."};

  FormValues values;
  std::string_view rest = whole_content(exchange);
  while (values.size() < most) {
    const std::optional<std::string_view> value = next_parameter(rest, name);
    if (!value) break;
    values.push_back(exchange.decoded(*value, Plus::kSpace));
  }
  return values;
}

}  // namespace
}  // namespace weft::detail

namespace weft::http {

std::optional<std::string_view> Request::form(std::string_view name) {
  const detail::FormValues values = detail::form_values(exchange_, name, 1);
  return values.empty() ? std::nullopt : std::optional{values.front()};
}

std::vector<std::string_view> Request::form_all(std::string_view name) {
  detail::FormValues values = detail::form_values(exchange_, name, detail::kMaxFormValues + 1);
  if (values.size() > detail::kMaxFormValues) throw Error{413, "A form's field has more than 10,000 values."};
  return values;
}

}  // namespace weft::http

#include "server/compression/coded_tags.h"

#include <string>

#include "server/compression/encoder.h"
#include "server/message/syntax.h"

namespace weft::detail {
namespace {

std::string tag_ending(std::string_view coding) { return "+" + std::string{coding} + '"'; }

bool remove_coding(Exchange& exchange, http::Header& condition, std::string_view coding) {
  const std::string ending = tag_ending(coding);
  std::string_view rest = condition.value;
  std::string tags;
  for (std::size_t at = 0; (at = rest.find(ending)) != std::string_view::npos;
       rest.remove_prefix(at + ending.size()))
    tags.append(rest.substr(0, at)).append("\"");
  if (tags.empty()) return false;
  // The fiber that answers a timeout reads the head while it holds this lock.
  const IoGate::Guard guard = exchange.gate.exclude_writers();
  condition.value = exchange.keep(condition.value.data(), tags.append(rest));
  return true;
}

}  // namespace

void add_coding_to_tag(ResponseState& response, std::string_view coding) {
  const std::string_view tag = response.header("etag").value_or("");
  if (tag.size() >= 2 && tag.starts_with('"') && tag.ends_with('"'))
    response.set_header("ETag", std::string{tag.substr(0, tag.size() - 1)} + tag_ending(coding));
}

bool remove_codings_from_conditions(Exchange& exchange, std::string_view coding) {
  bool has_coded_copy = false;
  for (http::Header& each : exchange.head.headers) {
    if (same_name(each.name, "if-none-match")) {
      if (!coding.empty() && remove_coding(exchange, each, coding)) has_coded_copy = true;
    } else if (same_name(each.name, "if-match") && !exchange.request.header("range")) {
      // A range is never compressed, so it cannot continue a compressed copy. For that reason a tag with a
      // suffix must fail here when there is a Range, and always in If-Range.
      for (const std::string_view any : kEncoderCodings) remove_coding(exchange, each, any);
    }
  }
  return has_coded_copy;
}

}  // namespace weft::detail

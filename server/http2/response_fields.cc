#include "server/http2/response_fields.h"

#include <algorithm>
#include <charconv>
#include <ctime>

#include "server/message/status.h"
#include "server/message/syntax.h"

namespace weft::detail::http2 {
namespace {

// A client must reject a response with one of these (RFC 9113, section 8.2.2). A ResponseState never has
// Connection or Transfer-Encoding.
bool is_connection_specific(std::string_view name) noexcept {
  return same_name(name, "keep-alive") || same_name(name, "proxy-connection") || same_name(name, "upgrade") ||
         same_name(name, "te");
}

std::uint8_t* as_bytes(std::string_view text) noexcept {
  return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
}

}  // namespace

std::span<const nghttp2_nv> ResponseFields::of(const ResponseState& reply, bool is_whole,
                                               bool is_head_request) {
  begin(reply.hides_status ? 200 : reply.status);
  if (!reply.has_date) add("date", date_.at(std::time(nullptr)));
  if (!reply.has_type && !reply.default_type.empty()) add("content-type", reply.default_type);
  add_all(reply.headers);
  if (const auto length = reply.length(is_whole, is_head_request);
      length && status_allows_body(reply.status) && !reply.hides_status)
    add_length(*length);
  return fields_;
}

std::span<const nghttp2_nv> ResponseFields::of_continue() {
  begin(100);
  return fields_;
}

std::span<const nghttp2_nv> ResponseFields::of(const InterimResponse& interim) {
  begin(interim.status);
  add_all(interim.headers);
  return fields_;
}

std::span<const nghttp2_nv> ResponseFields::of_trailers(const HeaderList& trailers) {
  fields_.clear();
  add_all(trailers);
  return fields_;
}

void ResponseFields::add_all(const HeaderList& fields) {
  fields.for_each([this](const http::Header& each) {
    if (!is_connection_specific(each.name)) add(each.name, each.value, NGHTTP2_NV_FLAG_NONE);
  });
}

void ResponseFields::begin(int status) {
  fields_.clear();
  add(":status", {status_.data(), std::to_chars(status_.begin(), status_.end(), status).ptr});
}

void ResponseFields::add(std::string_view name, std::string_view value, std::uint8_t flags) {
  fields_.push_back({as_bytes(name), as_bytes(value), name.size(), value.size(), flags});
}

void ResponseFields::add_length(std::uint64_t length) {
  add("content-length", {length_.data(), std::to_chars(length_.begin(), length_.end(), length).ptr});
}

}  // namespace weft::detail::http2

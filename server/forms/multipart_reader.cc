#include "server/forms/multipart_reader.h"

#include <algorithm>

#include "server/forms/content.h"
#include "server/message/syntax.h"

namespace weft::detail {
namespace {

std::size_t upload_buffer_size(const Exchange& exchange) noexcept {
  constexpr std::uint64_t kLargest = std::uint64_t{32} * 1024;
  return std::clamp(exchange.head.content_length.value_or(kLargest), kLargest / 8, kLargest);
}

/// Checks that the upload may go on, and returns the size of its buffer.
std::size_t admit_upload(Exchange& exchange) {
  if (!is_multipart_form(exchange.request))
    throw http::Error{415, "The Content-Type must be multipart/form-data."};
  return upload_buffer_size(exchange);
}

}  // namespace

bool is_multipart_form(const http::Request& request) noexcept {
  return same_name(without_parameters(request.header("content-type").value_or("")), "multipart/form-data");
}

MultipartReader::MultipartReader(Exchange& exchange, const MultipartParser::Limits& limits)
    : buffer_(new char[admit_upload(exchange)]),
      parser_(exchange.request.header("content-type").value_or(""), limits,
              {buffer_.get(), upload_buffer_size(exchange)}, content_source(exchange)) {}

bool MultipartReader::next_part() {
  std::string{}.swap(content_);
  return parser_.next_part();
}

const std::string& MultipartReader::content() {
  for (std::string_view more; !(more = parser_.take(SIZE_MAX)).empty();) content_ += more;
  return content_;
}

}  // namespace weft::detail

#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "server/forms/multipart_parser.h"
#include "server/message/exchange.h"

namespace weft::detail {

bool is_multipart_form(const http::Request& request) noexcept;

/// A MultipartParser on a request's content. If Exchange::whole_body() has read the body already, it parses
/// those bytes.
class MultipartReader {
 public:
  /// Throws http::Error with 415 unless the body is multipart/form-data.
  MultipartReader(Exchange& exchange, const MultipartParser::Limits& limits);

  bool next_part();
  /// As Part::body.
  const std::string& content();
  MultipartParser& parser() noexcept { return parser_; }

 private:
  const std::unique_ptr<char[]> buffer_;  // NOLINT(*-avoid-c-arrays): a vector would touch every page.
  MultipartParser parser_;
  std::string content_;
};

}  // namespace weft::detail

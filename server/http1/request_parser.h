#pragma once

#include <cstddef>
#include <string_view>

#include "server/message/request_head.h"
#include "server/message/status.h"

namespace weft::detail {

/// Parses the head of a request (RFC 9112), a line at a time.
///
/// Parsers that disagree on where a line or a body ends can be made to see different requests. So this one is
/// strict: each line ends in CRLF, none is folded, and a body has one framing.
class RequestParser {
 public:
  enum class State { kIncomplete, kComplete, kRefused };

  explicit RequestParser(RequestHead& head) noexcept : head_(head) {}
  RequestParser(const RequestParser&) = delete;
  RequestParser& operator=(const RequestParser&) = delete;

  /// For a new request, or for the same one if its bytes have moved.
  void restart() noexcept;

  /// `input` starts with the head, and has all that was given before. How it was split changes nothing.
  State parse(std::string_view input);

  /// Valid once the head is complete.
  std::size_t head_size() const noexcept { return parsed_; }
  /// Valid once the head is refused.
  Refusal refusal() const noexcept { return refusal_; }
  /// The refusal for an incomplete head that has reached the size limit.
  static Refusal too_large(std::string_view input) noexcept;

 private:
  State refuse(Refusal refusal) noexcept;
  State refuse_request_line(std::string_view start) noexcept;
  bool take_request_line(std::string_view line) noexcept;
  bool take_field(std::string_view line);
  Refusal check_request_line();
  Refusal check_fields();

  RequestHead& head_;
  std::size_t parsed_ = 0;   // Whole lines.
  std::size_t scanned_ = 0;  // Bytes that are known to end no line.
  std::string_view target_;
  Refusal refusal_;
};

}  // namespace weft::detail

#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <weft/http/multipart.h>

#include "server/forms/parameters.h"

namespace weft::detail {

/// Reads multipart/form-data (RFC 7578, and RFC 2046, section 5.1.1) through a buffer of a fixed size. Like
/// Go's reader, it also takes a body whose first boundary line ends in LF alone, and a last boundary line
/// without its two dashes.
///
/// Its calls throw http::Error with 400 for a malformed body and 413 for one over a limit, and pass on what
/// the source throws. After any exception the position is unknown, so every later call throws the same again.
class MultipartParser {
 public:
  using Limits = http::Request::MultipartLimits;
  /// As Request::read.
  using Source = std::function<std::size_t(std::span<char>)>;

  /// The longest delimiter, and the two bytes after it that show whether it is one.
  static constexpr std::size_t kMinBuffer = 76;

  /// `content_type` has the boundary. The buffer must outlive the parser.
  MultipartParser(std::string_view content_type, const Limits& limits, std::span<char> buffer, Source source);

  /// Skips what is left of this part, and reads the next part's headers. False after the last part.
  bool next_part();
  /// Consumes up to `most` bytes of the part's content. Empty at its end. The view lasts until the next call.
  std::string_view take(std::size_t most);

  const Disposition& disposition() const noexcept { return disposition_; }
  std::optional<std::string_view> header(std::string_view name) const noexcept;

 private:
  template <class Step>
  auto guarded(Step step);

  bool advance();
  bool read_boundary_line();
  void read_headers();
  std::string_view read_line();
  std::string_view take_content(std::size_t most);
  std::string_view take_decoded(std::size_t most);
  void find_content();
  bool try_fill();
  void fill();

  const Limits limits_;
  const std::span<char> buffer_;
  const Source source_;
  std::string_view line_end_ = "\n";  // CR and LF, once the first boundary line has ended in them.
  std::string delimiter_;             // line_end_, two dashes and the boundary.
  std::exception_ptr failure_;

  std::string_view unread_;  // In buffer_.
  std::size_t content_ = 0;  // This much of unread_ is known to come before any delimiter.
  // Whether unread_ begins with a line end that is no content, but may be the start of a delimiter.
  bool has_leading_line_end_ = true;
  bool has_ended_ = false;

  std::size_t parts_ = 0;
  std::uint64_t part_size_ = 0;
  std::string head_;  // The rest of the boundary's line and the header lines, each with its line end.
  Disposition disposition_;

  bool is_quoted_printable_ = false;
  std::string decoded_line_;
  std::string_view undelivered_;  // In decoded_line_.
};

}  // namespace weft::detail

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include <llhttp.h>

#include <weft/http/message.h>
#include <weft/time.h>

namespace weft::detail {

struct ResponseHead {
  int status = 0;
  std::vector<http::Header> headers;
  /// With neither of these, the body ends when the connection does.
  std::optional<std::uint64_t> length;
  bool is_chunked = false;
  bool keep_alive = false;
  /// After how long the upstream says that it closes an idle connection.
  std::optional<Duration> idle_timeout;
  /// How many bytes it took.
  std::size_t size = 0;
};

/// Parses the head of one response with llhttp, and refuses any whose end two parsers could disagree on.
class ResponseParser {
 public:
  ResponseParser() noexcept;
  ResponseParser(const ResponseParser&) = delete;
  ResponseParser& operator=(const ResponseParser&) = delete;

  /// `input` starts with the head, and has all that was given before, at the same address. Returns the head
  /// once it is whole, as views of `input`. Tabs after a Content-Length become spaces. Throws CallFailure.
  std::optional<ResponseHead> parse(std::span<char> input);

 private:
  static int on_name(llhttp_t* parser, const char* data, std::size_t size) noexcept;
  static int on_value(llhttp_t* parser, const char* data, std::size_t size) noexcept;
  static const llhttp_settings_t& settings() noexcept;

  llhttp_errno_t execute(std::span<char> input) noexcept;
  void check_fields();

  llhttp_t parser_;
  ResponseHead head_;
};

}  // namespace weft::detail

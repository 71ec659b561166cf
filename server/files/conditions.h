// Conditional GET and HEAD, after RFC 9110, section 13.
#pragma once

#include <ctime>
#include <optional>
#include <span>
#include <string_view>

#include <weft/http/message.h>

namespace weft::detail {

/// What tells one version of a file from another.
struct Validators {
  /// A strong one, in its quotes.
  std::string_view entity_tag;
  std::time_t modified = 0;
};

struct Verdict {
  /// 200, 304 or 412.
  int status = 200;
  /// The Range header, unless If-Range rules it out.
  std::string_view range;
};

/// A file without validators matches no tag but "*", and no date says anything about it.
Verdict judge_conditions(std::span<const http::Header> headers, const std::optional<Validators>& file,
                         std::time_t now) noexcept;

}  // namespace weft::detail

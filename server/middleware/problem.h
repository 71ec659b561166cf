#pragma once

#include <string>
#include <string_view>

namespace weft::detail {

/// The body of an error, as in RFC 9457.
struct Problem {
  std::string_view detail;
  std::string request_id;
  int status;
  std::string_view title;
  std::string_view type = "about:blank";
};

}  // namespace weft::detail

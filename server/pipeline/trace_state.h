// The `tracestate` header of W3C Trace Context, Level 2.
#pragma once

#include <string>
#include <string_view>

namespace weft::detail {

/// Nothing if any member of `list` is malformed, or if there are too many. A long list loses whole members.
std::string trace_state_to_pass_on(std::string_view list);

}  // namespace weft::detail

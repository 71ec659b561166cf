#pragma once

#include <algorithm>
#include <span>

#include <llhttp.h>

#include "server/message/syntax.h"

namespace weft::detail {

/// llhttp takes spaces after a Content-Length but no tabs, although both are optional white space (RFC 9112,
/// section 5). If `error` is that refusal, this overwrites the tabs at that place in `input` with spaces and
/// returns true. The caller then parses `input` afresh.
inline bool replace_tabs_after_length(const llhttp_t& parser, llhttp_errno_t error,
                                      std::span<char> input) noexcept {
  if (error != HPE_INVALID_CONTENT_LENGTH) return false;
  const std::span<char> rest = input.subspan(llhttp_get_error_pos(&parser) - input.data());
  if (rest.empty() || rest.front() != '\t') return false;
  std::fill(rest.begin(), std::ranges::find_if_not(rest, is_blank), ' ');
  return true;
}

}  // namespace weft::detail

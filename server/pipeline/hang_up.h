// What becomes of a request whose client has left.
#pragma once

#include <string_view>

#include "server/message/exchange.h"

namespace weft::detail {

/// Whether the method promises to change nothing (RFC 9110, section 9.2.1).
constexpr bool is_read_only(std::string_view method) noexcept {
  return method == "GET" || method == "HEAD" || method == "OPTIONS" || method == "QUERY";
}

inline OnHangUp choose_on_hang_up(const Exchange& exchange) noexcept {
  if (const std::optional<bool>& cancels = exchange.route->options.cancel_on_hang_up)
    return *cancels ? OnHangUp::kCancel : OnHangUp::kIgnore;
  return is_read_only(exchange.head.method) ? OnHangUp::kCancel : OnHangUp::kLetFinish;
}

/// For a handler whose output can no longer be sent. It returns if the output is to be dropped so that the
/// handler can finish, and otherwise throws Cancelled.
void drop_output_or_throw(Exchange& exchange);

}  // namespace weft::detail

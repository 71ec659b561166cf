#pragma once

#include "server/client/call.h"
#include "server/message/exchange.h"

namespace weft::detail {

/// Passes the upstream's 101 on, and then copies bytes both ways. It returns when both sides have ended
/// their output, when both stay silent for the upstream's timeout, or when the server drains.
void run_tunnel(Exchange& exchange, Call& call);

}  // namespace weft::detail

// The proxy passes a path on as it was sent, and an upstream may read it differently than the router did:
// "//admin", "/admin%2Fx" and "/admin;a/x" are all under "/admin" to some servers. That must not take a
// request past the route that its path would otherwise have had.
#pragma once

#include <string_view>

#include "server/message/exchange.h"
#include "server/pipeline/route_table.h"

namespace weft::detail {

/// Throws the http::Error for a 400 if some reading of `rest`, the target after the proxy's prefix, has a dot
/// segment or belongs to another route.
void refuse_ambiguous_path(const Exchange& exchange, std::string_view rest, const RouteTable& routes);

}  // namespace weft::detail

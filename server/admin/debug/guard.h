#pragma once

#include <vector>

#include <weft/detail/network.h>
#include <weft/http/router.h>

namespace weft::detail {

/// Answers 403 under /debug/ to all but the `allowed` peers, to what they forward for others, and to
/// whatever another site's page makes their browsers send. Other paths pass.
http::Middleware debug_guard(std::vector<Network> allowed);

}  // namespace weft::detail

#pragma once

#include <string_view>

#include <weft/http/router.h>

namespace weft::handlers {

/// The PREFIX of "PREFIX=URL", without a slash at its end.
std::string_view proxy_prefix(std::string_view mapping) noexcept;

/// Forwards every request under a prefix, given "PREFIX=URL". Throws std::invalid_argument if that is
/// malformed, or if the prefix is taken.
void add_proxy_routes(http::Router& routes, std::string_view mapping);

}  // namespace weft::handlers

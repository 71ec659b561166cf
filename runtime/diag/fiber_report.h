#pragma once

#include <vector>

#include "runtime/context/fiber_info.h"

namespace weft::detail {

/// The fibers at and below a scope, by id.
std::vector<FiberInfo> list_fibers(Scope& root);

/// The fibers whose request ended more than a second ago. Its cost does not grow with idle connections.
std::vector<FiberInfo> list_orphans(Scope& root);

}  // namespace weft::detail

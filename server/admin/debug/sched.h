#pragma once

#include <string>
#include <string_view>

#include "server/admin/debug/buttons.h"
#include "server/admin/debug/history.h"

namespace weft::detail {

/// The answer to GET /debug/sched: the present, each second of the last minute, and that minute's top routes
/// and tenants. `objections` are the reasons why the server is not ready.
std::string sched_json(std::string_view program, Runtime& runtime, const http::Server& server,
                       const History& history, const Buttons& buttons, std::string_view objections);

}  // namespace weft::detail

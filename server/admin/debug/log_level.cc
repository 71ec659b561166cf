#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "runtime/ext/base.h"
#include "server/admin/debug/routes.h"
#include "server/message/syntax.h"

namespace weft::detail {
namespace {

struct NamedLevel {
  std::string_view name;
  log::Level level;
};

// As --log-level takes them, the lowest first.
constexpr auto kNamedLevels = std::to_array<NamedLevel>({{"debug", log::Level::kDebug},
                                                         {"info", log::Level::kInfo},
                                                         {"warn", log::Level::kWarn},
                                                         {"warning", log::Level::kWarn},
                                                         {"error", log::Level::kError}});

NamedLevel level_in_force() noexcept {
  return *std::ranges::find_if(kNamedLevels, log::enabled, &NamedLevel::level);
}

log::Level level_named(std::string_view body) {
  const std::string_view name = trim(body.substr(0, body.find_last_not_of("\r\n") + 1));
  for (const NamedLevel& each : kNamedLevels) {
    if (same_name(each.name, name)) return each.level;
  }
  throw http::Error{400, "The level must be debug, info, warn or error."};
}

}  // namespace

void serve_log_level(http::Request& /*request*/, http::Response& response) {
  response.text(std::string{level_in_force().name} + "\n");
}

void change_log_level(http::Request& request, http::Response& response) {
  const log::Level wanted = level_named(request.body());
  const NamedLevel earlier = level_in_force();
  if (wanted != earlier.level) {
    log::set_level(wanted);
    const NamedLevel present = level_in_force();
    // The line is no lower than the new level, which would hide it.
    log::write(std::max(wanted, log::Level::kInfo), "the log level has changed",
               {{"from", earlier.name}, {"to", present.name}, {"peer", request.peer_address()}});
  }
  serve_log_level(request, response);
}

}  // namespace weft::detail

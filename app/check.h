// What makes settings unusable, although each of them is well formed. Both throw std::invalid_argument.
#pragma once

#include <weft/app.h>

#include "config/settings.h"

namespace weft::app {

/// What nothing below would notice in time: listeners that clash, and the program's own objections.
void check_settings(const Program& program, const config::Settings& settings);

/// What an http::Server would refuse, for a command that makes none.
void check_tls_files(const config::Settings& settings);

/// Before serving. Throws std::invalid_argument for an fd:N that the process has not inherited, whose number
/// could otherwise come to mean one of its own sockets.
void check_inherited_descriptors(const config::Settings& settings);

/// Whether any of the addresses is fd:N.
bool inherits_a_listener(const config::Settings& settings);

}  // namespace weft::app

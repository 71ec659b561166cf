#pragma once

#include <string>

namespace weft::app {

/// Asks /readyz of the server whose admin listener was given this address. Throws std::runtime_error with the
/// reason unless it answers 200 within a few seconds.
void require_ready(const std::string& admin_listen);

/// Whether what holds that address is the admin listener of a server that is shutting down. For a fiber.
bool is_shutting_down(const std::string& admin_listen);

}  // namespace weft::app

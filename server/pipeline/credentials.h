// A tenant's name is shown in metrics, logs, spans and profiles, so a credential must never become one.
#pragma once

#include <string>
#include <string_view>

#include <weft/http/message.h>

namespace weft::detail {

/// Judges by the words in the name, and by the forms that tokens have under any name.
bool is_credential(const http::Header& header) noexcept;

/// "sha256:" and the first 12 digits of that hash. It has no salt, so that replicas agree on it and an
/// operator can work out a customer's.
std::string credential_digest(std::string_view credential);

}  // namespace weft::detail

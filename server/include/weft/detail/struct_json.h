// JSON for described types, which <weft/http/api.h> and <weft/http/json.h> share.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include <weft/detail/reflect.h>
#include <weft/http/message.h>

namespace weft::detail {

inline constexpr std::size_t kMaxJsonDepth = 64;

void read_json_body(http::Request& request, const Type& type, void* value, std::size_t max_depth);
/// Throws std::invalid_argument, since no client is to blame.
void read_own_json(std::string_view text, const Type& type, void* value);
std::string json_of(const Type& type, const void* value);

}  // namespace weft::detail

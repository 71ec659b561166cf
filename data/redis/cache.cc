#include <stdexcept>

#include <weft/detail/struct_json.h>
#include <weft/redis.h>

#include "runtime/ext/reflect.h"

namespace weft::redis {

void Client::read_through(std::string_view key, Duration lifetime, const detail::Type& type, void* value,
                          const std::function<void()>& load, std::source_location where) const {
  if (lifetime <= Duration::zero()) throw std::invalid_argument("a cached value's lifetime must be positive");
  bool is_usable = true;
  try {
    if (const auto text = command<std::optional<std::string>>({"GET", where}, key))
      return detail::read_own_json(*text, type, value);
  } catch (const Error&) {
    is_usable = false;
  } catch (const std::invalid_argument&) {
    // Another release wrote it, so it is replaced.
  }
  load();
  // What is missing now may be made at any moment.
  if (!is_usable || (type.kind == detail::Type::Kind::kOptional && !detail::content_of(type, value))) return;
  try {
    command({"SET", where}, key, detail::json_of(type, value), "PX",
            std::chrono::ceil<std::chrono::milliseconds>(lifetime).count());
  } catch (const Error&) {
    // The metrics count it.
  }
}

}  // namespace weft::redis

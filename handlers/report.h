#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <variant>

#include <weft/http/message.h>
#include <weft/time.h>

namespace weft::handlers {

struct Figure {
  std::string_view name;
  std::variant<bool, std::int64_t, std::uint64_t> value;
};

/// Answers with a flat JSON object. It keeps the JSON library, which is slow to compile, out of each demo.
void report(http::Response& response, std::initializer_list<Figure> figures);

inline std::int64_t milliseconds_since(TimePoint start) {
  return std::chrono::duration_cast<std::chrono::milliseconds>(now() - start).count();
}

}  // namespace weft::handlers

// Cross-origin resource sharing, after the WHATWG Fetch standard, "CORS protocol".
#pragma once

#include <optional>
#include <string_view>

#include <weft/http/middleware.h>

#include "server/message/request_head.h"
#include "server/message/response_state.h"

namespace weft::detail {

/// A FrozenRouter applies it as a ResponseHook. It never changes, so any thread may use it.
class CorsPolicy {
 public:
  /// Throws std::invalid_argument.
  explicit CorsPolicy(http::CorsOptions options);

  /// The method that a preflight asks about. Nothing if the request is no preflight.
  static std::optional<std::string_view> announced_method(const RequestHead& head) noexcept;

  /// Whether the request's origin is among the allowed ones.
  bool allows(const RequestHead& head) const noexcept;
  /// Adds the headers to a response. Calling it again changes nothing.
  void apply(const RequestHead& head, ResponseState& response) const;

 private:
  void allow_origin(const RequestHead& head, ResponseState& response) const;
  void allow_announced_request(const RequestHead& head, ResponseState& response) const;

  http::CorsOptions options_;
  bool allows_all_ = false;
};

}  // namespace weft::detail

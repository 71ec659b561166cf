#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <weft/http/client.h>

#include "runtime/ext/tracing.h"

namespace weft::detail {

/// Where and how spans are exported.
struct OtlpSettings {
  /// Reads OpenTelemetry's standard variables. `endpoint` overrides theirs unless it is empty. Returns
  /// nothing if no spans are to be exported. A bad variable is logged and ignored, as the specification asks.
  static std::optional<OtlpSettings> from_environment(std::string_view endpoint, std::string_view program,
                                                      std::string_view version);

  /// The whole URL to post to.
  std::string url;
  http::ClientHeaders headers{};
  /// Only its attributes are used.
  SpanRecord resource{};
  SpanSampler sampler{};
  /// The longest time between two exports.
  Duration delay = 1s;
  /// For one attempt to post.
  Duration timeout = 10s;
  bool uses_gzip = false;
  http::ClientOptions client{};
};

}  // namespace weft::detail

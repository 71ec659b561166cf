// One request to a collector, and what OTLP/HTTP says that its answer means.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <weft/http/client.h>

#include "server/otlp/settings.h"

namespace weft::detail {

struct ExportResult {
  enum class Kind : std::uint8_t { kAccepted, kRefused, kTryAgain };

  Kind kind = Kind::kAccepted;
  /// How many spans of an accepted request the collector says that it discarded.
  std::uint64_t rejected = 0;
  /// For the log. An accepted request may have one too.
  std::string complaint{};
  /// How long the collector asks to be left alone.
  Duration retry_after{};
};

/// Makes one attempt to post an ExportTraceServiceRequest.
ExportResult post_to_collector(http::Client& client, const OtlpSettings& settings, std::string_view message);

}  // namespace weft::detail

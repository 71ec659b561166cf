#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "runtime/ext/timing.h"
#include "runtime/ext/tracing.h"
#include "server/message/environment.h"
#include "server/message/refusal.h"

namespace weft::detail {

enum class Outcome : std::uint8_t {
  kAnswered,    ///< The reply is the response, though it may be an error.
  kClientGone,  ///< There is nobody to answer.
  kBroken,      ///< It failed after the response had started. The reply's status is what to count.
};

/// How far a request has got, and how it has fared. Only the Pipeline and the protocols write to it.
struct Progress {
  /// The times are set anew for each request, and recording a request takes its span and its stream's kind.
  void reset() noexcept {
    refusal.status = body_failure.status = 0;
    refusal_id.clear();
    outcome = Outcome::kAnswered;
    has_begun = is_between_messages = false;
  }

  /// When the poller saw the request.
  TimePoint arrived{};
  /// Since when it has waited for the server, and not for its own client's earlier requests.
  TimePoint queued_since{};
  /// When it was recorded.
  TimePoint ended{};
  RequestTiming timing;
  /// Null unless the request's span will be exported.
  std::unique_ptr<SpanRecord> span;
  /// Set before Pipeline::serve() if the protocol has refused the request, and by the pipeline if that does.
  Refusal refusal;
  /// Why reading the body failed, if it did.
  Refusal body_failure;
  /// The id that on_error saw, if the request was refused before it had a context.
  std::string refusal_id;
  std::optional<StreamKind> stream_kind;
  Outcome outcome = Outcome::kAnswered;
  /// Whether the exchange's context is this request's.
  bool has_begun = false;
  /// The body is a stream of messages, and its reader waits for the next. So the client may be silent.
  bool is_between_messages = false;
  /// Set under the exchange's gate, while the handler runs.
  bool has_crashed = false;
};

}  // namespace weft::detail

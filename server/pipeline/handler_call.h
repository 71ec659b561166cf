#pragma once

#include "server/message/exchange.h"

namespace weft::detail {

/// Waits for the scheduler to admit the request, calls its handler in its context, and turns what it throws
/// into a reply and an outcome. Afterwards the context has ended, and no helper touches the reply. The
/// context must have been prepared.
void call_handler(Exchange& exchange, Workload& workload) noexcept;

/// What a request's headers say about its ids. One pass over them finds both.
struct GivenIds {
  static GivenIds of(const RequestHead& head) noexcept;

  /// The client's X-Request-Id, or empty if it has sent none that is valid.
  std::string_view request_id;
  bool has_traceparent = false;
};

}  // namespace weft::detail

#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <stop_token>
#include <vector>

#include <weft/http/server.h>

#include "runtime/ext/base.h"
#include "runtime/ext/context.h"
#include "runtime/ext/memory.h"
#include "server/message/refusal.h"
#include "server/message/trusted_proxies.h"

namespace weft::detail {

class Exchange;
struct ResponseState;

/// May change the status and headers of a response that is about to start. If the request was malformed, only
/// its method and version can be relied on.
using ResponseHook = std::function<void(const Exchange&, ResponseState&)>;

/// A response that stays open for as long as its client wants.
enum class StreamKind : std::uint8_t { kWebSocket, kEvents, kGrpc };
inline constexpr auto kStreamKindNames = std::to_array<std::string_view>({"websocket", "events", "grpc"});

/// The data that all parts of one server share. It leads to none of those parts.
struct Environment {
  bool is_draining() const noexcept { return draining.load(std::memory_order_relaxed); }

  const http::ServerOptions options;
  const TrustedProxies trusted_proxies{options.trusted_proxies};
  /// Every response passes these, the server's own refusals included. They are fixed before the server runs.
  std::vector<ResponseHook> response_hooks{};
  /// False for the admin listener, whose requests would only clutter the traces.
  bool is_traced = true;

  // These two exist while the server runs.
  /// Every connection and request is below it.
  ContextHandle context{};
  /// The parent of responses that would never end by themselves. Its fibers are notified when the drain
  /// begins. It ends a little later, to interrupt those that are waiting for a client.
  ContextHandle stream_context{};

  /// It is open while the server runs.
  MemoryBudget memory{};
  // What clients can make connections hold, outside any request.
  /// Heads that are arriving or are HTTP/2's, and lingering closes.
  MemoryUse heads{memory};
  /// HTTP/2's flow-control windows.
  MemoryUse windows{memory};
  /// WebSocket messages that are arriving.
  MemoryUse messages{memory};
  /// What waits to be written to streams.
  MemoryUse backlogs{memory};

  /// Responses close their connections, and WebSockets and event streams end.
  std::atomic<bool> draining{false};
  /// It is stopped when the drain begins, for endless responses that have no actor to notify.
  std::stop_source drain{};
  /// Later in a drain, idle connections close too.
  std::atomic<bool> closes_idle{false};

  alignas(64) RefusalCounts refusals{};
  /// Requests that have been answered for a fiber that crashed, and are still in flight.
  std::atomic<std::uint64_t> crashed_requests{0};
  /// How many are open, by StreamKind.
  std::array<std::atomic<std::uint64_t>, kStreamKindNames.size()> streams{};
};

}  // namespace weft::detail

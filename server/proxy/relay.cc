#include "server/proxy/relay.h"

#include <algorithm>
#include <stop_token>

#include "server/message/buffer.h"
#include "server/message/syntax.h"
#include "server/proxy/forwarded_headers.h"

namespace weft::detail {
namespace {

constexpr std::uint64_t kRelayBufferSize = std::uint64_t{64} * 1024;
// A quiet stream holds its buffer for a long time.
constexpr std::uint64_t kEventBufferSize = 4096;

bool is_event_stream(const ResponseState& reply) noexcept {
  std::string_view type = reply.header("content-type").value_or("");
  return same_name(trim(take_until(type, ';')), "text/event-stream");
}

void stream_body(Call& call, Exchange& exchange, std::uint64_t capacity) {
  Buffer buffer;
  buffer.reserve(capacity);
  // A sized body is begun before the head is passed on, so that a small response is one write. Any other may
  // be a stream, whose client wants the head now.
  const bool is_sized = call.head().length.has_value();
  std::size_t size = is_sized ? call.read(buffer.room()) : 0;
  if (is_sized && call.is_done()) return exchange.response.body({buffer.data(), size});
  do {
    exchange.send_part({buffer.data(), size});
  } while ((size = call.read(buffer.room())) > 0);
  copy_extra_fields(call.trailers(), exchange.reply.trailers);
}

// As with weft's own event streams, the server's request_timeout does not apply, and a drain ends it. A
// browser then drops any partial event, and reconnects.
void stream_events(Call& call, Exchange& exchange) {
  // As for a tunnel, memory bounds their number, and not the pool.
  call.release_permit();
  exchange.become_stream(StreamKind::kEvents);
  const std::stop_callback on_drain{exchange.environment.drain.get_token(),
                                    [&exchange] { exchange.context.cancel(Cause::kShutdown); }};
  try {
    stream_body(call, exchange, kEventBufferSize);
  } catch (const Cancelled& cancelled) {
    exchange.reply.is_wound_up = cancelled.cause() == Cause::kShutdown && exchange.reply.started;
    throw;
  }
}

}  // namespace

void relay_body(Call& call, Exchange& exchange) {
  if (const std::optional<std::string_view> body = call.take_body_if_here())
    return exchange.response.body(*body);
  const std::optional<std::uint64_t> length = call.head().length;
  if (!length && is_event_stream(exchange.reply)) return stream_events(call, exchange);
  stream_body(call, exchange, std::min(length.value_or(kRelayBufferSize), kRelayBufferSize));
}

}  // namespace weft::detail

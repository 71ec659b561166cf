#include "server/transport/opening.h"

#include <array>
#include <optional>
#include <string_view>

#include "runtime/ext/job.h"
#include "server/tls/client_certificate.h"

namespace weft::detail {
namespace {

// As much of HTTP/2's preface (RFC 9113, section 3.4) as no HTTP/1 request can begin with.
constexpr std::string_view kHttp2Opening = "PRI * HTTP/2.0\r\n";

constexpr std::string_view kNotTlsResponse =
    "HTTP/1.1 400 Bad Request\r\nConnection: close\r\nContent-Type: text/plain\r\nContent-Length: 40\r\n\r\n"
    "This port speaks TLS: use https for it.\n";
static_assert(kNotTlsResponse.size() == kNotTlsResponse.find("\r\n\r\n") + 4 + 40);

void answer_plain_client(TlsAcceptor& tls, Socket& socket) noexcept {
  tls.record_plain_client(SocketAddress::peer_of(socket.fd()));
  socket.try_write(kNotTlsResponse);
  // Closing with the request unread would send a reset, which could destroy the answer.
  std::array<char, 512> scratch;
  for (int reads = 0; reads < 64 && socket.try_read(scratch).size > 0; ++reads) {
  }
}

// A connection that sends nothing, such as a health check, costs no TLS state and is no failure.
std::optional<Opening> begin_handshake(Endpoint& endpoint, Transport& transport) {
  Socket& socket = transport.socket();
  char first = 0;
  const IoResult result = socket.try_peek({&first, 1});
  if (result.size == 0) return result.would_block() ? Opening::kNeedsInput : Opening::kFailed;
  socket.assume_ready(Interest::kRead);
  if (first >= 'A' && first <= 'Z') {
    answer_plain_client(*endpoint.tls, socket);
    return Opening::kFailed;
  }
  if (!endpoint.tls->has_room_for_handshake(endpoint.environment.memory)) return Opening::kNeedsMemory;
  transport.start_tls(endpoint.tls->open(socket));
  return std::nullopt;
}

// Only input wakes a connection that hibernates, so it stays awake to send a flight that does not fit.
//
// A client's later flights queue apart from the first ones, so that a handshake which has begun soon ends. A
// refusal can only close the connection, so it comes no sooner than the timeout would.
std::optional<Opening> finish_handshake(Endpoint& endpoint, Transport& transport, bool is_first_flight,
                                        TimePoint deadline) {
  BlockJob job{
      find_workload("TLS", is_first_flight ? "hello" : "later", endpoint.environment.options.header_timeout)};
  if (!job.admit()) return Opening::kFailed;
  if (is_first_flight && transport.socket().has_hung_up()) {
    job.abandon();
    return Opening::kFailed;
  }
  TlsChannel& tls = *transport.tls();
  while (const int error = tls.try_handshake()) {
    if (error != EAGAIN) return Opening::kFailed;
    if (tls.awaited() == Interest::kRead) return Opening::kNeedsInput;
    if (transport.wait(Interest::kWrite, deadline) != 0) return Opening::kFailed;
  }
  endpoint.tls->record_success(tls);
  tls.client_certificate = read_client_certificate(tls.native_handle());
  return std::nullopt;
}

Opening choose_by_first_bytes(Transport& transport, TimePoint deadline) noexcept {
  std::array<char, kHttp2Opening.size()> buffer;
  TlsChannel* tls = transport.tls();
  Socket& socket = transport.socket();
  const IoResult result = tls ? tls->try_peek(buffer) : socket.try_peek(buffer);
  if (result.size == 0) return result.would_block() ? Opening::kNeedsInput : Opening::kFailed;

  const std::string_view seen{buffer.data(), result.size};
  const bool may_be_http2 = kHttp2Opening.starts_with(seen);
  // OpenSSL shows only the first record, so under TLS the choice cannot wait for more.
  if (tls) return may_be_http2 && seen.starts_with("PRI") ? Opening::kHttp2 : Opening::kHttp1;
  if (may_be_http2 && seen != kHttp2Opening && !socket.has_hung_up() && now() < deadline)
    return Opening::kNeedsInput;
  socket.assume_ready(Interest::kRead);
  return seen == kHttp2Opening ? Opening::kHttp2 : Opening::kHttp1;
}

}  // namespace

Opening advance_opening(Endpoint& endpoint, Transport& transport, TimePoint deadline) {
  if (!endpoint.tls) return choose_by_first_bytes(transport, deadline);
  const bool is_new = transport.tls() == nullptr;
  if (const auto stop = is_new ? begin_handshake(endpoint, transport) : std::nullopt) return *stop;
  const TlsChannel& tls = *transport.tls();
  if (const auto stop =
          tls.is_established() ? std::nullopt : finish_handshake(endpoint, transport, is_new, deadline))
    return *stop;
  return tls.chosen_protocol() == "h2" ? Opening::kHttp2 : choose_by_first_bytes(transport, deadline);
}

}  // namespace weft::detail

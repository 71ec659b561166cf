// The first reads of a secure link, which are the server's side of the TLS handshake.
#include <sys/socket.h>

#include "server/core/link.h"
#include "server/core/server_state.h"
#include "server/tls/terminator.h"

namespace weft::detail {
namespace {

constexpr std::string_view kNotTlsResponse =
    "HTTP/1.1 400 Bad Request\r\nConnection: close\r\nContent-Type: text/plain\r\nContent-Length: 40\r\n\r\n"
    "This port speaks TLS: use https for it.\n";
static_assert(kNotTlsResponse.size() == kNotTlsResponse.find("\r\n\r\n") + 4 + 40);

}  // namespace

// Many clients leave without a close_notify. Every request shows its own end, so that can hide nothing.
[[gnu::noinline]] IoResult Link::try_read_securely(std::span<char> buffer) const noexcept {
  int error = tls_ ? 0 : await_hello(buffer);
  if (error == 0 && !tls_->is_established()) error = shake_hands();
  const IoResult result = error == 0 ? tls_->try_read(buffer) : IoResult{.error = error};
  return result.error == TlsChannel::kCutShort ? IoResult{} : result;
}

// A connection that sends nothing, such as a health check, costs no TLS state and is no failure.
int Link::await_hello(std::span<char> scratch) const noexcept try {
  char first = 0;
  socket_->take_readiness(Interest::kRead);
  const ssize_t size = recv(socket_.fd(), &first, 1, MSG_PEEK);
  if (size <= 0) return size == 0 ? TlsChannel::kCutShort : errno;
  socket_->restore_readiness(Interest::kRead);
  if (first < 'A' || first > 'Z') {
    tls_ = server_.tls()->open(*socket_);
    return 0;
  }
  server_.tls()->record_failure(*socket_, "the client spoke plain HTTP");
  detail::try_write(*socket_, kNotTlsResponse);
  // Closing with the request unread would reset the answer away.
  for (int reads = 0; reads < 64 && detail::try_read(*socket_, scratch).size > 0; ++reads) {
  }
  return TlsChannel::kBroken;
} catch (const std::bad_alloc&) {
  return ENOMEM;
}

// Only input wakes a connection that hibernates, so it stays awake to send a flight that does not fit.
int Link::shake_hands() const noexcept {
  const TimePoint deadline = deadline_after(server_.options().header_timeout);
  int error = 0;
  while ((error = tls_->try_handshake()) == EAGAIN && tls_->awaited() == Interest::kWrite) {
    if (const int ending = wait(Interest::kWrite, deadline)) return ending;
  }
  if (error == 0) server_.tls()->record_success(*tls_);
  return error;
}

}  // namespace weft::detail

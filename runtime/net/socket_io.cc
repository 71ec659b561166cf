#include "runtime/net/socket_io.h"

#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <new>

#include "runtime/base/sanitizer.h"

namespace weft::detail {
namespace {

// In a threaded process the C library's wrappers make each call a pthread cancellation point, at the cost of
// two locked instructions. The sanitizers need them, to see the buffers.
constexpr bool kBypassWrappers = WEFT_ASAN + WEFT_TSAN == 0;

ssize_t receive(int fd, std::span<char> buffer) noexcept {
  if constexpr (kBypassWrappers)
    return syscall(SYS_recvfrom, fd, buffer.data(), buffer.size(), 0, nullptr, nullptr);
  return recv(fd, buffer.data(), buffer.size(), 0);
}

ssize_t transmit(int fd, std::string_view data) noexcept {
  if constexpr (kBypassWrappers)
    return syscall(SYS_sendto, fd, data.data(), data.size(), MSG_NOSIGNAL, nullptr, 0);
  return send(fd, data.data(), data.size(), MSG_NOSIGNAL);
}

ssize_t transmit(int fd, std::string_view first, std::string_view second) noexcept {
  std::array<iovec, 2> parts{
      {{const_cast<char*>(first.data()), first.size()}, {const_cast<char*>(second.data()), second.size()}}};
  const msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  return sendmsg(fd, &message, MSG_NOSIGNAL);
}

IoResult result_of(ssize_t size) noexcept {
  return size < 0 ? IoResult{.error = errno} : IoResult{.size = static_cast<std::size_t>(size)};
}

// accept(2) passes on these errors of the new connection, and says to treat them like EAGAIN.
// EOPNOTSUPP has a second meaning, that the listener is no stream socket, which a Listener always is.
bool is_peers_fault(int error) noexcept {
  return error == ECONNABORTED || error == EPROTO || error == ENOPROTOOPT || error == ENETDOWN ||
         error == EHOSTDOWN || error == ENONET || error == EHOSTUNREACH || error == ENETUNREACH ||
         error == EOPNOTSUPP || error == EINTR;
}

}  // namespace

// The probes find a peer that has vanished within two minutes, and keep the flow in a NAT's table.
void set_tcp_options(int fd) noexcept {
  const auto set = [fd](int level, int name, int value) {
    setsockopt(fd, level, name, &value, sizeof(value));
  };
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 60);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set(IPPROTO_TCP, TCP_KEEPCNT, 6);
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
}

IoResult try_read(PollRecord& socket, std::span<char> buffer) noexcept {
  if (!socket.is_ready(Interest::kRead)) return {.error = EAGAIN};
  socket.take_readiness(Interest::kRead);
  const IoResult result = result_of(receive(socket.fd(), buffer));
  const bool drained = result.size > 0 && result.size < buffer.size() && socket.short_reads_drain();
  if (!drained && !result.would_block()) socket.restore_readiness(Interest::kRead);
  return result;
}

// A write nearly always succeeds, so readiness is cleared only after EAGAIN. The write is then tried again,
// in case an edge came before it was cleared.
IoResult try_write(PollRecord& socket, std::string_view first, std::string_view second) noexcept {
  const auto attempt = [&] {
    return result_of(second.empty() ? transmit(socket.fd(), first) : transmit(socket.fd(), first, second));
  };
  const IoResult result = attempt();
  if (!result.would_block()) return result;
  socket.take_readiness(Interest::kWrite);
  return attempt();
}

IoResult try_accept(PollRecord& listener, Descriptor& connection, SocketAddress& peer) noexcept {
  listener.take_readiness(Interest::kRead);
  int fd = -1;
  do {
    socklen_t size = sizeof(peer);
    fd = accept4(listener.fd(), &peer.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
  } while (fd < 0 && is_peers_fault(errno));
  if (fd < 0) return result_of(fd);
  try {
    connection = Descriptor{fd};
    return {};
  } catch (const std::bad_alloc&) {
    return {.error = ENOMEM};
  }
}

}  // namespace weft::detail

// Reading, writing and accepting without waiting. Streams and the HTTP server add their own kind of wait.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <system_error>

#include <weft/net.h>

#include "runtime/context/poll_record.h"
#include "runtime/net/address.h"

namespace weft::detail {

struct NetAccess {
  static Descriptor& descriptor(net::Stream& stream) noexcept { return stream.descriptor_; }
  static Descriptor& descriptor(net::Listener& listener) noexcept { return listener.descriptor_; }
  static bool is_inherited(const net::Listener& listener) noexcept { return listener.is_inherited_; }
};

struct IoResult {
  /// Wait for the descriptor, and try again.
  bool would_block() const noexcept { return error == EAGAIN; }
  std::error_code code() const noexcept { return {error, std::generic_category()}; }

  std::size_t size = 0;
  int error = 0;
};

/// Sets TCP_NODELAY and TCP keep-alive. Accepted sockets inherit both from their listener, at no cost.
void set_tcp_options(int fd) noexcept;

/// Makes no system call if the poller has seen nothing since the socket was drained. Zero bytes is the end.
IoResult try_read(PollRecord& socket, std::span<char> buffer) noexcept;

/// Writes as much of the two as it can in one call.
IoResult try_write(PollRecord& socket, std::string_view first, std::string_view second = {}) noexcept;

/// Skips connections that failed before they were accepted. Leaves `connection` alone on an error.
IoResult try_accept(PollRecord& listener, Descriptor& connection, SocketAddress& peer) noexcept;

}  // namespace weft::detail

#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

#include "runtime/ext/memory.h"
#include "runtime/ext/socket.h"

namespace weft::detail {

class TlsChannel;

/// A byte stream over a socket, plain or TLS, for the server and the client alike. One fiber may read while
/// another writes.
///
/// An error is the socket's, ETIMEDOUT, ECANCELED if the caller was interrupted, or one of TlsChannel's.
class Transport {
 public:
  explicit Transport(Socket socket) noexcept;
  ~Transport();

  Socket& socket() noexcept { return socket_; }
  /// Null if it is plain.
  TlsChannel* tls() const noexcept { return tls_.get(); }
  /// The channel must be on socket(). Its handshake must be complete before anything is read or written.
  void start_tls(std::unique_ptr<TlsChannel> channel) noexcept;

  /// Whether try_read() could make progress.
  bool has_input() const noexcept {
    return socket_.is_ready(Interest::kRead) || (tls_ && has_decrypted_input());
  }
  IoResult try_read(std::span<char> buffer) noexcept {
    return tls_ ? try_read_tls(buffer) : socket_.try_read(buffer);
  }
  /// After it has written a part, the next call must go on with the rest.
  IoResult try_write(std::string_view first, std::string_view second = {}) noexcept {
    return tls_ ? try_write_tls(first, second) : socket_.try_write(first, second);
  }

  /// A client that has only half-closed looks like one that has gone, which ends its request's context. It
  /// must still be read from and answered, so by default a wait ignores that one cause.
  int wait(Interest interest, TimePoint deadline,
           Interruptible interruptible = Interruptible::kExceptByHangUp) noexcept;
  /// Waits for some bytes, or for the end of the input.
  IoResult read(std::span<char> buffer, TimePoint deadline) noexcept;
  /// Writes both. Whenever the socket is full it calls `wait_for_room()`, which returns zero or an error.
  template <class WaitForRoom>
  int write_with(std::string_view first, std::string_view second, WaitForRoom wait_for_room) {
    while (!first.empty() || !second.empty()) {
      if (first.empty()) std::swap(first, second);
      const IoResult result = try_write(first, second);
      if (const int error = result.would_block() ? wait_for_room() : result.error) return error;
      const std::size_t of_first = std::min(result.size, first.size());
      first.remove_prefix(of_first);
      second.remove_prefix(result.size - of_first);
    }
    return 0;
  }
  /// Writes both, unless `timeout` passes with no progress.
  int write(std::string_view first, std::string_view second, Duration timeout) noexcept {
    return write_with(first, second, [&] { return wait(Interest::kWrite, deadline_after(timeout)); });
  }
  /// Writes `head` and then a part of a file. Only for a plain transport. ENODATA if the file ends too soon.
  int send_file(std::string_view head, int file, std::uint64_t offset, std::uint64_t size,
                Duration timeout) noexcept;

  /// Tells the peer that no more will be sent. It does not wait.
  void end_output() noexcept;
  /// Waits, for up to 10 s, until TLS's close_notify has been sent.
  void finish_tls() noexcept;
  /// Closing with unread input sends a reset, which can destroy a response on its way. So this ends the
  /// output, and drops input for a while (RFC 9112, section 9.6).
  void linger(MemoryUse& memory) noexcept;
  /// Makes the close a reset, so that a response with no framing does not look complete.
  void reset_on_close() noexcept;
  /// It does not wait.
  void close() noexcept;

 private:
  bool has_decrypted_input() const noexcept;
  IoResult try_read_tls(std::span<char> buffer) noexcept;
  IoResult try_write_tls(std::string_view first, std::string_view second) noexcept;

  Socket socket_;
  std::unique_ptr<TlsChannel> tls_;
};

}  // namespace weft::detail

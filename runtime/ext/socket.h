#pragma once

#include <cstdint>
#include <source_location>
#include <span>
#include <string_view>
#include <system_error>
#include <utility>

#include <weft/net.h>

#include "runtime/net/local_sockets.h"
#include "runtime/net/socket_io.h"

namespace weft::detail {

/// A non-blocking socket, with the poller's knowledge of it. Unlike net::Stream it separates trying from
/// waiting, so that a caller can hibernate instead. One fiber may read while another writes.
class Socket {
 public:
  Socket() noexcept = default;
  explicit Socket(net::Stream stream) noexcept : descriptor_(std::move(NetAccess::descriptor(stream))) {}
  explicit Socket(Descriptor descriptor) noexcept : descriptor_(std::move(descriptor)) {}
  explicit Socket(net::Listener listener) noexcept
      : descriptor_(std::move(NetAccess::descriptor(listener))) {}

  bool is_open() const noexcept { return static_cast<bool>(descriptor_); }
  int fd() const noexcept { return descriptor_.fd(); }
  /// No fiber may be waiting for it.
  void close() noexcept { descriptor_ = {}; }
  /// Call it on a fiber before closing a socket that is also open elsewhere, or the poller keeps watching it.
  void stop_polling() noexcept { record().remove_from_poller(); }

  /// Whether a call could make progress, as far as the poller knows. After a hang-up or an error, it always
  /// can.
  bool is_ready(Interest interest) const noexcept { return record().is_ready(interest); }
  /// Whether the poller has seen that the peer will send no more.
  bool has_hung_up() const noexcept { return record().has_hung_up(); }
  /// Makes the next call ask the kernel, which may know more than the poller.
  void assume_ready(Interest interest) noexcept { record().restore_readiness(interest); }
  /// For a socket that another library reads or writes: call it before that library's call.
  void assume_unready(Interest interest) noexcept { record().take_readiness(interest); }
  /// When the poller last saw input.
  TimePoint last_input() const noexcept { return record().input_seen(); }

  // These never wait. They give EAGAIN instead, and then the socket is not ready until the poller says so.

  /// Zero bytes is the end of the input.
  IoResult try_read(std::span<char> buffer) noexcept { return detail::try_read(record(), buffer); }
  /// Leaves the bytes to be read. Afterwards the socket is ready only if more comes, or after assume_ready().
  IoResult try_peek(std::span<char> buffer) noexcept;
  IoResult try_write(std::string_view first, std::string_view second = {}) noexcept {
    return detail::try_write(record(), first, second);
  }
  /// Gives ENODATA if the file ends before `offset`.
  IoResult try_send_file(int file, std::uint64_t offset, std::size_t size) noexcept;
  /// For a listener. It stays ready until the backlog is found empty. Returns zero or an error number.
  int try_accept(Socket& connection, SocketAddress& peer) noexcept {
    const int error = detail::try_accept(record(), connection.descriptor_, peer).error;
    if (error != EAGAIN) assume_ready(Interest::kRead);
    return error;
  }
  /// For a listener: whether a connection waits. It asks the kernel, and costs less than an accept that
  /// fails.
  bool has_backlog() noexcept;

  /// Waits until it is ready. Returns zero, ETIMEDOUT at the deadline, or ECANCELED if interrupted.
  int wait(Interest interest, TimePoint deadline, Interruptible interruptible,
           std::source_location where = std::source_location::current()) noexcept {
    return record().wait(interest, deadline, interruptible, where).value();
  }
  /// Makes input end the calling fiber's Wakeup::wait_until(), if its condition looks at is_ready(). It lasts
  /// until the socket is closed, or until wake_nobody().
  std::error_code wake_caller_on_input() noexcept;
  void wake_nobody() noexcept { record().set_idle_waiter(nullptr); }

 private:
  friend class Actor;
  friend class RequestContext;

  PollRecord& record() const noexcept { return *descriptor_; }

  Descriptor descriptor_;
};

}  // namespace weft::detail

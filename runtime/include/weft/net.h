// TCP and Unix sockets that park the fiber instead of blocking its thread.
//
// Failures throw std::system_error, and cancellation throws Cancelled. The overloads that take a
// std::error_code set it instead of throwing, with std::errc::operation_canceled for cancellation. Waiting on
// a plain thread needs a Runtime that outlives the wait, and throws std::logic_error if there is no Runtime.
#pragma once

#include <cstddef>
#include <cstdint>
#include <source_location>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include <weft/detail/errno.h>

namespace weft {

namespace detail {

class PollRecord;
struct NetAccess;

/// Owns a non-blocking descriptor and its place in the poller.
class Descriptor {
 public:
  Descriptor() noexcept = default;
  /// Takes `fd`, and closes it if this throws.
  explicit Descriptor(int fd);
  Descriptor(Descriptor&& other) noexcept : record_(std::exchange(other.record_, nullptr)) {}
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();

  explicit operator bool() const noexcept { return record_ != nullptr; }
  PollRecord& operator*() const noexcept { return *record_; }
  PollRecord* operator->() const noexcept { return record_; }
  int fd() const noexcept;

 private:
  PollRecord* record_ = nullptr;
};

}  // namespace detail

namespace net {

/// A connection. Over TCP, it has TCP_NODELAY and keep-alive set. One fiber may read while another writes.
/// Writes never raise SIGPIPE. Do not close, move or destroy a Stream while a fiber is using it: cancel and
/// join that fiber first.
class Stream {
 public:
  /// A closed stream.
  Stream() noexcept = default;

  /// Waits for at least one byte, and returns the number read. Returns zero at EOF, or if `buffer` is empty.
  std::size_t read(std::span<char> buffer, std::source_location where = std::source_location::current());
  std::size_t read(std::span<char> buffer, std::error_code& error,
                   std::source_location where = std::source_location::current()) noexcept;

  /// Waits until all of `data` is written. The error_code overload returns the number of bytes written.
  void write(std::string_view data, std::source_location where = std::source_location::current());
  std::size_t write(std::string_view data, std::error_code& error,
                    std::source_location where = std::source_location::current()) noexcept;

  /// Half-closes the connection: the peer reads EOF.
  void shutdown_write() noexcept;
  void close() noexcept { descriptor_ = {}; }
  bool is_open() const noexcept { return static_cast<bool>(descriptor_); }

  /// As "127.0.0.1:8080" or "[::1]:8080", or "unix:" on a Unix socket. Empty if the stream is not connected.
  std::string local_address() const;
  std::string peer_address() const;

  /// The file descriptor, for setting socket options. The stream still owns it.
  int native_handle() const noexcept { return descriptor_.fd(); }

 private:
  friend struct detail::NetAccess;

  detail::Descriptor descriptor_;
};

/// A listening socket. Only one fiber may accept at a time. To stop accepting, cancel that fiber. Do not
/// close, move or destroy a Listener while a fiber is using it.
class Listener {
 public:
  /// Listens on "HOST:PORT", where HOST is an IPv4 address, an IPv6 address in brackets, a host name, or
  /// empty for all interfaces. Port 0 picks a free port. Throws std::invalid_argument for a malformed
  /// address. Waits only to resolve a host name.
  ///
  /// "unix:PATH" makes a Unix socket. It replaces a socket file on which nobody listens, and no other file.
  /// "fd:N" takes over a descriptor that is already listening, such as one from systemd.
  explicit Listener(std::string_view address);

  /// Waits for a connection.
  Stream accept(std::source_location where = std::source_location::current());
  Stream accept(std::error_code& error,
                std::source_location where = std::source_location::current()) noexcept;

  /// The listening address, in the form that `dial` takes, and its port. Empty and zero after `close`.
  std::string address() const;
  std::uint16_t port() const;

  void close() noexcept { descriptor_ = {}; }
  bool is_open() const noexcept { return static_cast<bool>(descriptor_); }

  /// The file descriptor, for setting socket options. The listener still owns it.
  int native_handle() const noexcept { return descriptor_.fd(); }

 private:
  friend struct detail::NetAccess;

  detail::Descriptor descriptor_;
  bool is_inherited_ = false;
};

/// Connects to "HOST:PORT" or "unix:PATH", and waits for the connection. If a host name has several
/// addresses, the next is tried in parallel after 250 ms. The throwing overload throws std::invalid_argument
/// for a malformed address.
Stream dial(std::string_view address, std::source_location where = std::source_location::current());
Stream dial(std::string_view address, std::error_code& error,
            std::source_location where = std::source_location::current()) noexcept;

/// Waits until a file descriptor that another library owns is readable, has an error or has hung up. Like
/// poll(), it is level-triggered, and any number of fibers may wait on one descriptor. The descriptor must
/// stay open during the call. weft keeps no state for it afterwards, so it may then be closed, or waited for
/// on another Runtime.
void wait_readable(int fd, std::source_location where = std::source_location::current());
void wait_readable(int fd, std::error_code& error,
                   std::source_location where = std::source_location::current()) noexcept;

/// Like wait_readable, but waits until the descriptor is writable.
void wait_writable(int fd, std::source_location where = std::source_location::current());
void wait_writable(int fd, std::error_code& error,
                   std::source_location where = std::source_location::current()) noexcept;

}  // namespace net
}  // namespace weft

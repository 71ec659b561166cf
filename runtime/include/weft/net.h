// TCP on the netpoller.
//
// Failures throw std::system_error, and cancellation throws Cancelled. The overloads that take a
// std::error_code report both there instead, the latter as std::errc::operation_canceled. On a plain thread,
// waiting needs a Runtime, or it throws std::logic_error; and that must outlive the wait.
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

/// A TCP connection, with Nagle's algorithm off. One fiber may read while another writes. No write raises
/// SIGPIPE. Nobody may be using it when it is closed, moved or destroyed: cancel them and wait first.
class Stream {
 public:
  /// A closed stream.
  Stream() noexcept = default;

  /// Waits for at least one byte and returns how many it read: zero at the end, or for an empty buffer.
  std::size_t read(std::span<char> buffer, std::source_location where = std::source_location::current());
  std::size_t read(std::span<char> buffer, std::error_code& error,
                   std::source_location where = std::source_location::current()) noexcept;

  /// Waits until all of `data` is written. The second form returns how much was.
  void write(std::string_view data, std::source_location where = std::source_location::current());
  std::size_t write(std::string_view data, std::error_code& error,
                    std::source_location where = std::source_location::current()) noexcept;

  /// Tells the peer that nothing more will be written.
  void shutdown_write() noexcept;
  void close() noexcept { descriptor_ = {}; }
  bool is_open() const noexcept { return static_cast<bool>(descriptor_); }

  /// As "127.0.0.1:8080" or "[::1]:8080". Empty if the stream is not connected.
  std::string local_address() const;
  std::string peer_address() const;

  /// For socket options. The stream keeps owning it.
  int native_handle() const noexcept { return descriptor_.fd(); }

 private:
  friend struct detail::NetAccess;

  detail::Descriptor descriptor_;
};

/// A listening TCP socket. One fiber accepts at a time. To stop it, cancel it: as with a Stream, nobody may
/// be using it when it is closed, moved or destroyed.
class Listener {
 public:
  /// Listens on "HOST:PORT", where HOST is an IPv4 address, an IPv6 one in brackets, a name, or empty for
  /// every address. Port 0 picks a free one. Throws std::invalid_argument if it is not of that form. It
  /// waits only to resolve a name.
  explicit Listener(std::string_view address);

  /// Waits for a connection.
  Stream accept(std::source_location where = std::source_location::current());
  Stream accept(std::error_code& error,
                std::source_location where = std::source_location::current()) noexcept;

  /// Where it listens, in the form that `dial` takes. Empty, and zero, once it is closed.
  std::string address() const;
  std::uint16_t port() const;

  void close() noexcept { descriptor_ = {}; }
  bool is_open() const noexcept { return static_cast<bool>(descriptor_); }

  /// For socket options. The listener keeps owning it.
  int native_handle() const noexcept { return descriptor_.fd(); }

 private:
  friend struct detail::NetAccess;

  detail::Descriptor descriptor_;
};

/// Connects to "HOST:PORT", and waits. It tries each address of a name in turn. The first form throws
/// std::invalid_argument for a malformed address.
Stream dial(std::string_view address, std::source_location where = std::source_location::current());
Stream dial(std::string_view address, std::error_code& error,
            std::source_location where = std::source_location::current()) noexcept;

/// Waits until another library's descriptor can be read, or has failed or hung up. Like poll(), it returns at
/// once if that is so already, and any number of fibers may wait on one descriptor. That must stay open
/// during the call, but nothing is kept of it afterwards: it may then be closed, or awaited on another
/// Runtime.
void wait_readable(int fd, std::source_location where = std::source_location::current());
void wait_readable(int fd, std::error_code& error,
                   std::source_location where = std::source_location::current()) noexcept;

/// The same, for writing.
void wait_writable(int fd, std::source_location where = std::source_location::current());
void wait_writable(int fd, std::error_code& error,
                   std::source_location where = std::source_location::current()) noexcept;

}  // namespace net
}  // namespace weft

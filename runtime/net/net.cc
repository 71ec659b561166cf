#include <fcntl.h>
#include <poll.h>

#include <algorithm>
#include <climits>
#include <iterator>
#include <new>
#include <optional>
#include <stdexcept>
#include <vector>

#include <weft/channel.h>
#include <weft/net.h>
#include <weft/select.h>
#include <weft/task.h>

#include "runtime/base/file.h"
#include "runtime/net/local_sockets.h"
#include "runtime/net/socket_io.h"

namespace weft::net {

using detail::Descriptor;
using detail::Interest;
using detail::IoResult;
using detail::NetAccess;
using detail::SocketAddress;

namespace {

// RFC 8305, section 5.
constexpr Duration kConnectionAttemptDelay = std::chrono::milliseconds{250};

std::error_code error_of(std::errc error) noexcept { return std::make_error_code(error); }

void throw_if(const std::error_code& error, const std::string& action) {
  if (!error) return;
  if (error == std::errc::operation_canceled) throw_if_cancelled();
  if (error == std::errc::operation_not_supported) {
    throw std::logic_error(
        "waiting for a socket needs a weft::Runtime, and does not work under testing::run");
  }
  throw std::system_error(error, action);
}

/// Calls `attempt` until it would not block, and waits in between.
template <class Attempt>
IoResult persist(const Descriptor& socket, Interest interest, std::error_code& error,
                 std::source_location where, Attempt attempt) noexcept {
  detail::yield_if_slice_is_over();
  error = !socket                                     ? error_of(std::errc::bad_file_descriptor)
          : is_interrupted(detail::Waiter::current()) ? error_of(std::errc::operation_canceled)
                                                      : std::error_code{};
  while (!error) {
    const IoResult result = attempt(*socket);
    if (!result.would_block()) {
      if (result.error != 0) error = result.code();
      return result;
    }
    error = socket->wait(interest, detail::kNever, detail::Interruptible::kYes, where);
  }
  return {};
}

void set_option(const Descriptor& socket, int level, int name, int value) noexcept {
  setsockopt(socket.fd(), level, name, &value, sizeof(value));
}

std::error_code open_socket(const SocketAddress& address, Descriptor& socket) {
  const int fd = ::socket(address.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (fd < 0) return detail::last_error();
  socket = Descriptor{fd};
  detail::set_tcp_options(fd);
  return {};
}

std::error_code listen_on(const SocketAddress& address, Descriptor& socket) {
  if (const std::error_code error = open_socket(address, socket)) return error;
  set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  if (address.family() == AF_INET6) set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  // The kernel cuts the backlog down to net.core.somaxconn.
  if (bind(socket.fd(), &address.any, address.size()) == 0 && listen(socket.fd(), INT_MAX) == 0) return {};
  return detail::last_error();
}

std::error_code connect_to(const SocketAddress& address, Descriptor& socket, std::source_location where) {
  if (const std::error_code error = open_socket(address, socket)) return error;
  // Calling connect again reports on the attempt, so a spurious wake-up is not taken for success.
  for (;;) {
    socket->take_readiness(Interest::kWrite);
    if (connect(socket.fd(), &address.any, address.size()) == 0 || errno == EISCONN) return {};
    if (errno != EINPROGRESS && errno != EALREADY) return detail::last_error();
    if (const auto error = socket->wait(Interest::kWrite, detail::kNever, detail::Interruptible::kYes, where))
      return error;
  }
}

// So that a family which is broken as a whole costs one delay (RFC 8305, section 4).
std::vector<SocketAddress> alternate_families(std::vector<SocketAddress> addresses) {
  for (auto next = addresses.begin(); ++next != addresses.end();) {
    const int last = std::prev(next)->family();
    const auto other =
        std::find_if(next, addresses.end(), [last](auto& each) { return each.family() != last; });
    if (other != addresses.end()) std::rotate(next, other, std::next(other));
  }
  return addresses;
}

/// Begins the next attempt when one fails, or after a delay. The first that succeeds cancels the others.
std::error_code connect_to_any(std::span<const SocketAddress> addresses, Descriptor& socket,
                               std::source_location where) {
  if (addresses.size() == 1) return connect_to(addresses.front(), socket, where);
  struct Attempt {
    Descriptor socket;
    std::error_code error;
  };
  const Channel<Attempt> ended{addresses.size()};
  TaskGroup attempts;
  for (std::size_t unfailed = addresses.size();;) {
    if (!addresses.empty()) {
      attempts.spawn([&ended, address = addresses.front(), where] {
        Attempt attempt;
        attempt.error = connect_to(address, attempt.socket, where);
        ended.try_send(std::move(attempt));
      });
      addresses = addresses.subspan(1);
    }
    std::optional<Attempt> attempt;
    if (addresses.empty()) {
      attempt = ended.receive(where);
    } else {
      select(on_receive(ended, [&](std::optional<Attempt> received) { attempt = std::move(received); }),
             on_timeout(kConnectionAttemptDelay, [] {}));
    }
    if (!attempt || (attempt->error && --unfailed > 0)) continue;
    socket = std::move(attempt->socket);
    return attempt->error;
  }
}

// It waits on a duplicate, so that the descriptor may have any number of waiters, and another poller too.
std::error_code wait_for(int fd, Interest interest, std::source_location where) noexcept {
  if (is_interrupted(detail::Waiter::current())) return error_of(std::errc::operation_canceled);
  pollfd probe{.fd = fd, .events = static_cast<short>(interest == Interest::kRead ? POLLIN : POLLOUT)};
  const bool ready = poll(&probe, 1, 0) > 0;
  if (fd < 0 || (probe.revents & POLLNVAL) != 0) return error_of(std::errc::bad_file_descriptor);
  if (ready) return {};

  const int duplicate = fcntl(fd, F_DUPFD_CLOEXEC, 0);
  if (duplicate < 0) return detail::last_error();
  try {
    const Descriptor watched{duplicate};
    watched->take_readiness(interest);
    const std::error_code error = watched->wait(interest, detail::kNever, detail::Interruptible::kYes, where);
    watched->remove_from_poller();
    return error;
  } catch (const std::bad_alloc&) {
    return error_of(std::errc::not_enough_memory);
  }
}

}  // namespace

std::size_t Stream::read(std::span<char> buffer, std::error_code& error,
                         std::source_location where) noexcept {
  const auto attempt = [&](auto& socket) { return buffer.empty() ? IoResult{} : try_read(socket, buffer); };
  return persist(descriptor_, Interest::kRead, error, where, attempt).size;
}

std::size_t Stream::read(std::span<char> buffer, std::source_location where) {
  std::error_code error;
  const std::size_t size = read(buffer, error, where);
  if (error) throw_if(error, "cannot read from a socket");
  return size;
}

std::size_t Stream::write(std::string_view data, std::error_code& error,
                          std::source_location where) noexcept {
  std::size_t written = 0;
  const auto attempt = [&](auto& socket) { return try_write(socket, data.substr(written)); };
  do {
    written += persist(descriptor_, Interest::kWrite, error, where, attempt).size;
  } while (!error && written < data.size());
  return written;
}

void Stream::write(std::string_view data, std::source_location where) {
  std::error_code error;
  write(data, error, where);
  if (error) throw_if(error, "cannot write to a socket");
}

void Stream::shutdown_write() noexcept { shutdown(descriptor_.fd(), SHUT_WR); }

std::string Stream::local_address() const { return SocketAddress::local_of(descriptor_.fd()).to_string(); }
std::string Stream::peer_address() const { return SocketAddress::peer_of(descriptor_.fd()).to_string(); }

Listener::Listener(std::string_view address) {
  if (const auto path = detail::unix_path_of(address)) {
    descriptor_ = detail::listen_on_path(*path);
    return;
  }
  if (const auto fd = detail::inherited_descriptor_of(address)) {
    descriptor_ = detail::adopt_listener(*fd);
    is_inherited_ = true;
    return;
  }
  const auto where = std::source_location::current();
  const detail::HostPort wanted = detail::HostPort::parse(address);
  std::vector<SocketAddress> candidates;
  if (wanted.host.empty()) {
    candidates = {detail::resolve({"::", wanted.port}, where).front(),
                  detail::resolve({"0.0.0.0", wanted.port}, where).front()};
  } else {
    // IPv4 goes first, because clients that try only one address of "localhost" try that one.
    const std::vector<SocketAddress> found = resolve(wanted, where);
    const auto is_ipv4 = [](const SocketAddress& each) { return each.family() == AF_INET; };
    std::ranges::copy_if(found, std::back_inserter(candidates), is_ipv4);
    std::ranges::remove_copy_if(found, std::back_inserter(candidates), is_ipv4);
  }
  std::error_code error;
  for (const SocketAddress& candidate : candidates) {
    error = listen_on(candidate, descriptor_);
    if (error != std::errc::address_family_not_supported && error != std::errc::address_not_available) break;
  }
  throw_if(error, "cannot listen on " + std::string{address});
}

Stream Listener::accept(std::error_code& error, std::source_location where) noexcept {
  Stream stream;
  SocketAddress peer;
  persist(descriptor_, Interest::kRead, error, where,
          [&](auto& socket) { return try_accept(socket, NetAccess::descriptor(stream), peer); });
  return stream;
}

Stream Listener::accept(std::source_location where) {
  std::error_code error;
  Stream stream = accept(error, where);
  if (error) throw_if(error, "cannot accept a connection");
  return stream;
}

std::string Listener::address() const {
  const SocketAddress local = SocketAddress::local_of(descriptor_.fd());
  return local.family() == AF_UNIX ? detail::unix_address_of(descriptor_.fd()) : local.to_string();
}

std::uint16_t Listener::port() const { return SocketAddress::local_of(descriptor_.fd()).port(); }

Stream dial(std::string_view address, std::source_location where) {
  Stream stream;
  if (const auto path = detail::unix_path_of(address)) {
    throw_if_cancelled();
    NetAccess::descriptor(stream) = detail::connect_to_path(*path);
    return stream;
  }
  detail::HostPort wanted = detail::HostPort::parse(address);
  if (wanted.host.empty()) wanted.host = "127.0.0.1";
  throw_if_cancelled();
  const std::error_code error =
      connect_to_any(alternate_families(resolve(wanted, where)), NetAccess::descriptor(stream), where);
  if (error) throw_if(error, "cannot connect to " + std::string{address});
  return stream;
}

Stream dial(std::string_view address, std::error_code& error, std::source_location where) noexcept {
  error.clear();
  try {
    return dial(address, where);
  } catch (const std::system_error& failure) {
    error = failure.code();
  } catch (const std::invalid_argument&) {
    error = error_of(std::errc::invalid_argument);
  } catch (const std::bad_alloc&) {
    error = error_of(std::errc::not_enough_memory);
  } catch (...) {
    error = error_of(std::errc::operation_not_supported);
  }
  // An interruption may be a child's failure, which can be of any type.
  if (is_interrupted(detail::Waiter::current())) error = error_of(std::errc::operation_canceled);
  return {};
}

void wait_readable(int fd, std::error_code& error, std::source_location where) noexcept {
  error = wait_for(fd, Interest::kRead, where);
}

void wait_writable(int fd, std::error_code& error, std::source_location where) noexcept {
  error = wait_for(fd, Interest::kWrite, where);
}

void wait_readable(int fd, std::source_location where) {
  if (const auto error = wait_for(fd, Interest::kRead, where))
    throw_if(error, "cannot wait for a descriptor");
}

void wait_writable(int fd, std::source_location where) {
  if (const auto error = wait_for(fd, Interest::kWrite, where))
    throw_if(error, "cannot wait for a descriptor");
}

}  // namespace weft::net

#include "runtime/net/local_sockets.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <charconv>
#include <climits>
#include <cstring>
#include <stdexcept>

#include "runtime/base/file.h"
#include "runtime/net/address.h"
#include "runtime/net/socket_io.h"

namespace weft::detail {
namespace {

class UnixSocketAddress {
 public:
  explicit UnixSocketAddress(std::string_view path) {
    if (path.empty() || path.size() >= sizeof(address_.sun_path) || path.find('\0') != std::string_view::npos)
      throw std::invalid_argument("a Unix socket's path must have from 1 to 107 bytes, and no NUL");
    path.copy(address_.sun_path, path.size());
  }

  const char* path() const noexcept { return address_.sun_path; }

  // These return zero or an error number.
  int bind(const Descriptor& socket) const noexcept { return use(::bind, socket); }
  int connect(const Descriptor& socket) const noexcept { return use(::connect, socket); }

 private:
  int use(decltype(&::connect) call, const Descriptor& socket) const noexcept {
    return call(socket.fd(), reinterpret_cast<const sockaddr*>(&address_), sizeof(address_)) == 0 ? 0 : errno;
  }

  sockaddr_un address_{.sun_family = AF_UNIX, .sun_path = {}};
};

Descriptor open_unix_socket() {
  const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (fd < 0) throw std::system_error(last_error(), "cannot make a Unix socket");
  return Descriptor{fd};
}

int socket_option(int fd, int name) noexcept {
  int value = -1;
  socklen_t size = sizeof(value);
  return getsockopt(fd, SOL_SOCKET, name, &value, &size) == 0 ? value : -1;
}

}  // namespace

std::optional<std::string_view> unix_path_of(std::string_view address) noexcept {
  if (!address.starts_with(kUnixPrefix)) return std::nullopt;
  const std::string_view path = address.substr(kUnixPrefix.size());
  const bool is_port = !path.empty() && path.find_first_not_of("0123456789") == std::string_view::npos;
  return is_port ? std::nullopt : std::optional{path};
}

std::optional<int> inherited_descriptor_of(std::string_view address) noexcept {
  if (!address.starts_with("fd:")) return std::nullopt;
  int fd = -1;
  const char* last = address.data() + address.size();
  const auto [end, error] = std::from_chars(address.data() + 3, last, fd);
  return error == std::errc{} && end == last && fd >= 0 ? std::optional{fd} : std::nullopt;
}

Descriptor listen_on_path(std::string_view path) {
  const UnixSocketAddress address{path};
  const std::string action = "cannot listen on unix:" + std::string{path};
  Descriptor socket = open_unix_socket();
  int error = address.bind(socket);
  if (struct stat file{}; error == EADDRINUSE && lstat(address.path(), &file) == 0) {
    if (!S_ISSOCK(file.st_mode))
      throw std::system_error(EEXIST, std::generic_category(), action + ", which is not a socket");
    if (address.connect(open_unix_socket()) == ECONNREFUSED)
      error = unlink(address.path()) == 0 ? address.bind(socket) : errno;
  }
  if (error == 0 && listen(socket.fd(), INT_MAX) != 0) error = errno;
  if (error != 0) throw std::system_error(error, std::generic_category(), action);
  return socket;
}

Descriptor connect_to_path(std::string_view path) {
  Descriptor socket = open_unix_socket();
  if (const int error = UnixSocketAddress{path}.connect(socket))
    throw std::system_error(error, std::generic_category(), "cannot connect to unix:" + std::string{path});
  return socket;
}

Descriptor adopt_listener(int fd) {
  const auto require = [fd](bool holds, const char* otherwise) {
    if (!holds) throw std::invalid_argument("cannot listen on fd:" + std::to_string(fd) + ": " + otherwise);
  };
  const int flags = fcntl(fd, F_GETFL);
  const int family = SocketAddress::local_of(fd).family();
  require(flags >= 0, "the descriptor is not open");
  require(socket_option(fd, SO_TYPE) == SOCK_STREAM &&
              (family == AF_INET || family == AF_INET6 || family == AF_UNIX),
          "it is not a TCP or Unix stream socket");
  require(socket_option(fd, SO_ACCEPTCONN) == 1, "the socket is not listening. With systemd, set Accept=no");

  fcntl(fd, F_SETFL, flags | O_NONBLOCK);
  fcntl(fd, F_SETFD, FD_CLOEXEC);
  if (family != AF_UNIX) set_tcp_options(fd);
  return Descriptor{fd};
}

std::string unix_address_of(int fd) {
  sockaddr_un address{};
  socklen_t size = sizeof(address);
  getsockname(fd, reinterpret_cast<sockaddr*>(&address), &size);
  return std::string{kUnixPrefix}.append(address.sun_path,
                                         strnlen(address.sun_path, sizeof(address.sun_path)));
}

}  // namespace weft::detail

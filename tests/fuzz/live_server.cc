#include "tests/fuzz/live_server.h"

#include <fcntl.h>
#include <google/protobuf/wrappers.pb.h>
#include <linux/sockios.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <thread>

#include <weft/grpc.h>

#include "server/pipeline/stats.h"
#include "tests/fuzz/subject.h"

namespace weft::fuzz {
namespace {

using namespace std::chrono_literals;

// It only ends a run that has failed.
constexpr std::chrono::milliseconds kPatience = 60s;

// No outcome may depend on how busy the machine is.
http::ServerOptions patient_options() {
  http::ServerOptions options;
  options.max_header_size = 1024;
  options.max_queue_time.reset();
  options.max_memory = UINT64_MAX;
  options.min_body_rate = 0;
  options.header_timeout = options.body_timeout = options.write_timeout = options.idle_timeout = 1h;
  return options;
}

void check_call(int result, const char* action) {
  if (result < 0) throw std::system_error(detail::last_error(), action);
}

int unix_socket() { return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0); }

}  // namespace

LiveServer& LiveServer::instance() {
  static LiveServer server;
  return server;
}

LiveServer::LiveServer()
    : socket_(unix_socket(), "socket"),
      runtime_({.procs = 1}),
      server_(note(net::Listener{"127.0.0.1:0"}), make_routes(), patient_options()) {
  const sockaddr_un unnamed{.sun_family = AF_UNIX};  // The kernel picks a name.
  check_call(bind(socket_.fd(), reinterpret_cast<const sockaddr*>(&unnamed), sizeof(sa_family_t)), "bind");
  check_call(listen(socket_.fd(), 1), "listen");
  // A Listener is made only for TCP, but the server does not poll it until it runs.
  check_call(dup3(socket_.fd(), listener_fd_, O_CLOEXEC), "dup3");
  running_ = runtime_.async([this] { server_.run(); });
}

net::Listener LiveServer::note(net::Listener listener) {
  listener_fd_ = listener.native_handle();
  return listener;
}

http::Router LiveServer::make_routes() {
  using http::Request;
  using http::Response;
  const auto echo = [this](Request& request, Response& response) {
    const std::string_view body = request.body();
    response.body(body);
    const std::scoped_lock guard{mutex_};
    seen_[std::stoul(std::string{*response.header("X-Number")})].body = body;
  };
  const auto stream = [](Request&, Response& response) {
    response.write("first");
    response.flush();
    response.write(std::string(20'000, 's'));
  };

  // Every conversation ends with a half-close, which would race with the handlers.
  const http::RouteOptions steady{.cancel_on_hang_up = false};
  http::Router routes;
  routes.use([this](Request& request, Response& response, const http::Handler& next) {
    response.header("X-Method", request.method()).header("X-Number", std::to_string(remember(request)));
    next(request, response);
  });
  routes.any("/echo", echo, steady);
  routes.any("/small", echo, {.max_body_size = 16, .cancel_on_hang_up = false});
  routes.any("/stream", stream, steady);
  routes.any("/ignore", [](Request&, Response& response) { response.text("ignored"); }, steady);
  routes.any("/empty", [](Request&, Response& response) { response.status(204); }, steady);
  routes.any("/fail", [](Request&, Response&) { throw http::Error{418, "No."}; }, steady);

  using Bytes = google::protobuf::BytesValue;
  grpc::Service{routes, "fuzz.Echo", {.max_message_size = kMaxGrpcMessage}}
      .unary<Bytes, Bytes>("Say", [](const Bytes& bytes, grpc::Call&) { return bytes; })
      .stream<Bytes, Bytes>("Chat", [](grpc::Stream<Bytes, Bytes>& call) {
        while (const std::optional<Bytes> bytes = call.receive()) call.send(*bytes);
      });
  return routes;
}

std::size_t LiveServer::remember(const http::Request& request) {
  const std::scoped_lock guard{mutex_};
  seen_.push_back({.method = std::string{request.method()},
                   .target = std::string{request.target()},
                   .path = std::string{request.path()},
                   .version = std::string{request.version()},
                   .fields = copy_fields(request.headers())});
  return seen_.size() - 1;
}

int LiveServer::connect() const {
  sockaddr_un name{};
  socklen_t size = sizeof(name);
  check_call(getsockname(socket_.fd(), reinterpret_cast<sockaddr*>(&name), &size), "getsockname");
  const int fd = unix_socket();
  check_call(::connect(fd, reinterpret_cast<const sockaddr*>(&name), size), "connect");
  return fd;
}

std::vector<SeenRequest> LiveServer::settle() {
  for (const auto deadline = std::chrono::steady_clock::now() + kPatience;;
       std::this_thread::sleep_for(20us)) {
    const detail::ServerStats stats = detail::read_stats(server_);
    if (stats.idle_connections + stats.active_connections + stats.requests_in_flight == 0) break;
    require(std::chrono::steady_clock::now() < deadline, "nothing is left of a connection that has closed");
  }
  const std::scoped_lock guard{mutex_};
  return std::exchange(seen_, {});
}

Conversation::Conversation()
    : socket_(LiveServer::instance().connect(), "socket"),
      poller_(epoll_create1(EPOLL_CLOEXEC), "epoll_create1") {
  // An edge of EPOLLOUT comes whenever the server has read the whole of a write.
  epoll_event interest{.events = EPOLLIN | EPOLLOUT | EPOLLET};
  check_call(epoll_ctl(poller_.fd(), EPOLL_CTL_ADD, socket_.fd(), &interest), "epoll_ctl");
}

void Conversation::send(std::string_view bytes) {
  constexpr std::string_view kPrefaceLine = "PRI * HTTP/2.0\r\n";
  first_bytes_ += bytes.substr(0, kPrefaceLine.size() - first_bytes_.size());
  const bool is_undecided = first_bytes_ != kPrefaceLine && kPrefaceLine.starts_with(first_bytes_);
  for (; !is_closed_; await_change()) {
    const ssize_t sent = bytes.empty() ? 0 : ::send(socket_.fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN) return;
    bytes.remove_prefix(std::max<ssize_t>(sent, 0));
    if (bytes.empty() && is_undecided) return;
    int unread = 0;
    check_call(ioctl(socket_.fd(), SIOCOUTQ, &unread), "ioctl");
    if (bytes.empty() && unread <= 1) return;  // The kernel counts one while it gives the edge.
  }
}

bool Conversation::receive() {
  const std::size_t before = received_.size();
  while (!is_closed_ && received_.size() == before) await_change();
  return received_.size() > before;
}

void Conversation::finish() {
  shutdown(socket_.fd(), SHUT_WR);
  while (!is_closed_) await_change();
}

void Conversation::await_change() {
  epoll_event event{};
  require(epoll_wait(poller_.fd(), &event, 1, kPatience.count()) != 0, "the server reads, answers or closes",
          received_);
  std::array<char, 16384> buffer;
  ssize_t size = 0;
  while ((size = read(socket_.fd(), buffer.data(), buffer.size())) > 0) received_.append(buffer.data(), size);
  is_closed_ = size == 0 || errno != EAGAIN;
}

}  // namespace weft::fuzz

// A real Server in this process, and connections to it that control where each of its reads ends.
#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weft/http.h>

#include "runtime/base/file.h"
#include "tests/fuzz/message_model.h"

namespace weft::fuzz {

/// A request, as middleware and its handler saw it.
struct SeenRequest {
  std::string method;
  std::string target;
  std::string path;
  std::string version;
  Fields fields;
  /// If the handler read all of it.
  std::optional<std::string> body;

  bool operator==(const SeenRequest&) const = default;
};

/// Its routes take any method: /echo, /small (16 bytes at most), /stream, /ignore, /empty and /fail. Each
/// response that passed through the middleware names the request's method in X-Method. The gRPC service
/// fuzz.Echo has the methods Say and Chat.
///
/// It listens on a Unix socket. There a writer can tell when its bytes have been read, and a million
/// connections use up no ports.
class LiveServer {
 public:
  static constexpr std::size_t kMaxGrpcMessage = 500;

  static LiveServer& instance();

  int connect() const;

  /// Waits until no connection or request is left, and returns the requests since the last call.
  std::vector<SeenRequest> settle();

 private:
  LiveServer();

  http::Router make_routes();
  net::Listener note(net::Listener listener);
  std::size_t remember(const http::Request& request);

  std::mutex mutex_;
  std::vector<SeenRequest> seen_;
  detail::File socket_;
  int listener_fd_ = -1;
  Runtime runtime_;
  http::Server server_;
  std::optional<Task<void>> running_;
};

/// For a plain thread. A wait that the server never ends is a broken promise.
class Conversation {
 public:
  Conversation();

  /// Returns once the server has read it all, or has closed. It does not wait while the first bytes may still
  /// become HTTP/2's preface, because the server only peeks at those.
  void send(std::string_view bytes);
  /// Waits for more bytes. False if the server has closed instead.
  bool receive();
  /// Says that no more will come, and waits for the server to close.
  void finish();

  const std::string& received() const { return received_; }

 private:
  void await_change();

  detail::File socket_;
  detail::File poller_;
  std::string first_bytes_;
  std::string received_;
  bool is_closed_ = false;
};

}  // namespace weft::fuzz

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include <weft/http/message.h>

#include "runtime/ext/socket.h"
#include "server/message/response_state.h"

namespace weft::detail {

class Successor;
class Transport;

/// Shared, because a request's helpers may outlive its connection.
using SharedCertificate = std::shared_ptr<const http::Request::Certificate>;

/// A connection that has left HTTP. It is the handler's until the handler returns, and is then closed.
struct Upgraded {
  Transport& transport;
  /// What the client had sent after its request.
  std::string_view unread;
};

/// All that a protocol supplies to an Exchange.
class Framing {
 public:
  virtual bool is_secure() const noexcept = 0;
  virtual SocketAddress peer() const noexcept = 0;
  virtual SocketAddress local() const noexcept = 0;
  virtual SharedCertificate client_certificate() const noexcept { return nullptr; }

  // --- For the handler ---

  /// Answers 101, with the reply's headers. Throws as Response::flush does, and 400 if the protocol cannot.
  virtual Upgraded switch_protocols() { throw http::Error{400, "A WebSocket needs HTTP/1.1."}; }
  /// Whether a response can have its connection, and outlive its handler.
  virtual bool can_hand_over() const noexcept { return false; }
  /// After the response's head. If the handler then returns normally, `successor` gets the connection, and
  /// nothing more of the response is sent. Throws as Response::flush does.
  virtual void hand_over(std::unique_ptr<Successor>&& /*successor*/) {}

  // --- For the Pipeline, in this order ---

  /// The socket whose hang-up cancels the request, if the request has one to itself.
  virtual Socket* own_socket() noexcept { return nullptr; }
  /// The context has begun, and the handler is about to be called.
  virtual void on_handler_start() = 0;
  /// The handler has ended, and no helper is inside a call. Also called if on_handler_start() threw.
  virtual void on_handler_end() noexcept = 0;
  /// Acts on the outcome. Returns the status to record, or nothing if the protocol will record it later
  /// itself. In that case it calls stop_following() before it lets another fiber have the exchange.
  virtual std::optional<int> send_reply() noexcept = 0;

 protected:
  ~Framing() = default;

  // --- For the Exchange, which holds its gate during these ---

  virtual std::size_t receive_body(std::span<char> buffer) = 0;
  /// Throws Cancelled if nothing more can be sent.
  virtual void throw_if_unwritable() = 0;
  /// Sends the head if `is_first`, and then the reply's content and `more`.
  virtual void write_part(bool is_first, std::string_view more) = 0;
  virtual void write_interim(const InterimResponse& /*interim*/) {}
  /// Sends kHandlerFailed in the handler's place, or aborts a response that has started.
  virtual void answer_crash() noexcept {}
  /// Sends the whole response straight from the file. False, having done nothing, if the protocol cannot.
  virtual bool write_file(int /*file*/, std::uint64_t /*offset*/, std::uint64_t /*size*/) { return false; }
};

}  // namespace weft::detail

#pragma once

#include <memory>
#include <optional>
#include <string>

#include <weft/http/websocket.h>

#include "server/streaming/stream.h"
#include "server/websocket/frame_reader.h"

namespace weft::detail {

/// The WebSocket protocol. The actor reads one message at a time, and hands it to the program. While that is
/// busy, input stays in the kernel.
class SocketStream : public Stream {
 public:
  using Message = http::WebSocket::Message;
  using Closure = http::WebSocket::Closure;

  /// The http::WebSocket is being destroyed.
  virtual void release() noexcept {}
  virtual std::optional<Message> receive() = 0;
  void close(int code, std::string reason);
  std::optional<Closure> closure();
  std::string_view protocol() const noexcept;

 protected:
  SocketStream(StreamHost& host, const http::WebSocketOptions& options, std::string protocol);
  ~SocketStream();

  /// Before start(): what the client had sent after its request.
  void take_early_input(std::string_view bytes);
  /// On the actor, while the program is not busy. False, leaving the message, if it must try again later.
  virtual bool deliver(Message& message) = 0;

 private:
  /// What few sockets have.
  struct Details {
    const std::string protocol;
    /// For StreamEnd::kClosed. The client's is here before the socket has ended.
    Closure closure;
    TimePoint left_at = kNever;
  };
  struct Input;

  void write_keep_alive() final;
  void write_farewell() final;
  bool drops_write(int error) const noexcept final;
  void maintain() final;
  bool read_farewell() final;

  bool has_message() const noexcept;
  bool can_read() const noexcept;
  bool take_step();
  void read_step();
  void put_input_aside();
  void await_last_messages();
  /// Needs mutex().
  Details& details() { return *(details_ ? details_ : details_ = std::make_unique<Details>()); }

  // These fill the base class's padding.
  bool has_handed_message_ : 1 = false;
  bool awaits_pong_ : 1 = false;
  bool is_input_over_ : 1 = false;
  const std::uint32_t max_message_size_;
  std::unique_ptr<Input> input_;
  std::unique_ptr<Details> details_;  // Guarded by mutex().
};

}  // namespace weft::detail

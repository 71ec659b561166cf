// A gRPC server, as routes beside the HTTP ones. Link weft::grpc. Messages come from plain `protoc
// --cpp_out`.
//
//   weft::grpc::Service shop{routes, "shop.Orders"};
//   shop.unary<OrderId, Order>("Get", [](const OrderId& id, weft::grpc::Call&) { return find_order(id); });
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <weft/http/router.h>

namespace google::protobuf {
class Descriptor;
class MessageLite;
}  // namespace google::protobuf

namespace weft::detail {
class MessageStream;
}  // namespace weft::detail

namespace weft::grpc {

enum class Code : std::uint8_t {
  kOk,
  kCancelled,
  kUnknown,
  kInvalidArgument,
  kDeadlineExceeded,
  kNotFound,
  kAlreadyExists,
  kPermissionDenied,
  kResourceExhausted,
  kFailedPrecondition,
  kAborted,
  kOutOfRange,
  kUnimplemented,
  kInternal,
  kUnavailable,
  kDataLoss,
  kUnauthenticated,
};

/// Throw it to end a call with this status. Middleware and logs see the nearest HTTP status.
class Error : public http::Error {
 public:
  /// Throws std::invalid_argument for kOk.
  Error(Code code, const std::string& message);

  Code code() const noexcept { return code_; }

 private:
  Code code_;
};

/// One call's metadata. The value of a name that ends in "-bin" may be any bytes.
class Call {
 public:
  explicit Call(detail::MessageStream& messages) noexcept : messages_(messages) {}
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  std::optional<std::string> metadata(std::string_view name) const;
  /// Before the first message is sent.
  void add_header(std::string_view name, std::string_view value);
  void add_trailer(std::string_view name, std::string_view value);
  /// For the peer's address, its certificate and the request's id. Do not read its body.
  http::Request& request() const noexcept;

 protected:
  bool read(google::protobuf::MessageLite& message);
  void write(const google::protobuf::MessageLite& message);

 private:
  friend class Service;
  void read_only(google::protobuf::MessageLite& message);
  void write_only(const google::protobuf::MessageLite& message);

  detail::MessageStream& messages_;
};

/// One fiber may receive while another sends. The call ends when its handler returns.
template <class In, class Out>
class Stream : public Call {
 public:
  using Call::Call;

  /// Waits. Nothing means that the client has sent its last message. Throws Error for a bad one.
  std::optional<In> receive() {
    std::optional<In> message{std::in_place};
    if (!read(*message)) message.reset();
    return message;
  }
  /// Small messages are buffered. Beyond that, it waits while the client is not reading.
  void send(const Out& message) { write(message); }
};

struct ServiceOptions {
  /// Of one message from the client, before and after decompression.
  std::size_t max_message_size = std::size_t{4} << 20;
  /// Whether tools such as grpcurl may ask for this service's methods and messages.
  bool reflection = true;
};

/// Adds methods to a Router, or to a group with no prefix. It need not be kept. The first Service also adds
/// the standard health service.
///
/// A call's context ends at the client's deadline, and when the client cancels. The server's request_timeout
/// applies to unary calls only, and `max_body_size` to none.
class Service {
 public:
  /// `name` includes the package. Throws std::invalid_argument for a bad name, or a group that has a prefix.
  Service(http::Router& routes, std::string_view name, const ServiceOptions& options = {});
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;

  /// `handler` takes (const In&, Call&), and returns an Out.
  template <class In, class Out, class Fn>
  Service& unary(std::string_view method, Fn handler, const http::RouteOptions& options = {}) {
    return add(method, {In::descriptor(), Out::descriptor(), false}, options,
               [handler = std::move(handler)](detail::MessageStream& messages) {
                 Call call{messages};
                 In in;
                 call.read_only(in);
                 const Out& out = handler(std::as_const(in), call);
                 call.write_only(out);
               });
  }

  /// For a method whose request, response or both are streams. `handler` takes a Stream<In, Out>&.
  template <class In, class Out, class Fn>
  Service& stream(std::string_view method, Fn handler, const http::RouteOptions& options = {}) {
    return add(method, {In::descriptor(), Out::descriptor(), true}, options,
               [handler = std::move(handler)](detail::MessageStream& messages) {
                 Stream<In, Out> stream{messages};
                 handler(stream);
               });
  }

  struct Signature {
    const google::protobuf::Descriptor* in = nullptr;
    const google::protobuf::Descriptor* out = nullptr;
    bool is_stream = false;
  };

 private:
  Service& add(std::string_view method, Signature signature, const http::RouteOptions& options,
               std::function<void(detail::MessageStream&)> handler);

  http::Router routes_;
  std::string name_;
  ServiceOptions options_;
};

}  // namespace weft::grpc

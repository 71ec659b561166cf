// gRPC's use of HTTP/2: its headers, deadlines and statuses.
#include "server/grpc/method.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <exception>
#include <stdexcept>

namespace weft::detail {
namespace {

using grpc::Code;

// By Code, as google.rpc.Code maps them.
constexpr std::array kHttpStatuses{200, 499, 500, 400, 504, 404, 409, 403, 429,
                                   400, 409, 400, 501, 500, 503, 500, 401};
// Clients limit all trailers to 8 KiB, and encoding may triple this.
constexpr std::size_t kMaxStatusMessage = 2048;

Code code_for(int status) noexcept {
  switch (status) {
    case 401:
      return Code::kUnauthenticated;
    case 403:
      return Code::kPermissionDenied;
    case 404:
      return Code::kNotFound;
    case 408:
    case 504:
      return Code::kDeadlineExceeded;
    case 409:
      return Code::kAborted;
    case 412:
      return Code::kFailedPrecondition;
    case 413:
    case 429:
    case 431:
      return Code::kResourceExhausted;
    case 499:
      return Code::kCancelled;
    case 501:
      return Code::kUnimplemented;
    case 502:
    case 503:
      return Code::kUnavailable;
    default:
      return status < 500 ? Code::kInvalidArgument : Code::kUnknown;
  }
}

Code code_of_failure(int status) noexcept try {
  if (const std::exception_ptr failure = std::current_exception()) std::rethrow_exception(failure);
  return code_for(status);
} catch (const grpc::Error& error) {
  return error.code();
} catch (...) {
  return code_for(status);
}

void begin_grpc_reply(ResponseState& reply) {
  reply.hides_status = true;
  reply.set_header("content-type", "application/grpc");
  reply.set_header("grpc-accept-encoding", "identity,gzip,deflate");
}

}  // namespace

std::vector<const GrpcMethod*> GrpcMethod::all_in(const RouteTable& table) {
  std::vector<const GrpcMethod*> methods;
  for (const Route& route : table.routes()) {
    if (const auto* method = dynamic_cast<const GrpcMethod*>(route.protocol.get())) methods.push_back(method);
  }
  return methods;
}

bool GrpcMethod::has_service(const RouteTable& table, std::string_view service) {
  return std::ranges::any_of(all_in(table), [&](const GrpcMethod* each) { return each->service == service; });
}

void GrpcMethod::add_to(http::Router& routes, http::RouteOptions route_options, Handler handler) const {
  route_options.cancel_on_hang_up = route_options.cancel_on_hang_up.value_or(true);
  const auto self = std::make_shared<const GrpcMethod>(*this);
  const auto answer = [self, handler = std::move(handler)](http::Request& request, http::Response&,
                                                           const RouteTable& table) {
    self->serve(Exchange::of(request), table, handler);
  };
  routes.post(path(), TableAwareHandler{answer}, route_options);
  Route& added = RouteTable::of(routes).routes().back();
  added.protocol = self;
  if (signature.is_stream && !added.options.timeout) added.options.timeout = Duration::max();
}

void GrpcMethod::serve(Exchange& exchange, const RouteTable& table, const Handler& handler) const {
  if (!is_spoken_by(exchange.head))
    throw http::Error{415,
                      "This is a gRPC method, which takes HTTP/2 and the Content-Type application/grpc."};
  begin_grpc_reply(exchange.reply);
  if (signature.is_stream) exchange.become_stream(StreamKind::kGrpc);
  MessageStream messages{exchange, options.max_message_size};
  handler(messages, table);
  exchange.response.trailer("grpc-status", "0");
}

bool GrpcMethod::is_spoken_by(const RequestHead& head) const noexcept {
  const std::string_view type = head.header("content-type").value_or("");
  return head.version.starts_with("HTTP/2") &&
         (type == "application/grpc" || type == "application/grpc+proto");
}

TimePoint GrpcMethod::deadline_of(const RequestHead& head) const noexcept {
  constexpr std::string_view kLetters = "HMSmun";
  constexpr std::array<Duration, 6> kUnits{1h, 1min, 1s, 1ms, 1us, 1ns};
  const std::string_view text = head.header("grpc-timeout").value_or("");
  std::uint32_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  const std::size_t unit =
      error == std::errc{} && end + 1 == text.data() + text.size() ? kLetters.find(*end) : text.npos;
  return unit == text.npos || count > Duration::max() / kUnits[unit] ? kNever
                                                                     : deadline_after(count * kUnits[unit]);
}

// A reply that has not started becomes a head alone, which clients know that they may retry.
void GrpcMethod::end_with_error(ResponseState& reply, int status, std::string_view message) const {
  reply.status = status;
  reply.clear_content();
  reply.promised_length.reset();
  reply.trailers.remove_if_name([](std::string_view field) { return field == "grpc-status"; });
  reply.protocol_error = static_cast<std::uint8_t>(code_of_failure(status));
  reply.trailers.add("grpc-status", std::to_string(reply.protocol_error));
  // A space at either end would make the field malformed.
  reply.trailers.add("grpc-message",
                     percent_encode(message.substr(0, kMaxStatusMessage),
                                    [](unsigned char c) { return c > ' ' && c < 0x7f && c != '%'; }));
  if (reply.started) return;
  begin_grpc_reply(reply);
  reply.trailers.for_each([&](const http::Header& each) { reply.headers.add(each.name, each.value); });
  reply.trailers.clear();
}

void GrpcMethod::count(const ResponseState& reply, int status) const noexcept {
  if (status < 400) return counters_->add(Code::kOk);
  const bool is_in_reply = reply.status == status && reply.protocol_error != 0;
  counters_->add(is_in_reply ? Code{reply.protocol_error} : code_for(status));
}

}  // namespace weft::detail

namespace weft::grpc {

Error::Error(Code code, const std::string& message)
    : http::Error(code == Code::kOk ? throw std::invalid_argument("kOk is no error")
                                    : detail::kHttpStatuses.at(static_cast<std::size_t>(code)),
                  message),
      code_(code) {}

}  // namespace weft::grpc

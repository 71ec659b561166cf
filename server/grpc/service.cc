// The public classes, over protobuf's messages.
#include <google/protobuf/message_lite.h>

#include <algorithm>
#include <cctype>
#include <stdexcept>

#include "server/grpc/method.h"
#include "server/json/external_text.h"

namespace weft::grpc {
namespace {

using google::protobuf::MessageLite;

std::string checked_name(std::string_view name) {
  if (name.empty() || !std::ranges::all_of(
                          name, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.'; }))
    throw std::invalid_argument("'" + std::string{name} +
                                "' is no gRPC name: use letters, digits, '_' and '.'");
  return std::string{name};
}

std::string metadata_value(std::string_view name, std::string_view value) {
  if (!name.ends_with("-bin")) return std::string{value};
  std::string encoded;
  detail::append_base64(value, encoded);
  return encoded.substr(0, encoded.find('='));
}

void parse_message(const std::string& bytes, MessageLite& message) {
  if (!message.ParseFromString(bytes))
    throw Error{Code::kInternal, "The message is not a " + message.GetTypeName() + "."};
}

std::string serialise_message(const MessageLite& message) {
  std::string bytes = detail::MessageStream::blank_prefix();
  if (!message.IsInitialized() || !message.AppendPartialToString(&bytes))
    throw std::invalid_argument("a " + message.GetTypeName() + " lacks a required field, or is over 2 GiB");
  return bytes;
}

}  // namespace

http::Request& Call::request() const noexcept { return messages_.exchange.request; }

std::optional<std::string> Call::metadata(std::string_view name) const {
  std::optional<std::string> value{request().header(name)};
  if (!value || !name.ends_with("-bin")) return value;
  value->resize((value->size() + 3) / 4 * 4, '=');
  std::vector<std::byte> bytes;
  const detail::Type& type = detail::type_of<decltype(bytes)>();
  if (!detail::parse_external(type, *value, &bytes))
    throw Error{Code::kInternal, "The metadata '" + std::string{name} + "' is not in base64."};
  return std::string{type.view(&bytes)};
}

void Call::add_header(std::string_view name, std::string_view value) {
  messages_.exchange.response.add_header(name, metadata_value(name, value));
}

void Call::add_trailer(std::string_view name, std::string_view value) {
  messages_.exchange.response.trailer(name, metadata_value(name, value));
}

bool Call::read(MessageLite& message) {
  const std::optional<std::string> bytes = messages_.receive();
  if (bytes) parse_message(*bytes, message);
  return bytes.has_value();
}

void Call::read_only(MessageLite& message) { parse_message(messages_.receive_only(), message); }

void Call::write(const MessageLite& message) { messages_.send_appended(serialise_message(message), false); }

void Call::write_only(const MessageLite& message) {
  messages_.send_appended(serialise_message(message), true);
}

Service::Service(http::Router& routes, std::string_view name, const ServiceOptions& options)
    : routes_(detail::RouteTable::alias(routes)), name_(checked_name(name)), options_(options) {
  if (!detail::RouteTable::prefix_of(routes).empty())
    throw std::invalid_argument("gRPC clients send no prefix: use a group with the prefix \"\"");
  detail::add_grpc_health(routes);
  if (options.reflection) detail::add_grpc_reflection(routes);
}

Service& Service::add(std::string_view method, Signature signature, const http::RouteOptions& options,
                      std::function<void(detail::MessageStream&)> handler) {
  detail::GrpcMethod{name_, checked_name(method), signature, options_}.add_to(
      routes_, options,
      [handler = std::move(handler)](detail::MessageStream& messages, const detail::RouteTable&) {
        handler(messages);
      });
  return *this;
}

}  // namespace weft::grpc

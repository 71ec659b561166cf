// A gRPC service, with protobuf's own StringValue as its message.
//
//   grpcurl -plaintext -d '"hello"' localhost:8080 demo.Echo/Say

#include <google/protobuf/wrappers.pb.h>

#include <weft/app.h>
#include <weft/grpc.h>

namespace grpc = weft::grpc;
using Text = google::protobuf::StringValue;

Text say(const Text& text, grpc::Call& call) {
  if (const auto note = call.metadata("note-bin")) call.add_trailer("note-bin", *note);
  if (text.value().empty()) throw grpc::Error{grpc::Code::kInvalidArgument, "Say something, 100%: ¿sí?"};
  if (text.value() == "wait") weft::sleep_for(std::chrono::minutes{10});
  return text;
}

// One form serves all three kinds of streaming.
void chat(grpc::Stream<Text, Text>& stream) {
  while (const std::optional<Text> text = stream.receive()) {
    if (text->value() == "bye") return;
    stream.send(say(*text, stream));
  }
}

void add_routes(weft::http::Router& routes) {
  routes.use([](weft::http::Request& request, weft::http::Response& response, const weft::http::Handler& next) {
    if (request.header("user") == "mallory") throw weft::http::Error{403, "Not you."};
    if (request.header("user") == "nobody")
      response.status(429);
    else
      next(request, response);
  });
  grpc::Service{routes, "demo.Echo"}.unary<Text, Text>("Say", say).stream<Text, Text>("Chat", chat);
}

int main(int argc, char** argv) { return weft::app::main(argc, argv, {.name = "echo", .routes = add_routes}); }

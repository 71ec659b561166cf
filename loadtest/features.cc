// A route for each feature that `loadtest/run features grpc` times. peers/features.go has the same ones.

#include <google/protobuf/wrappers.pb.h>

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <weft/app.h>
#include <weft/grpc.h>
#include <weft/http.h>
#include <weft/http/api.h>

namespace features {

namespace http = weft::http;
using Text = google::protobuf::StringValue;

struct Line {
  std::string product;
  std::uint16_t count;
  float price;
};
struct Order {
  std::int64_t customer;
  std::vector<Line> lines;
};

void count_uploaded_bytes(http::Request& request, http::Response& response) {
  std::array<char, 16384> buffer;
  std::size_t total = 0;
  for (auto& part : request.multipart()) {
    while (const std::size_t size = part.read(buffer)) total += size;
  }
  response.text(std::to_string(total));
}

void join_fields(http::Request& request, http::Response& response) {
  std::string joined;
  for (const char* name : {"first", "middle", "last"}) joined += request.form(name).value_or("");
  response.text(joined);
}

void write_in_pieces(http::Request& request, http::Response& response) {
  static const std::string piece(1000, 'x');
  for (int left = std::stoi(std::string{request.param("count")}); left > 0; --left) response.write(piece);
}

void add_routes(http::Router& routes) {
  routes.post("/multipart", count_uploaded_bytes);
  routes.post("/form", join_fields);
  routes.get("/pieces/{count}", write_in_pieces);
  routes.get("/whole/{count}", [](http::Request& request, http::Response& response) {
    response.body(std::string(1000 * std::stoul(std::string{request.param("count")}), 'x'));
  });
  routes.group("/compressed")
      .use(http::compress())
      .post("/echo", [](http::Request& request, http::Response& response) { response.text(request.body()); });
  routes.get("/call",
             [client = std::make_shared<http::Client>()](http::Request& request, http::Response& response) {
               auto answer = client->get(std::string{request.query("url").value_or("")});
               response.text(std::to_string(answer.body().size()));
             });
  // As an upstream, it also stands in for a collector of spans.
  routes.post("/v1/traces", [](http::Request& request, http::Response&) { request.body(); });

  http::Api api{routes, {.title = "Orders", .version = "1"}};
  api.post("/orders", [](http::Body<Order> order) -> Order { return std::move(*order); });

  weft::grpc::Service echo{routes, "demo.Echo"};
  echo.unary<Text, Text>("Say", [](const Text& text, weft::grpc::Call&) { return text; });
  echo.stream<Text, Text>("Chat", [](weft::grpc::Stream<Text, Text>& stream) {
    while (const std::optional<Text> text = stream.receive()) stream.send(*text);
  });
}

}  // namespace features

int main(int argc, char** argv) {
  return weft::app::main(argc, argv, {.name = "features", .routes = features::add_routes});
}

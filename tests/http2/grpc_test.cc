// gRPC where a test must choose the frames. tests/e2e/test_grpc.py has a real client.
#include <google/protobuf/wrappers.pb.h>

#include <weft/grpc.h>

#include "tests/http2/support.h"

namespace weft::http {
namespace {

using namespace std::string_view_literals;
using Text = google::protobuf::StringValue;
using TextStream = grpc::Stream<Text, Text>;

constexpr std::string_view kHello = "\0\0\0\0\7\n\5hello"sv;

Http2Client::Id start_call(Http2Client& client, std::string_view path) {
  return client.start("POST", path, {{"content-type", "application/grpc"}}, kWithBody);
}

TEST(GrpcCall, MayNameAListOfAddressesAsItsAuthority) {
  Router routes;
  grpc::Service{routes, "test.Echo"}.unary<Text, Text>("Say", [](const Text& text, grpc::Call& call) {
    EXPECT_EQ(call.metadata("host"), std::nullopt);
    return text;
  });
  TestServer server{routes};
  Http2Client client{server.server().address()};
  Http2Client::Fields fields{{":authority", "127.0.0.1:1,127.0.0.1:2"}};
  EXPECT_EQ(client.post("/test.Echo/Say", kHello, fields).status, 400);
  fields.emplace_back("content-type", "application/grpc");
  EXPECT_EQ(client.post("/test.Echo/Say", kHello, fields).body, kHello);
}

TEST(GrpcStream, AReceiveThatTimesOutInsideAMessageLosesNothing) {
  std::atomic<int> timeouts{0};
  Router routes;
  grpc::Service{routes, "test.Echo"}.stream<Text, Text>("Chat", [&](TextStream& stream) {
    for (;; ++timeouts) try {
        return stream.send(with_timeout(1ms, [&] { return stream.receive(); }).value_or(Text{}));
      } catch (const TimedOut&) {
        continue;
      }
  });
  TestServer server{routes};
  Http2Client client{server.server().address()};
  const auto id = start_call(client, "/test.Echo/Chat");
  for (const char byte : kHello.substr(0, kHello.size() - 1)) {
    client.send(id, {&byte, 1});
    ASSERT_TRUE(client.ping());
    wait_until([&, before = timeouts.load()] { return timeouts > before + 1; });
  }
  client.send(id, kHello.substr(kHello.size() - 1));
  EXPECT_EQ(client.receive(id).body, kHello);
}

TEST(GrpcStream, ItsClientMayBeSilentOnlyBetweenMessages) {
  Router routes;
  grpc::Service{routes, "test.Echo"}.stream<Text, Text>("Chat", [](TextStream& stream) {
    while (const std::optional<Text> text = stream.receive()) stream.send(*text);
  });
  TestServer server{routes, {.body_timeout = 20ms}};
  Http2Client client{server.server().address()};
  const auto silent = start_call(client, "/test.Echo/Chat");
  for (const auto& [path, sent] : {std::pair{"/test.Echo/Chat", kHello.substr(0, 1)},
                                   {"/test.Echo/Chat", kHello.substr(0, 8)},
                                   {"/grpc.health.v1.Health/Watch", kHello}}) {
    const auto stalled = start_call(client, path);
    client.send(stalled, sent);
    EXPECT_EQ(client.receive(stalled).header("grpc-status"), "4") << path;
  }
  client.send(silent, kHello);
  EXPECT_EQ(client.receive_part(silent), kHello);
}

}  // namespace
}  // namespace weft::http

// One request over HTTP/2, and how it stands to those beside it.
#include <array>
#include <atomic>

#include "tests/http2/support.h"

namespace weft::http {
namespace {

std::string patterned(std::size_t size) {
  std::string bytes(size, '\0');
  for (std::size_t i = 0; i < size; ++i) bytes[i] = static_cast<char>(i % 251);
  return bytes;
}

TEST(Http2Request, HasOneHostAndOneCookieHeader) {
  TestServer server{Router{}.get("/", [](Request& request, Response&) {
    EXPECT_EQ(request.header("Host"), "test");
    EXPECT_EQ(request.header("Cookie"), "a=1; b=2");
    EXPECT_EQ(request.headers().size(), 3);
  })};
  Http2Client client{server.server().address()};
  EXPECT_EQ(client.get("/", {{"cookie", "a=1"}, {"x-any", "v"}, {"cookie", "b=2"}}).status, 200);
}

TEST(Http2Request, ABadOneIsRefusedAndTheConnectionGoesOn) {
  TestServer server{common_routes(), {.max_header_size = 1000, .max_body_size = 3}};
  Http2Client client{server.server().address()};
  EXPECT_EQ(client.get("/a/../b").status, 400);
  EXPECT_EQ(client.get("/", {{"host", "other"}}).status, 400);
  EXPECT_EQ(client.get("/none").status, 404);
  EXPECT_EQ(client.post("/echo", "abcd", {{"content-length", "4"}}).status, 413);
  EXPECT_EQ(client.post("/echo", "abcd").status, 413);
  EXPECT_EQ(client.get("/" + std::string(1000, 'a')).status, 414);
  EXPECT_EQ(client.get("/", {{"expect", "more"}}).status, 417);
  EXPECT_EQ(client.get("/", {{"x-large", std::string(1000, 'a')}}).status, 431);
  EXPECT_EQ(client.receive(client.start("BREW", "/echo")).status, 200);
  EXPECT_EQ(client.post("/echo", "abc").body, "abc");
  const Http2Client::Reply malformed = client.get("/", {{"connection", "close"}});
  if (malformed_request_ends_connection()) {
    EXPECT_EQ(client.await_end().at(0).code, NGHTTP2_PROTOCOL_ERROR);
  } else {
    EXPECT_EQ(malformed.reset, NGHTTP2_PROTOCOL_ERROR);
    EXPECT_EQ(client.get("/").status, 200);
  }
  EXPECT_EQ(refusals(server, RefusalCause::kHeaderSize), 2);
  EXPECT_EQ(refusals(server, RefusalCause::kBodySize), 2);
  EXPECT_EQ(refusals(server, RefusalCause::kMalformed), 4);
  await_in_flight(server, 0);
}

TEST(Http2Request, ThatIsAnsweredUnreadIsAskedToStop) {
  TestServer server{common_routes()};
  Http2Client client{server.server().address()};
  const auto unread = client.start("POST", "/", {{"expect", "100-continue"}}, kWithBody);
  EXPECT_FALSE(client.await_continue(unread));
  const auto reply = client.await_close(unread);
  EXPECT_TRUE(reply.is_complete);
  EXPECT_EQ(reply.reset, NGHTTP2_NO_ERROR);
}

TEST(Http2Request, WhoseUploadStallsStillGetsTheEndOfItsAnswer) {
  TestServer server{Router{}.post("/", [](Request&, Response& response) { response.text("early"); }),
                    {.body_timeout = 50ms}};
  Http2Client client{server.server().address()};
  const auto reply = client.await_close(client.start("POST", "/", {{"content-length", "10"}}, kWithBody));
  EXPECT_EQ(reply.body, "early");
  EXPECT_TRUE(reply.is_complete);
  EXPECT_EQ(reply.reset, NGHTTP2_NO_ERROR);
}

TEST(Http2Request, WhoseUploadIsAbandonedAfterTheAnswerCountsAsAnswered) {
  TestServer server{Router{}.post("/", [](Request&, Response& response) { response.text("early"); })};
  Http2Client client{server.server().address()};
  const auto upload = client.start("POST", "/", {{"content-length", "10"}}, kWithBody);
  EXPECT_EQ(client.receive_part(upload), "early");
  client.reset(upload);
  await_in_flight(server, 0);
  EXPECT_EQ(server.count("/", 200), 1);
}

TEST(Http2Response, HasNoFieldThatIsAboutTheConnection) {
  TestServer server{Router{}.get("/", [](Request&, Response& response) {
    response.header("Keep-Alive", "timeout=5").header("Upgrade", "x").header("Connection", "keep-alive");
    response.status(201).header("X-Mine", "A").header("X-Empty", "").json("{}");
  })};
  using ::testing::Pair;
  const auto reply = Http2Client{server.server().address()}.get("/");
  EXPECT_EQ(reply.status, 201);
  EXPECT_THAT(reply.headers,
              ::testing::ElementsAre(Pair("date", ::testing::EndsWith("GMT")),
                                     Pair("content-type", "application/json"), Pair("x-mine", "A"),
                                     Pair("x-empty", ""), Pair("content-length", "2")));
}

TEST(Http2Response, ToHeadIsCompleteAtItsFlush) {
  TestServer server{Router{}.get("/", [](Request&, Response& response) {
    response.flush();
    sleep_for(1h);
  })};
  Http2Client client{server.server().address()};
  EXPECT_TRUE(client.receive(client.start("HEAD", "/")).is_complete);
  await_count(server, "/", 200);
}

TEST(Http2Response, ThatIsCutResetsOnlyItsStream) {
  TestServer server{common_routes().get("/fail", [](Request&, Response& response) {
    response.write("part");
    response.flush();
    throw Error{502, "Too late."};
  })};
  Http2Client client{server.server().address()};
  EXPECT_EQ(client.get("/fail").reset, NGHTTP2_INTERNAL_ERROR);
  EXPECT_EQ(client.get("/").status, 200);
}

TEST(Http2Deadline, InterruptsAWriteThatWaitsForItsWindow) {
  const auto floods = [](Request&, Response& response) {
    response.write(std::string(2 * kFirstWindow, 'x'));
  };
  TestServer server{Router{}.get("/", floods, {.timeout = 50ms})};
  Http2Client client{server.server().address()};
  const auto id = client.start("GET", "/");
  client.pause(id);
  const auto reply = client.receive(id);
  // On a busy machine the deadline may come before the write.
  EXPECT_TRUE(reply.reset == NGHTTP2_INTERNAL_ERROR || reply.status == 504);
  await_count(server, "/", 504);
}

TEST(Http2Reset, CancelsThatRequestOnly) {
  WaitGroup release{1};
  const Channel<Cause> causes{1};
  Router routes;
  routes.get("/", [&](Request&, Response& response) {
    try {
      release.wait();
      response.text("done");
    } catch (const Cancelled& cancelled) {
      causes.try_send(cancelled.cause());
      throw;
    }
  });
  TestServer server{routes};
  Http2Client client{server.server().address()};
  const auto kept = client.start("GET", "/");
  const auto dropped = client.start("GET", "/");
  await_in_flight(server, 2);
  client.reset(dropped);
  EXPECT_EQ(causes.receive(), Cause::kClientGone);
  await_count(server, "/", 499);
  release.done();
  EXPECT_EQ(client.receive(kept).body, "done");
}

TEST(Http2Reset, LeavesTheHandlerCountedAgainstTheLimit) {
  WaitGroup release{1};
  std::atomic<int> entered{0};
  const auto stubborn = [&](Request&, Response&) {
    ++entered;
    release.wait();
  };
  TestServer server{Router{}.get("/", stubborn, {.cancel_on_hang_up = false}), {.max_streams = 2}, 1};
  Http2Client client{server.server().address()};
  for (int i = 1; i <= 10; ++i) {
    const auto id = client.start("GET", "/");
    wait_until([&] { return entered >= std::min(i, 2); });
    ASSERT_TRUE(client.ping());
    client.reset(id);
  }
  const auto last = client.start("GET", "/");
  ASSERT_TRUE(client.ping());
  EXPECT_EQ(entered, 2);
  release.done();
  EXPECT_EQ(client.receive(last).status, 200);
  EXPECT_EQ(entered, 3);
  await_count(server, "/", 499, 10);
}

TEST(Http2FlowControl, CarriesLargeBodiesBothWaysAtOnce) {
  TestServer server{common_routes()};
  Http2Client client{server.server().address()};
  const std::string body = patterned(700'000);
  std::array<Http2Client::Id, 6> ids{};
  for (auto& id : ids) {
    id = client.start("POST", "/echo", {}, kWithBody);
    client.offer(id, body);
    client.end_body(id);
  }
  for (const auto id : ids) EXPECT_TRUE(client.receive(id).body == body);
}

TEST(Http2FlowControl, AClientThatDoesNotReadStopsThatWriterOnly) {
  constexpr std::size_t kPart = 20'000;
  std::atomic<std::size_t> written{0};
  TestServer server{common_routes().get("/stream", [&](Request&, Response& response) {
    for (int i = 0; i < 50; ++i, written += kPart) response.write(std::string(kPart, 'x'));
  })};
  Http2Client client{server.server().address()};
  const auto slow = client.start("GET", "/stream");
  client.pause(slow);
  std::size_t received = 0;
  while (received < kFirstWindow) received += client.receive_part(slow).value().size();
  EXPECT_EQ(client.get("/bytes/200000").body.size(), 200'000);
  EXPECT_LE(written, kFirstWindow);
  client.resume(slow);
  EXPECT_EQ(received + client.receive(slow).body.size(), 50 * kPart);
}

TEST(Http2FlowControl, AHandlerThatDoesNotReadStopsThatUploadOnly) {
  TestServer server{common_routes()};
  Http2Client client{server.server().address()};
  const std::string body = patterned(300'000);
  const auto unread = client.start("POST", "/wait", {}, kWithBody);
  client.offer(unread, body);
  EXPECT_TRUE(client.post("/echo", body).body == body);
  EXPECT_EQ(client.unsent(unread), body.size() - kFirstWindow);
}

TEST(Http2FlowControl, ALargeResponseTakesTurnsWithASmallOne) {
  constexpr std::size_t kLarge = 32 << 20;  // More than the sockets hold.
  TestServer server{common_routes()};
  Http2Client client{server.server().address(), {.window = NGHTTP2_MAX_WINDOW_SIZE}};
  const auto large = client.start("GET", "/bytes/" + std::to_string(kLarge));
  client.receive_head(large);
  // It is answered while the client reads nothing, and so while the large one waits for the socket.
  const auto small = client.start("GET", "/");
  const auto behind = client.start("GET", "/wait");
  wait_until([&] { return server.count("/", 200) + server.stats().requests_in_flight == 3; });
  EXPECT_EQ(client.receive(small).body, "hello");
  EXPECT_FALSE(client.peek(large).is_complete);
  client.reset(behind);
  EXPECT_EQ(client.receive(large).body.size(), kLarge);
}

TEST(Http2FlowControl, EndlessResponsesInSmallPartsTakeTurnsWithALaterOne) {
  TestServer server{common_routes().get("/parts", [](Request&, Response& response) {
    for (const std::string part(16'000, 'x');; response.flush()) response.write(part);
  })};
  Http2Client client{server.server().address(), {.window = NGHTTP2_MAX_WINDOW_SIZE}};
  const auto first = client.start("GET", "/parts");
  for (int i = 0; i < 30; ++i) client.start("GET", "/parts");
  await_in_flight(server, 31);
  const auto small = client.start("GET", "/");
  client.receive_head(small);
  std::ignore = client.receive_part(first);
  for (std::size_t got = 0; !client.peek(small).is_complete; got += client.receive_part(first)->size())
    ASSERT_LT(got, 4 << 20);
}

TEST(Http2FlowControl, AWindowThatStaysShutOrDripsResetsItsStream) {
  TestServer server{common_routes(), {.write_timeout = 100ms}};
  Http2Client client{server.server().address(), {.window = 1}};
  const auto shut = client.start("GET", "/bytes/100");
  client.pause(shut);
  EXPECT_EQ(client.receive(shut).reset, NGHTTP2_CANCEL);

  const auto drips = client.start("GET", "/bytes/1000");
  while (!client.receive_part(drips).value_or("").empty()) sleep_for(2ms);
  EXPECT_EQ(client.peek(drips).reset, NGHTTP2_CANCEL);
  EXPECT_EQ(refusals(server, RefusalCause::kSlowReader), 2);
  await_count(server, "/bytes/{size}", 499, 2);
}

}  // namespace
}  // namespace weft::http

// An HTTP/2 connection's life: how it rests, and the ways in which it ends.
#include <functional>

#include "tests/http2/support.h"

namespace weft::http {
namespace {

using Id = Http2Client::Id;

constexpr std::string_view kGetRoot = "\x82\x86\x84\x01\x01x";  // GET http://x/, in HPACK.
constexpr std::uint8_t kWhole = NGHTTP2_FLAG_END_HEADERS | NGHTTP2_FLAG_END_STREAM;

void await_connections(const TestServer& server, std::uint64_t idle, std::uint64_t active,
                       std::source_location where = std::source_location::current()) {
  const auto has_them = [&] {
    const auto stats = server.stats();
    return stats.idle_connections == idle && stats.active_connections == active;
  };
  wait_until(has_them, where);
}

std::string preface() { return NGHTTP2_CLIENT_MAGIC + Http2Client::frame(NGHTTP2_SETTINGS, 0, 0); }

std::string read_to_end(net::Stream& stream) {
  std::string all;
  std::string part(4096, '\0');
  std::error_code error;
  while (const std::size_t size = stream.read(part, error)) all.append(part, 0, size);
  return all;
}

std::string goaway(Id last_stream, nghttp2_error_code code) {
  const std::string payload{0, 0, 0, static_cast<char>(last_stream), 0, 0, 0, static_cast<char>(code)};
  return Http2Client::frame(NGHTTP2_GOAWAY, 0, 0, payload);
}

TEST(Http2Connection, IsActiveOnlyWhileItHasStreams) {
  TestServer server{common_routes()};
  Http2Client client{server.server().address()};
  const Id id = client.start("GET", "/wait");
  await_in_flight(server, 1);
  await_connections(server, 0, 1);
  client.reset(id);
  await_connections(server, 1, 0);
  EXPECT_EQ(client.get("/").body, "hello");
}

TEST(Http2Connection, ServesManyStreamsOnManyProcessors) {
  TestServer server{common_routes(), {}, 4};
  Http2Client client{server.server().address()};
  for (int round = 0; round < 10; ++round) {
    std::vector<Id> ids(100);
    for (std::size_t i = 0; i < ids.size(); ++i) ids[i] = client.start("GET", "/bytes/" + std::to_string(i));
    for (std::size_t i = 0; i < ids.size(); ++i) ASSERT_EQ(client.receive(ids[i]).body.size(), i);
  }
  await_count(server, "/bytes/{size}", 200, 1000);
}

TEST(Http2Connection, ItsEndCancelsItsRequests) {
  TestServer server{common_routes()};
  Http2Client client{server.server().address()};
  client.start("GET", "/wait");
  client.start("GET", "/wait");
  client.pause(client.start("GET", "/bytes/100000"));
  await_in_flight(server, 3);
  client.stream().close();
  await_count(server, "/wait", 499, 2);
  await_count(server, "/bytes/{size}", 499);
  await_connections(server, 0, 0);
}

TEST(Http2Connection, AnswersAClientThatDripsAndHalfCloses) {
  TestServer server{common_routes()};
  net::Stream stream = net::dial(server.server().address());
  for (const char byte : preface() + Http2Client::frame(NGHTTP2_HEADERS, kWhole, 1, kGetRoot))
    stream.write({&byte, 1});
  stream.shutdown_write();
  EXPECT_THAT(read_to_end(stream), ::testing::EndsWith("hello" + goaway(1, NGHTTP2_NO_ERROR)));
}

TEST(Http2Connection, EndsAtABrokenRule) {
  TestServer server{common_routes()};
  net::Stream stream = net::dial(server.server().address());
  stream.write("PRI * HTTP/2.0\r\n\r\nXX\r\n\r\n");
  EXPECT_TRUE(read_to_end(stream).ends_with(
      Http2Client::frame(NGHTTP2_GOAWAY, 0, 0, std::string{0, 0, 0, 0, 0, 0, 0, NGHTTP2_PROTOCOL_ERROR})));

  Http2Client client{server.server().address()};
  client.stream().write(Http2Client::frame(NGHTTP2_DATA, 0, 0, "x"));
  EXPECT_EQ(client.await_end().at(0).code, NGHTTP2_PROTOCOL_ERROR);
  EXPECT_EQ(refusals(server, RefusalCause::kMalformed), 2);
}

std::string request(Id id, std::uint8_t flags = kWhole) {
  return Http2Client::frame(NGHTTP2_HEADERS, flags, id, kGetRoot);
}

std::string cancel(Id id) {
  return Http2Client::frame(NGHTTP2_RST_STREAM, 0, id, std::string{0, 0, 0, NGHTTP2_CANCEL});
}

/// Sends the frames on a new connection and half-closes it. Returns the code of the server's GOAWAY.
std::optional<std::uint32_t> goaway_code_after(TestServer& server, const std::string& frames) {
  net::Stream stream = net::dial(server.server().address());
  stream.write(preface() + frames);
  stream.shutdown_write();
  const std::string received = read_to_end(stream);
  for (std::string_view rest = received; rest.size() >= 9;) {
    const auto byte = [&](std::size_t i) -> std::uint32_t { return static_cast<unsigned char>(rest.at(i)); };
    if (byte(3) == NGHTTP2_GOAWAY) return byte(16);
    rest = rest.substr(9 + (byte(1) << 8 | byte(2)));
  }
  return std::nullopt;
}

TEST(Http2Connection, EndsAtAStreamIdThatWasSkipped) {
  TestServer server{common_routes()};
  const std::string padded =
      Http2Client::frame(NGHTTP2_HEADERS, kWhole | NGHTTP2_FLAG_PADDED, 1, '\0' + std::string{kGetRoot});
  EXPECT_EQ(goaway_code_after(server, request(5) + request(3)), NGHTTP2_PROTOCOL_ERROR);
  EXPECT_EQ(goaway_code_after(server, request(3) + padded), NGHTTP2_PROTOCOL_ERROR);
  EXPECT_EQ(goaway_code_after(server, request(1) + request(7) + request(11) + request(5) + request(13)),
            NGHTTP2_PROTOCOL_ERROR);
  EXPECT_EQ(refusals(server, RefusalCause::kMalformed), 3);
  EXPECT_EQ(goaway_code_after(server, request(3) + request(9) + request(11)), NGHTTP2_NO_ERROR);
}

TEST(Http2Connection, EndsAtAPriorityFrameForStreamZero) {
  TestServer server{common_routes()};
  const auto priority = [](Id id) {
    return Http2Client::frame(NGHTTP2_PRIORITY, 0, id, std::string{0, 0, 0, 3, 15});
  };
  EXPECT_EQ(goaway_code_after(server, priority(0)), NGHTTP2_PROTOCOL_ERROR);
  // The frame neither opens a stream nor skips one, and RFC 9113 lets stream 3 depend on itself.
  EXPECT_EQ(goaway_code_after(server, priority(9) + priority(3) + request(1)), NGHTTP2_NO_ERROR);
}

TEST(Http2Connection, ObjectsToFramesAfterTheEndOfARequest) {
  TestServer server{common_routes()};
  for (const std::string& late : {Http2Client::frame(NGHTTP2_DATA, 0, 1, "x"), request(1)}) {
    Http2Client client{server.server().address()};
    const Id id = client.start("GET", "/wait");
    client.stream().write(late);
    const std::optional<std::uint32_t> reset = client.await_close(id).reset;
    EXPECT_EQ(reset ? *reset : client.goaways().at(0).code, NGHTTP2_STREAM_CLOSED);
  }
}

TEST(Http2Connection, DiscardsFramesOfClosedStreams) {
  TestServer server{common_routes(), {.max_streams = 1}};
  const auto rest_of = [](Id id) {
    return Http2Client::frame(NGHTTP2_DATA, 0, id, "x") +
           Http2Client::frame(NGHTTP2_HEADERS, kWhole, id, std::string{0, 1, 'a', 1, 'b'});
  };
  // The client resets stream 3, and the server refuses stream 7.
  const std::string frames = request(3, NGHTTP2_FLAG_END_HEADERS) + request(7, NGHTTP2_FLAG_END_HEADERS) +
                             cancel(3) + request(11) + rest_of(3) + rest_of(7);
  EXPECT_EQ(goaway_code_after(server, frames), NGHTTP2_NO_ERROR);
  await_count(server, "/", 200);
}

TEST(Http2Connection, EndsAtAFieldOfMoreThan64KiB) {
  TestServer server{common_routes(), {.max_header_size = std::size_t{256} * 1024}};
  Http2Client client{server.server().address()};
  const std::string largest(65536, '~');  // Huffman coding does not shorten this character.
  EXPECT_EQ(client.get("/", {{"a", largest}, {"b", largest}}).status, 200);
  client.start("GET", "/", {{"a", largest + '~'}});
  EXPECT_EQ(client.await_end().at(0).code, NGHTTP2_COMPRESSION_ERROR);
}

TEST(Http2Timeout, AnIdleConnectionEndsHoweverItPings) {
  TestServer server{common_routes(), {.idle_timeout = 30ms}};
  Http2Client client{server.server().address()};
  const Id id = client.start("GET", "/");
  while (client.ping()) sleep_for(5ms);
  EXPECT_EQ(client.peek(id).body, "hello");
  ASSERT_EQ(client.goaways().size(), 1);
  EXPECT_EQ(client.goaways()[0].last_stream, id);
  EXPECT_EQ(client.goaways()[0].code, NGHTTP2_NO_ERROR);
}

TEST(Http2Timeout, AnUnusedConnectionEndsAtTheHeaderTimeout) {
  TestServer server{common_routes(), {.header_timeout = 30ms, .idle_timeout = 1h}};
  net::Stream stream = net::dial(server.server().address());
  stream.write(preface());
  read_to_end(stream);
  await_connections(server, 0, 0);
}

TEST(Http2Timeout, AnUnfinishedHeadGets408AndEndsTheConnection) {
  TestServer server{common_routes(), {.header_timeout = 300ms, .idle_timeout = 1h}};
  net::Stream stream = net::dial(server.server().address());
  stream.write(preface() + Http2Client::frame(NGHTTP2_HEADERS, 0, 1, kGetRoot));
  EXPECT_THAT(read_to_end(stream), ::testing::HasSubstr("did not arrive in time"));
  EXPECT_EQ(refusals(server, RefusalCause::kSlowHeader), 1);
  await_count(server, "unmatched", 408);
}

TEST(Http2Timeout, AFullSocketEndsTheConnection) {
  TestServer server{common_routes(), {.write_timeout = 50ms}};
  Http2Client client{server.server().address(), {.window = NGHTTP2_MAX_WINDOW_SIZE}};
  client.start("GET", "/bytes/32000000");
  await_count(server, "/bytes/{size}", 499);
  await_connections(server, 0, 0);
  EXPECT_EQ(refusals(server, RefusalCause::kSlowReader), 1);
}

TEST(Http2Connection, HearsAResetWhileItsSocketIsFull) {
  TestServer server{common_routes(), {.write_timeout = 1h}};
  Http2Client client{server.server().address(), {.window = NGHTTP2_MAX_WINDOW_SIZE}};
  client.receive_head(client.start("GET", "/bytes/32000000"));
  const Id id = client.start("GET", "/wait");
  await_in_flight(server, 2);
  client.reset(id);
  await_count(server, "/wait", 499);
}

TEST(Http2Connection, MakesRoomWhenItIsIdle) {
  TestServer server{common_routes(), {.max_connections = 1}};
  Http2Client first{server.server().address()};
  EXPECT_EQ(first.get("/").status, 200);
  EXPECT_EQ(server.get("/").status, 200);
  EXPECT_EQ(first.await_end().at(0).code, NGHTTP2_NO_ERROR);
}

TEST(Http2Shutdown, ServesARequestThatCrossedItsGoaway) {
  WaitGroup release{1};
  TestServer server{common_routes().get("/held", [&](Request&, Response&) { release.wait(); })};
  Http2Client client{server.server().address()};
  const Id held = client.start("GET", "/held");
  await_in_flight(server, 1);
  server.server().shutdown();
  const Id crossing = client.start("GET", "/");  // The client has read nothing yet.
  EXPECT_EQ(client.receive(crossing).body, "hello");
  while (client.goaways().size() < 2) ASSERT_TRUE(client.ping());
  EXPECT_EQ(client.goaways()[0].last_stream, INT32_MAX);
  EXPECT_EQ(client.goaways()[1].last_stream, crossing);
  release.done();
  EXPECT_EQ(client.receive(held).status, 200);
  client.await_end();
  server.running().get();
}

TEST(Http2Shutdown, CancelsWhatIsLeftAtItsTimeout) {
  TestServer server{common_routes(), {.shutdown_timeout = 10ms}};
  Http2Client client{server.server().address()};
  const Id waits = client.start("GET", "/wait");
  const Id reads = client.start("POST", "/echo", {}, kWithBody);
  const Id stalled = client.start("GET", "/bytes/100000");
  client.pause(stalled);
  client.receive_head(stalled);
  await_in_flight(server, 3);
  server.server().shutdown();
  EXPECT_EQ(client.receive(waits).status, 503);
  EXPECT_EQ(client.receive(reads).status, 503);
  EXPECT_FALSE(client.receive(stalled).is_complete);
  server.running().get();
}

TEST(Http2Connection, SaysGoawayWhenItIsOldOrAHandlerAsks) {
  Router routes = common_routes().get(
      "/close", [](Request&, Response& response) { response.header("Connection", "close").text("hello"); });
  TestServer old{routes, {.max_connection_age = 1ns}};
  TestServer young{routes};
  for (const auto& [server, target] : {std::pair{&old, "/"}, {&young, "/close"}}) {
    Http2Client client{server->server().address()};
    const Id id = client.start("GET", target);
    EXPECT_EQ(client.receive(id).body, "hello");
    ASSERT_FALSE(client.goaways().empty());
    EXPECT_EQ(client.goaways()[0].code, NGHTTP2_NO_ERROR);
  }
}

struct Flood {
  const char* name;
  std::string opening;
  std::function<std::string(Id)> next;
};

void PrintTo(const Flood& flood, std::ostream* out) { *out << flood.name; }

Flood repeating(const char* name, std::string opening, std::string frame) {
  return {name, std::move(opening), [frame = std::move(frame)](Id) { return frame; }};
}

std::vector<Flood> floods() {
  const auto headers = [](std::uint8_t flags, Id id, std::string_view block = kGetRoot) {
    return Http2Client::frame(NGHTTP2_HEADERS, flags, id, block);
  };
  const std::string one{0, 0, 0, 1};
  // A field of 3,000 bytes goes into the table, and each byte that follows stands for it.
  const std::string bomb =
      std::string{kGetRoot} + "\x40\x01x\x7f\xb9\x16" + std::string(3000, 'a') + std::string(1000, '\xbe');
  const auto data = [](Id id, std::size_t size) {
    return Http2Client::frame(NGHTTP2_DATA, 0, id, std::string(size, 'x'));
  };
  const auto upload = [=](Id id) {
    return headers(NGHTTP2_FLAG_END_HEADERS, id, "\x83\x86\x04\x05/wait\x01\x01x");  // POST http://x/wait
  };
  const std::string ping = Http2Client::frame(NGHTTP2_PING, 0, 0, "12345678");
  const std::string settings = Http2Client::frame(NGHTTP2_SETTINGS, 0, 0);
  return {
      {"ResetsAfterAByte", "", [=](Id id) { return upload(id) + data(id, 1) + cancel(id); }},
      {"ResetsAfterLargeBodies", "", [=](Id id) { return upload(id) + data(id, 4096) + cancel(id); }},
      repeating("PingsAmongBytes", upload(1), data(1, 1) + ping),
      repeating("MixedFramesAmongBytes", upload(1), data(1, 5) + ping + settings + data(1, 0)),
      repeating("PaddingOnly", upload(1),
                Http2Client::frame(NGHTTP2_DATA, NGHTTP2_FLAG_PADDED, 1, std::string{1, 0})),
      {"Resets", "",
       [=](Id id) { return headers(kWhole, id) + Http2Client::frame(NGHTTP2_RST_STREAM, 0, id, one); }},
      {"MalformedRequests", "", [=](Id id) { return headers(kWhole, id, "\x82"); }},
      {"HeaderBombs", "", [=](Id id) { return id == 1 ? headers(kWhole, id, bomb) : ""; }},
      repeating("Continuations", headers(0, 1), Http2Client::frame(NGHTTP2_CONTINUATION, 0, 1)),
      repeating("Pings", "", Http2Client::frame(NGHTTP2_PING, 0, 0, "12345678")),
      repeating("Settings", "", Http2Client::frame(NGHTTP2_SETTINGS, 0, 0)),
      repeating("EmptyData", headers(NGHTTP2_FLAG_END_HEADERS, 1), Http2Client::frame(NGHTTP2_DATA, 0, 1)),
      repeating("WindowUpdates", "", Http2Client::frame(NGHTTP2_WINDOW_UPDATE, 0, 0, one)),
      repeating("Priorities", "", Http2Client::frame(NGHTTP2_PRIORITY, 0, 3, one + "x")),
      repeating("UnknownFrames", "", Http2Client::frame(0xee, 0, 0)),
  };
}

class Http2Flood : public ::testing::TestWithParam<Flood> {};

TEST_P(Http2Flood, EndsThatConnectionOnly) {
  if (std::string_view{GetParam().name} == "MalformedRequests" && malformed_request_ends_connection())
    GTEST_SKIP() << "this nghttp2 ends the connection at the first of them";
  TestServer server{
      common_routes().post("/wait", [](Request&, Response&) { sleep_for(1h); }, {.cancel_on_hang_up = true})};
  Http2Client bystander{server.server().address()};
  ASSERT_EQ(bystander.get("/").status, 200);

  std::string bytes = preface() + GetParam().opening;
  for (Id id = 1; id < 20'000; id += 2) bytes += GetParam().next(id);
  net::Stream stream = net::dial(server.server().address());
  std::error_code ignored;
  stream.write(bytes, ignored);
  stream.shutdown_write();  // So that the connection ends even if the flood goes unnoticed.
  read_to_end(stream);
  EXPECT_EQ(refusals(server, RefusalCause::kFlood), 1);
  await_connections(server, 1, 0);
  EXPECT_EQ(bystander.get("/").status, 200);
}

INSTANTIATE_TEST_SUITE_P(Of, Http2Flood, ::testing::ValuesIn(floods()), ::testing::PrintToStringParamName());

TEST(Http2Connection, OpeningAWindowByteByByteIsAFlood) {
  TestServer server{common_routes()};
  Http2Client client{server.server().address(), {.window = 1}};
  const Id id = client.start("GET", "/bytes/5000");
  const std::string frame = Http2Client::frame(0xee, 0, 0);
  const std::string ignored = frame + frame + frame;
  std::error_code error;
  for (auto part = client.receive_part(id); part && !part->empty(); part = client.receive_part(id))
    client.stream().write(ignored, error);
  EXPECT_EQ(refusals(server, RefusalCause::kFlood), 1);
}

TEST(Http2Connection, AnUploadInTinyFramesIsNoFlood) {
  TestServer server{common_routes()};
  Http2Client client{server.server().address()};
  const Id id = client.start("POST", "/echo", {}, kWithBody);
  for (int i = 0; i < 10'000; ++i) client.send(id, "x");
  client.end_body(id);
  EXPECT_EQ(client.receive(id).body.size(), 10'000);
}

TEST(Http2Connection, TinyFramesThatCrossTheEndOfTheirStreamAreNoFlood) {
  TestServer server{common_routes()};
  Http2Client client{server.server().address()};
  const Id answered = client.start("POST", "/missing", {}, kWithBody);
  ASSERT_EQ(client.receive(answered).status, 404);
  const Id reset = client.start("POST", "/missing", {}, kWithBody);
  std::string frames;
  for (int i = 0; i < 5000; ++i) frames += Http2Client::frame(NGHTTP2_DATA, 0, answered, "x");
  client.stream().write(frames);
  ASSERT_EQ(client.await_close(reset).reset, NGHTTP2_NO_ERROR);
  client.stream().write(frames);
  EXPECT_EQ(client.get("/").status, 200);
}

TEST(Http2Connection, ADownloadThroughASmallWindowIsNoFlood) {
  TestServer server{common_routes()};
  Http2Client client{server.server().address(), {.window = 256}};
  EXPECT_EQ(client.get("/bytes/1000000").body.size(), 1'000'000);
}

TEST(Http2Connection, LeavingStreamedResponsesIsNoFlood) {
  TestServer server{Router{}.get("/", [](Request&, Response& response) {
    response.write("x");
    response.flush();
    sleep_for(1h);
  })};
  Http2Client client{server.server().address()};
  for (int i = 0; i < 3000; ++i) {
    const Id id = client.start("GET", "/");
    ASSERT_EQ(client.receive_part(id), "x");
    client.reset(id);
  }
}

TEST(Http2Connection, ABusyClientThatAlsoPingsAndResetsIsNoFlood) {
  TestServer server{common_routes(), {.max_streams = 3}};
  Http2Client client{server.server().address()};
  for (int i = 0; i < 3000; ++i) {
    client.reset(client.start("GET", "/wait"));
    ASSERT_TRUE(client.ping());
    ASSERT_EQ(client.get("/").status, 200);
  }
}

}  // namespace
}  // namespace weft::http

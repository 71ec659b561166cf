#include <array>
#include <functional>
#include <string>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "server/sse/event_format.h"
#include "tests/http2/client.h"
#include "tests/server/test_server.h"

namespace weft::http {
namespace {

using ::testing::HasSubstr;
using namespace std::chrono_literals;

Router events_route(const std::function<void(EventStream&)>& talk, const EventStreamOptions& options = {}) {
  return Router{}.get("/", [=](Request& request, Response& response) {
    EventStream events{request, response, options};
    talk(events);
  });
}

void wait_for_end(EventStream& events) { events.wait(); }
void sleep_through(EventStream& /*events*/) { sleep_for(Duration::max()); }

RawClient listen_to(const TestServer& server) {
  RawClient client = server.connect();
  client.send(RawClient::request("GET", "/"));
  EXPECT_EQ(client.receive_head().status, 200);
  EXPECT_EQ(client.receive_chunk(), ":\n\n");
  return client;
}

TEST(Event, NoDataCanPassForAField) {
  EXPECT_EQ(detail::format_event({.data = " a\r\nid: 1\rb\n\n", .name = "n", .id = "7"}),
            "event: n\nid: 7\ndata:  a\ndata: id: 1\ndata: b\ndata: \ndata: \n\n");
  EXPECT_EQ(detail::format_event({}), "data: \n\n");
  EXPECT_THROW(detail::format_event({.name = "a\rb"}), std::invalid_argument);
  EXPECT_THROW(detail::format_event({.id = {"a\0", 2}}), std::invalid_argument);
  EXPECT_THROW(Broadcast{}.publish("\xff"), std::invalid_argument);
}

TEST(EventStream, SendsAllThatIsQueuedAndLeavesTheConnectionUsable) {
  const Broadcast news;
  TestServer server{events_route(
      [&](EventStream& events) {
        events.send({.data = "own", .id = "1"});
        news.publish("a");
        news.publish({.data = "b", .name = "last"});
      },
      {.broadcast = news, .retry = 2s})};
  RawClient client = server.connect();
  for (int i = 0; i < 2; ++i) {
    const Reply reply = client.get("/");
    EXPECT_THAT(reply.head, HasSubstr("Content-Type: text/event-stream\r\n"));
    EXPECT_EQ(reply.body, "retry: 2000\n\nid: 1\ndata: own\n\ndata: a\n\nevent: last\ndata: b\n\n");
    EXPECT_TRUE(reply.is_complete);
  }
}

TEST(EventStream, FinishesABroadcastThatIsOnItsWayWhenTheHandlerReturns) {
  const Broadcast news;
  const std::string large(100'000, 'x');  // More than a window.
  const Channel<int> may_return;
  const Channel<int> has_ended;
  TestServer server{events_route(
      [&](EventStream&) {
        go([has_ended] {
          EXPECT_THROW(sleep_for(Duration::max()), Cancelled);
          has_ended.close();
        });
        news.publish(large);
        may_return.receive();
      },
      {.broadcast = news})};
  Http2Client client{server.server().address()};
  const auto feed = client.start("GET", "/");
  client.pause(feed);
  std::string body;
  while (body.find('x') == std::string::npos) body += client.receive_part(feed).value();
  may_return.close();
  has_ended.receive();
  client.resume(feed);
  const auto rest = client.receive(feed);
  EXPECT_TRUE(rest.is_complete);
  EXPECT_TRUE(body + rest.body == ":\n\ndata: " + large + "\n\n");
}

TEST(EventStream, FreesEarlierFibersOfTheServersTimeoutAndStillSeesTheClientGo) {
  const auto handler = [](Request& request, Response& response) {
    WaitGroup opened{1};
    auto earlier = async([&] {
      opened.wait();
      return Context::current().deadline();
    });
    const EventStream events{request, response, {.keep_alive = 1h}};
    opened.done();
    EXPECT_EQ(earlier.get(), std::nullopt);
    sleep_for(Duration::max());
  };
  TestServer server{Router{}.get("/", handler), {.request_timeout = 1h}};
  listen_to(server).stream().close();
  wait_until([&] { return server.count("/", 499) == 1; });
}

TEST(EventStream, EndsAtOnceForHead) {
  TestServer server{events_route(wait_for_end)};
  RawClient client = server.connect();
  client.send(RawClient::request("HEAD", "/"));
  EXPECT_EQ(client.receive_head().status, 200);
  EXPECT_EQ(client.get("/next").status, 404);
}

TEST(EventStream, ADrainEndsItWholeWhateverTheHandlerWaitsFor) {
  for (const auto talk : {wait_for_end, sleep_through}) {
    TestServer server{events_route(talk), {.shutdown_timeout = 1h}};
    RawClient client = listen_to(server);
    server.server().shutdown();
    EXPECT_EQ(client.receive_chunk(), "");
    client.stream().close();
    server.running().get();
    EXPECT_EQ(server.count("/", 200), 1U);
  }
}

Http2Client::Id listen_on(Http2Client& client) {
  const Http2Client::Id id = client.start("GET", "/");
  EXPECT_EQ(client.receive_head(id).header("content-type"), "text/event-stream");
  EXPECT_EQ(client.receive_part(id), ":\n\n");
  return id;
}

TEST(EventStreamOnHttp2, EndsByAResetOrADrain) {
  const Broadcast news;
  TestServer server{events_route(wait_for_end, {.broadcast = news}), {.shutdown_timeout = 1h}};
  Http2Client client{server.server().address()};
  const Http2Client::Id kept = listen_on(client);
  client.reset(listen_on(client));
  wait_until([&] { return news.subscribers() == 1; });
  news.publish("a");
  EXPECT_EQ(client.receive_part(kept), "data: a\n\n");
  server.server().shutdown();
  EXPECT_TRUE(client.receive(kept).is_complete);
}

TEST(EventStreamOnHttp2, ADrainEndsItWholeThoughTheHandlerIsCancelled) {
  TestServer server{events_route(sleep_through), {.shutdown_timeout = 1h}};
  Http2Client client{server.server().address()};
  const Http2Client::Id id = listen_on(client);
  server.server().shutdown();
  EXPECT_TRUE(client.receive(id).is_complete);
  wait_until([&] { return server.count("/", 200) == 1; });
}

/// For streams in the middle of a write: of a broadcast, or of the handler's own.
class DrainOfStalledStreams : public ::testing::Test {
 protected:
  struct Feed {
    Http2Client::Id id;
    std::string body = {};
  };

  Router routes() const {
    return events_route(wait_for_end).get("/{how}", [this](Request& request, Response& response) {
      const Broadcast news;
      EventStream events{request, response, {.broadcast = news}};
      request.param("how") == "publish" ? void(news.publish(large)) : events.send(large);
      events.wait();
    });
  }

  static Feed stall(Http2Client& client, std::string_view target) {
    Feed feed{client.start("GET", target)};
    client.pause(feed.id);
    while (feed.body.find('x') == std::string::npos) feed.body += client.receive_part(feed.id).value();
    return feed;
  }

  const std::string large = std::string(100'000, 'x');  // More than a window.
};

TEST_F(DrainOfStalledStreams, LetsTheirWritesFinish) {
  TestServer server{routes(), {.shutdown_timeout = 1h}};
  RawClient idle = listen_to(server);
  Http2Client client{server.server().address()};
  const std::array feeds{stall(client, "/publish"), stall(client, "/send")};

  server.server().shutdown();
  EXPECT_EQ(idle.receive_chunk(), "");
  for (const Feed& feed : feeds) {
    client.resume(feed.id);
    const auto rest = client.receive(feed.id);
    EXPECT_TRUE(rest.is_complete);
    EXPECT_TRUE(feed.body + rest.body == ":\n\ndata: " + large + "\n\n");
  }
}

TEST_F(DrainOfStalledStreams, CutsThemWhileOtherRequestsStillHaveTime) {
  const auto echo = [](Request& request, Response& response) { response.text(request.body()); };
  TestServer server{routes().post("/", echo), {.write_timeout = 1h, .shutdown_timeout = 10s}};
  Http2Client client{server.server().address()};
  const std::array feeds{stall(client, "/publish"), stall(client, "/send")};
  RawClient other = server.connect();
  other.send("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\n\r\n");
  wait_until([&] { return server.stats().requests_in_flight == 3; });

  server.server().shutdown();
  for (const Feed& feed : feeds) EXPECT_TRUE(client.receive(feed.id).reset.has_value());
  other.send("a");
  EXPECT_EQ(other.receive().body, "a");
}

TEST(EventStreamOnHttp2, ASlowStreamIsDroppedAndItsNeighbourIsNot) {
  const Broadcast news;
  TestServer server{events_route(wait_for_end, {.broadcast = news, .max_backlog = 50'000})};
  Http2Client client{server.server().address()};
  client.pause(listen_on(client));
  const Http2Client::Id reader = listen_on(client);
  const std::string text(10'000, 'x');
  while (news.dropped() == 0) {
    news.publish(text);
    for (std::size_t size = 0; size < text.size() + 8;) size += client.receive_part(reader).value().size();
  }
  wait_until([&] { return news.subscribers() == 1; });
  news.publish("on");
  EXPECT_EQ(client.receive_part(reader), "data: on\n\n");
}

TEST(EventStreamOnHttp2, OutlivesTheServersTimeout) {
  WaitGroup deadline_passed{1};
  Router routes = events_route([&](EventStream& events) {
    deadline_passed.wait();
    events.send("late");
  });
  routes.get("/wait", [](Request&, Response&) { sleep_for(1h); });
  TestServer server{routes, {.request_timeout = 500ms}};
  Http2Client client{server.server().address()};
  const Http2Client::Id id = listen_on(client);
  EXPECT_EQ(client.get("/wait").status, 504);  // So the earlier request's deadline has passed too.
  deadline_passed.done();
  const Http2Client::Reply reply = client.receive(id);
  EXPECT_THAT(reply.body, ::testing::EndsWith("data: late\n\n"));
  EXPECT_TRUE(reply.is_complete);
}

}  // namespace
}  // namespace weft::http

#include <functional>
#include <string>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/push/peer.h"

namespace weft::http {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using namespace std::chrono_literals;

Router socket_route(const std::function<void(WebSocket&)>& talk, const WebSocketOptions& options = {},
                    const RouteOptions& route = {}) {
  const auto handler = [=](Request& request, Response& response) {
    WebSocket socket{request, response, options};
    talk(socket);
  };
  return Router{}.get("/", handler, route);
}

void echo_all(WebSocket& socket) {
  while (const auto message = socket.receive())
    message->is_binary ? socket.send_binary(message->data) : socket.send(message->data);
}

void sleep_on(WebSocket& /*socket*/) { sleep_for(Duration::max()); }

TEST(WebSocket, EchoesEachFormOfLengthAndWhatCameWithTheHandshake) {
  TestServer server{socket_route(echo_all)};
  Peer peer{server, "", masked(kTextFrame, "early")};
  EXPECT_THAT(peer.head, HasSubstr("Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n"));
  EXPECT_EQ(peer.receive(), Frame(kTextFrame, "early"));
  for (const std::size_t size : {0, 125, 126, 65535, 65536}) {
    peer.send(kBinaryFrame, std::string(size, '\xff'));
    EXPECT_TRUE(peer.receive() == Frame(kBinaryFrame, std::string(size, '\xff'))) << size;
  }
}

TEST(WebSocket, A426NamesUpgradeAsAConnectionOption) {
  TestServer server{socket_route(echo_all)};
  RawClient client = server.connect();
  EXPECT_THAT(client.get("/").head, HasSubstr("\r\nConnection: Upgrade\r\n"));
  EXPECT_THAT(client.get("/", "Sec-WebSocket-Version: 8\r\n" + upgrade_headers).head,
              HasSubstr("\r\nConnection: Upgrade\r\n"));
  client.send("GET /missing HTTP/1.1\r\nHost: a\r\n\r\n");
  EXPECT_THAT(client.receive().head, ::testing::Not(HasSubstr("Upgrade")));
  EXPECT_THAT(server.get("/", "Connection: close\r\n").head, HasSubstr("\r\nConnection: Upgrade, close\r\n"));
}

TEST(WebSocket, RefusesWhatIsNoHandshake) {
  TestServer server{socket_route(echo_all)};
  const auto with = [&](const std::string& first) { return server.get("/", first + upgrade_headers); };
  EXPECT_EQ(server.get("/").status, 426);
  EXPECT_THAT(with("Sec-WebSocket-Version: 8\r\n").head, HasSubstr("Sec-WebSocket-Version: 13"));
  EXPECT_EQ(with("Sec-WebSocket-Key: short\r\n").status, 400);
  EXPECT_EQ(with("Content-Length: 1\r\n").status, 400);
}

TEST(WebSocket, AdmitsItsOwnOriginAndThoseListed) {
  TestServer server{socket_route(echo_all, {.origins = {"https://app.example"}})};
  const auto status = [&](const std::string& origin) {
    return Peer{server, "Origin: " + origin + "\r\n"}.head.substr(9, 3);
  };
  for (const char* origin : {"http://test", "https://TEST:443", "https://app.example"})
    EXPECT_EQ(status(origin), "101") << origin;
  for (const char* origin :
       {"http://test:81", "http://test.example", "http://app.example", "null", "test", ""})
    EXPECT_EQ(status(origin), "403") << origin;
}

TEST(WebSocket, ChoosesItsOwnBestSubprotocol) {
  TestServer server{
      socket_route([](WebSocket& socket) { socket.send(socket.protocol()); }, {.protocols = {"v2", "v1"}})};
  Peer both{server, "Sec-WebSocket-Protocol: v1\r\nSec-WebSocket-Protocol: v3, v2\r\n"};
  EXPECT_THAT(both.head, HasSubstr("Sec-WebSocket-Protocol: v2\r\n"));
  EXPECT_EQ(both.receive(), Frame(kTextFrame, "v2"));
  EXPECT_THAT((Peer{server, "Sec-WebSocket-Protocol: v3\r\n"}.head), Not(HasSubstr("WebSocket-Protocol")));
}

TEST(WebSocket, ReportsTheClientsCloseAfterAllThatCameBeforeIt) {
  const Channel<std::string> seen{4};
  WaitGroup client_has_left{1};
  TestServer server{socket_route([&](WebSocket& socket) {
    client_has_left.wait();
    std::string all;
    while (const auto message = socket.receive()) all += message->data;
    const Shield shield;
    seen.send(all + std::to_string(socket.closure()->code) + socket.closure()->reason);
  })};
  Peer peer{server, "", masked(kTextFrame, "a")};
  peer.send(kTextFrame, "b");
  peer.send(kCloseFrame, big_endian(4000, 2) + "bye");
  peer.stream().close();
  client_has_left.done();
  EXPECT_EQ(seen.receive(), "ab4000bye");
}

TEST(WebSocket, AnswersPingsAndClosesForAHandlerThatNeverReceives) {
  TestServer server{socket_route(sleep_on)};
  Peer peer{server};
  for (const char* payload : {"one", "two"}) {
    peer.send(kPingFrame, payload);
    EXPECT_EQ(peer.receive(), Frame(kPongFrame, payload));
  }
  peer.send(kCloseFrame);
  EXPECT_EQ(peer.receive(), Frame(kCloseFrame, ""));
  EXPECT_EQ(peer.receive(), Frame{});
  peer.stream().close();
  wait_until([&] { return server.count("/", 101) == 1; });
}

TEST(WebSocket, AnswersAPingThatWasBehindTheLastMessageReceived) {
  WaitGroup queued{1};
  const auto receive_once = [&](WebSocket& socket) {
    queued.wait();
    socket.receive();
    sleep_on(socket);
  };
  TestServer server{socket_route(receive_once, {.keep_alive = 1h}), {}, 1};
  Peer peer{server};
  peer.stream().write(masked(kPingFrame, "before") + masked(kTextFrame, "a") + masked(kPingFrame, "behind"));
  EXPECT_EQ(peer.receive(), Frame(kPongFrame, "before"));
  queued.done();
  EXPECT_EQ(peer.receive(), Frame(kPongFrame, "behind"));
}

TEST(WebSocket, OneFiberReceivesWhileOthersSend) {
  constexpr int kEach = 20;
  const std::string large(100'000, 'x');
  TestServer server{socket_route([&](WebSocket& socket) {
    TaskGroup senders;
    for (int i = 0; i < 3; ++i) {
      senders.spawn([&] {
        for (int sent = 0; sent < kEach; ++sent) socket.send_binary(large);
      });
    }
    echo_all(socket);
  })};
  Peer peer{server};
  for (int i = 0; i < kEach; ++i) peer.send(kTextFrame, std::to_string(i));
  for (int i = 0, echoes = 0; i < 4 * kEach; ++i) {
    const Frame frame = peer.receive();
    ASSERT_TRUE(frame == Frame(kBinaryFrame, large) || frame == Frame(kTextFrame, std::to_string(echoes++)));
  }
}

TEST(WebSocket, ATimeoutInsideAFrameLosesNothing) {
  TestServer server{socket_route([](WebSocket& socket) {
    try {
      const Timeout limit{10ms};
      socket.receive();
    } catch (const Cancelled& cancelled) {
      socket.send(cancelled.what());
    }
    echo_all(socket);
  })};
  const std::string frame = masked(kTextFrame, "whole");
  Peer peer{server, "", frame.substr(0, 8)};
  EXPECT_EQ(peer.receive(), Frame(kTextFrame, "deadline"));
  peer.stream().write(frame.substr(8));
  EXPECT_EQ(peer.receive(), Frame(kTextFrame, "whole"));
}

TEST(WebSocket, TheCloseCodeSaysHowTheHandlerEnded) {
  TestServer server{socket_route(
      [](WebSocket& socket) {
        const std::string order = socket.receive().value_or(WebSocket::Message{}).data;
        if (order == "throw") throw Error{500, "as asked"};
        if (order != "close") return;
        EXPECT_THROW(socket.close(1006), std::invalid_argument);
        EXPECT_THROW(socket.close(1000, std::string(124, 'x')), std::invalid_argument);
        EXPECT_THROW(socket.send("\xff"), std::invalid_argument);
        socket.close(4321, "as asked");
        EXPECT_THROW(socket.send("late"), Cancelled);
      },
      {.max_message_size = 6})};
  const auto code_after = [&](const char* order) {
    return Peer{server, "", masked(kTextFrame, order)}.agree_to_close();
  };
  EXPECT_EQ(code_after("return"), 1000);
  EXPECT_EQ(code_after("throw"), 1011);
  EXPECT_EQ(code_after("close"), 4321);
  EXPECT_EQ(code_after("\xff"), 1007);
  EXPECT_EQ(code_after("too long"), 1009);
  EXPECT_EQ(refused(server, detail::RefusalCause::kMessageSize), 1U);
}

TEST(WebSocket, PingsASilentClientAndLetsGoOfOneThatStaysSo) {
  for (const auto talk : {echo_all, sleep_on}) {
    TestServer server{socket_route(talk, {.keep_alive = 20ms})};
    Peer peer{server};
    EXPECT_EQ(peer.receive(), Frame(kPingFrame, ""));
    EXPECT_EQ(peer.receive(), Frame{});
  }
}

TEST(WebSocket, KeepsPingingWhileAPongWouldBeStuckBehindAMessage) {
  TestServer server{socket_route(sleep_on, {.keep_alive = 10ms})};
  Peer peer{server, "", masked(kTextFrame, "never received")};
  for (int i = 0; i < 3; ++i) EXPECT_EQ(peer.receive(), Frame(kPingFrame, ""));
}

TEST(WebSocket, ADrainClosesItWhateverTheHandlerWaitsFor) {
  for (const auto talk : {echo_all, sleep_on}) {
    TestServer server{socket_route(talk), {.shutdown_timeout = 1h}};
    Peer peer{server};
    server.server().shutdown();
    EXPECT_EQ(peer.agree_to_close(), 1001);
    server.running().get();
    EXPECT_EQ(server.count("/", 101), 1U);
  }
}

TEST(WebSocket, IsFreeOfTheServersTimeoutButNotOfOneThatWasMeantForIt) {
  const auto tell_deadline = [](WebSocket& socket) {
    socket.send(Context::current().deadline() ? "bound" : "free");
  };
  const auto verdict = [](const Router& routes) {
    TestServer server{routes, {.request_timeout = 1h}};
    return Peer{server}.receive().second;
  };
  EXPECT_EQ(verdict(socket_route(tell_deadline)), "free");
  EXPECT_EQ(verdict(socket_route(tell_deadline).use([](auto& request, auto& response, auto& next) {
              const ContextValue<int> user{7};
              next(request, response);
            })),
            "free");
  EXPECT_EQ(verdict(socket_route(tell_deadline).use([](auto& request, auto& response, auto& next) {
              const Timeout limit{2h};
              next(request, response);
            })),
            "bound");
  EXPECT_EQ(verdict(socket_route(tell_deadline, {}, {.timeout = 2h})), "bound");
}

TEST(WebSocket, ADeadlineClosesItInGoodOrder) {
  TestServer server{Router{}.get("/", [](Request& request, Response& response) {
    const Timeout limit{20ms};
    WebSocket socket{request, response};
    sleep_on(socket);
  })};
  EXPECT_EQ(Peer{server}.agree_to_close(), 1001);
}

TEST(WebSocket, ReceivesWhileABroadcastIsStuckOnItsWay) {
  const Broadcast news;
  const Channel<std::string> received{1};
  TestServer server{socket_route([&](WebSocket& socket) {
    socket.subscribe(news);
    constexpr std::size_t kMoreThanSocketsHold = 20'000'000;
    news.publish(std::string(kMoreThanSocketsHold, 'x'));
    received.send(socket.receive().value().data);
  })};
  Peer peer{server};
  peer.send(kTextFrame, "hello");
  EXPECT_EQ(received.receive(), "hello");
}

TEST(WebSocket, ItsSenderClosesItAndAnEmptyOneDoesNothing) {
  const Channel<WebSocket::Sender> senders{1};
  TestServer server{socket_route([&](WebSocket& socket) {
    senders.send(socket.sender());
    sleep_on(socket);
  })};
  Peer peer{server};
  const WebSocket::Sender sender = senders.receive().value();
  EXPECT_THROW(sender.send("\xff"), std::invalid_argument);
  EXPECT_TRUE(sender.send_binary("\xff"));
  sender.close(4000);
  EXPECT_EQ(peer.receive(), Frame(kBinaryFrame, "\xff"));
  EXPECT_EQ(peer.agree_to_close(), 4000);
  EXPECT_FALSE(WebSocket::Sender{}.send("lost"));
}

TEST(Broadcast, DropsOnlyTheSubscriberThatDoesNotRead) {
  const Broadcast news;
  TestServer server{socket_route(echo_all, {.broadcast = news, .max_backlog = 300'000}),
                    {.write_timeout = 1h}};
  const Peer stuck{server};
  Peer reader{server};
  for (int i = 0; news.dropped() == 0; ++i) {
    const std::string text = std::to_string(i) + std::string(100'000, 'x');
    news.publish(text);
    ASSERT_TRUE(reader.receive() == Frame(kTextFrame, text));
  }
  wait_until([&] { return server.count("/", 101) == 1; });
  EXPECT_EQ(news.publish("on"), 1U);
  EXPECT_EQ(reader.receive(), Frame(kTextFrame, "on"));
  EXPECT_EQ(news.dropped(), 1U);
  EXPECT_EQ(refused(server, detail::RefusalCause::kSlowSubscriber), 1U);
}

}  // namespace
}  // namespace weft::http

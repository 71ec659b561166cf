// WebSockets and event streams that outlive their handlers.
#include <atomic>
#include <functional>
#include <list>
#include <memory>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <weft/channel.h>
#include <weft/http/middleware.h>
#include <weft/tenant.h>

#include "runtime/sched/worker.h"
#include "tests/push/peer.h"

namespace weft::http {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using namespace std::chrono_literals;

using OnMessage = std::function<void(WebSocket&, const std::string&)>;

/// Calls a function for each message, and reports each close.
struct Script final : WebSocket::Callbacks {
  explicit Script(OnMessage its_action) : action(std::move(its_action)) {}

  void on_message(WebSocket& socket, WebSocket::Message message) override { action(socket, message.data); }
  void on_close(const WebSocket::Closure& closure) override {
    sleep_for(1ms);  // It may wait, even in a drain.
    codes.send(closure.code);
  }
  int next_close_code() { return codes.receive().value(); }

  OnMessage action;
  Channel<int> codes{1000};
};

std::shared_ptr<Script> script(OnMessage action) { return std::make_shared<Script>(std::move(action)); }

void send_back(WebSocket& socket, const std::string& text) { socket.send(text); }

void wait_for_ever(WebSocket& socket, const std::string& text) {
  socket.send(text);
  sleep_for(Duration::max());
}

Router accepting(const std::shared_ptr<WebSocket::Callbacks>& callbacks, const WebSocketOptions& options = {},
                 const RouteOptions& route = {}) {
  const auto handler = [=](Request& request, Response& response) {
    WebSocket::accept(request, response, callbacks, options);
  };
  return Router{}.get("/", handler, route);
}

void expect_echo(Peer& peer, const std::string& text) {
  peer.send(kTextFrame, text);
  EXPECT_TRUE(peer.receive() == Frame(kTextFrame, text)) << text.size();
}

TEST(HibernatingSocket, EchoesWhatCameEarlyInPiecesOrInBulk) {
  const auto callbacks = script(send_back);
  TestServer server{accepting(callbacks)};
  Peer peer{server, "", masked(kTextFrame, "early")};
  EXPECT_EQ(peer.receive(), Frame(kTextFrame, "early"));
  for (const std::size_t size : {0, 125, 126, 4090, 65536, 500'000})
    expect_echo(peer, std::string(size, 'x'));

  const std::string fragments = masked(1, "in ") + masked(kPingFrame, "?") + masked(kFin, "pieces");
  for (const char byte : fragments) peer.stream().write({&byte, 1});
  EXPECT_EQ(peer.receive(), Frame(kPongFrame, "?"));
  EXPECT_EQ(peer.receive(), Frame(kTextFrame, "in pieces"));

  std::string bulk;
  for (int i = 0; i < 1000; ++i) bulk += masked(kTextFrame, std::to_string(i));
  peer.stream().write(bulk);
  for (int i = 0; i < 1000; ++i) ASSERT_EQ(peer.receive(), Frame(kTextFrame, std::to_string(i)));

  peer.send(kCloseFrame, big_endian(4000, 2));
  EXPECT_EQ(peer.receive(), Frame(kCloseFrame, big_endian(4000, 2)));
  peer.stream().close();
  EXPECT_EQ(callbacks->next_close_code(), 4000);
  EXPECT_EQ(server.count("/", 101), 1);
}

TEST(HibernatingSocket, KeepsItsOwnStateAndRunsCallbacksThatWaitInOrder) {
  struct Counter final : WebSocket::Callbacks {
    void on_open(WebSocket& socket) override {
      sleep_for(2ms);
      socket.send(std::string{socket.protocol()});
    }
    void on_message(WebSocket& socket, WebSocket::Message message) override {
      sleep_for(std::chrono::milliseconds{std::stoi(message.data)});
      socket.send(std::to_string(++count) + ":" + message.data);
    }
    int count = 0;
  };
  TestServer server{Router{}.get("/", [](Request& request, Response& response) {
    WebSocket::accept(request, response, std::make_shared<Counter>(), {.protocols = {"count"}});
  })};
  for (int client = 0; client < 2; ++client) {
    Peer peer{server, "Sec-WebSocket-Protocol: count\r\n", masked(kTextFrame, "5") + masked(kTextFrame, "0")};
    for (const char* text : {"count", "1:5", "2:0"}) EXPECT_EQ(peer.receive(), Frame(kTextFrame, text));
  }
}

TEST(HibernatingSocket, CallbacksHaveTheValuesAndTenantOfItsMiddleware) {
  struct User {
    std::string name;
  };
  Router routes;
  routes.use([](Request& request, Response& response, const Handler& next) {
    const ContextValue<User> user{{std::string{request.header("X-User").value()}}};
    const Tenant tenant{"acme", {.weight = 3}};
    next(request, response);
  });
  routes.get("/", [](Request& request, Response& response) {
    WebSocket::accept(request, response, script([](WebSocket& socket, const std::string&) {
                        const detail::TenantSlot& tenant = *detail::Worker::current()->fiber()->job->tenant();
                        socket.send(Context::current().value<User>()->name + " " + tenant.name() + " " +
                                    std::to_string(static_cast<int>(tenant.weight)) + " " +
                                    detail::current_request_id());
                      }));
  });
  TestServer server{routes};
  for (const std::string name : {"ann", "bob"}) {
    Peer peer{server, "X-User: " + name + "\r\nX-Request-Id: abc\r\n", masked(kTextFrame, "")};
    EXPECT_EQ(peer.receive(), Frame(kTextFrame, name + " acme 3 abc"));
  }
}

TEST(HibernatingSocket, CallbacksLeaveTheLatestWeightOfTheirTenant) {
  Router routes;
  routes.get("/", [](Request& request, Response& response) {
    const Tenant tenant{"acme", {.weight = std::stod(std::string{request.header("Weight").value()})}};
    WebSocket::accept(request, response, script([](WebSocket& socket, const std::string&) {
                        const detail::TenantSlot& own = *detail::Worker::current()->fiber()->job->tenant();
                        socket.send(std::to_string(static_cast<int>(own.weight)));
                      }));
  });
  TestServer server{routes};
  Peer old{server, "Weight: 3\r\n"};
  const Peer latest{server, "Weight: 5\r\n"};
  old.send(kTextFrame);
  EXPECT_EQ(old.receive(), Frame(kTextFrame, "5"));
}

TEST(HibernatingSocket, NeverOpensIfMiddlewareThrowsAfterTheHandler) {
  const Broadcast news;
  Router routes = accepting(script(send_back), {.broadcast = news});
  routes.use([](Request& request, Response& response, const Handler& next) {
    next(request, response);
    throw Error{403, "No."};
  });
  TestServer server{routes};
  EXPECT_EQ(Peer{server}.receive(), Frame{});
  EXPECT_EQ(news.subscribers(), 0);
}

TEST(HibernatingSocket, GetsBroadcastsAndPongsWhileACallbackWaitsAndACloseCancelsIt) {
  const Broadcast news;
  const auto callbacks = script(wait_for_ever);
  TestServer server{accepting(callbacks, {.broadcast = news})};
  Peer peer{server};
  expect_echo(peer, "now wait");
  news.publish("news");
  EXPECT_EQ(peer.receive(), Frame(kTextFrame, "news"));
  peer.send(kPingFrame, "there?");
  EXPECT_EQ(peer.receive(), Frame(kPongFrame, "there?"));
  peer.send(kCloseFrame);
  EXPECT_EQ(peer.receive().first, kCloseFrame);
  peer.stream().close();
  EXPECT_EQ(callbacks->next_close_code(), 1005);
}

TEST(HibernatingSocket, AHangUpCancelsACallbackThoughMessagesWaitBehindIt) {
  const auto callbacks = script(wait_for_ever);
  TestServer server{accepting(callbacks)};
  {
    Peer peer{server};
    expect_echo(peer, "now wait");
    peer.send(kTextFrame, "more");
  }
  EXPECT_EQ(callbacks->next_close_code(), 1006);
}

TEST(HibernatingSocket, HelpersSendBesideTheirCallbackAndEndWithIt) {
  std::atomic<int> helpers{0};
  TestServer server{accepting(script([&](WebSocket& socket, const std::string& text) {
    EXPECT_EQ(helpers, 0);
    Channel<int> sent{8};
    for (int i = 0; i < 8; ++i) {
      ++helpers;
      go([&helpers, &socket, sent, text] {
        socket.send(text);
        sent.send(0);
        EXPECT_THROW(sleep_for(Duration::max()), Cancelled);
        --helpers;
      });
    }
    for (int i = 0; i < 8; ++i) sent.receive();
  }))};
  Peer peer{server};
  for (const char letter : {'a', 'b'}) {
    const std::string text(300'000, letter);
    peer.send(kTextFrame, text);
    for (int i = 0; i < 8; ++i) EXPECT_TRUE(peer.receive() == Frame(kTextFrame, text));
  }
}

TEST(HibernatingSocket, TheCloseCodeSaysWhyItEnded) {
  const auto callbacks = script([](WebSocket& socket, const std::string& text) {
    if (text == "close") return socket.close(4001);
    socket.receive();  // It throws.
  });
  TestServer server{accepting(callbacks, {.max_message_size = 10})};
  for (const auto& [text, code] :
       {std::pair{"close", 4001}, {"receive", 1011}, {"far too long", 1009}, {"\xff", 1007}}) {
    Peer peer{server, "", masked(kTextFrame, text)};
    EXPECT_EQ(peer.agree_to_close(), code);
    EXPECT_EQ(callbacks->next_close_code(), code);
  }
}

TEST(HibernatingSocket, ManyThatEndAtOnceWaitForOnCloseWithoutAStack) {
  constexpr int kSockets = 300;
  struct Costly final : WebSocket::Callbacks {
    void on_message(WebSocket& socket, WebSocket::Message message) override { socket.send(message.data); }
    void on_close(const WebSocket::Closure& /*closure*/) override {
      for (const TimePoint end = now() + 2ms; now() < end;) {
      }
      most_waiting =
          std::max<int>(most_waiting, detail::Worker::current()->scheduler().admission_counts().waiting);
      closed.send(0);
    }
    std::atomic<int> most_waiting{0};
    Channel<int> closed{kSockets};
  };
  const auto callbacks = std::make_shared<Costly>();
  TestServer server{accepting(callbacks), {}, 1};
  std::list<Peer> peers;
  for (int i = 0; i < kSockets; ++i) expect_echo(peers.emplace_back(server), "hello");
  peers.clear();
  for (int i = 0; i < kSockets; ++i) callbacks->closed.receive();
  EXPECT_LT(callbacks->most_waiting, kSockets / 3);
}

TEST(HibernatingSocket, PingsASilentClientAndLetsGoOfOneThatStaysSo) {
  const auto callbacks = script(send_back);
  TestServer server{accepting(callbacks, {.keep_alive = 20ms})};
  Peer peer{server};
  EXPECT_EQ(peer.receive().first, kPingFrame);
  EXPECT_EQ(peer.receive(), Frame{});
  EXPECT_EQ(callbacks->next_close_code(), 1006);
}

TEST(HibernatingSocket, ADrainOrTheRoutesTimeoutClosesItWhateverItDoes) {
  const auto callbacks = script(wait_for_ever);
  TestServer server{accepting(callbacks)};
  Peer idle{server};
  Peer busy{server};
  expect_echo(busy, "now wait");
  server.server().shutdown();
  EXPECT_EQ(idle.agree_to_close(), 1001);
  EXPECT_EQ(busy.agree_to_close(), 1001);
  server.running().get();
  EXPECT_EQ(callbacks->next_close_code(), 1001);

  TestServer timed{accepting(script(send_back), {}, {.timeout = 300ms})};
  EXPECT_EQ(Peer{timed}.agree_to_close(), 1001);
}

TEST(HibernatingSocket, IsNeitherEvictedNorTimedOutAndADrainFreesItsPlace) {
  TestServer server{accepting(script(send_back)),
                    {.max_connections = 1, .idle_timeout = 1ms, .shutdown_timeout = 1h}};
  Peer peer{server};
  RawClient next = server.connect();
  next.send(RawClient::request("GET", "/missing"));
  sleep_for(20ms);
  expect_echo(peer, "still here");
  server.server().shutdown();
  EXPECT_EQ(peer.agree_to_close(), 1001);
  EXPECT_EQ(next.receive().status, 404);
}

TEST(HibernatingSocket, IsDroppedIfItDoesNotReadWhoeverIsStuckInTheWrite) {
  for (const bool is_callback_stuck : {false, true}) {
    const Broadcast news;
    const std::string text(100'000, 'x');
    const auto callbacks = script([&](WebSocket& socket, const std::string&) {
      socket.send("ready");
      while (is_callback_stuck) socket.send(text);
    });
    TestServer server{accepting(callbacks, {.broadcast = news}), {.write_timeout = 1h}};
    Peer peer{server, "", masked(kTextFrame, "")};
    peer.receive();
    wait_until([&] { return news.publish(text) == 0; });
    EXPECT_EQ(callbacks->next_close_code(), 1008);
    EXPECT_EQ(refused(server, detail::RefusalCause::kSlowSubscriber), 1);
  }
}

TEST(Broadcast, ReachesMoreSubscribersThanItWakesAtOnceInOrderWhileOthersComeAndGo) {
  const Broadcast news;
  TestServer server{accepting(script(send_back), {.broadcast = news}), {}, 4};
  std::vector<std::unique_ptr<Peer>> peers(300);
  for (auto& peer : peers) peer = std::make_unique<Peer>(server);
  for (int round = 0; round < 20; ++round) {
    for (int i = 0; i < 3; ++i) news.publish(std::to_string(round * 3 + i));
    peers.erase(peers.begin() + round * 7);
    for (auto& peer : peers) {
      for (int i = 0; i < 3; ++i)
        ASSERT_EQ(peer->receive(), Frame(kTextFrame, std::to_string(round * 3 + i)));
    }
    peers.push_back(std::make_unique<Peer>(server));
  }
}

struct Greeter final : EventStream::Callbacks {
  void on_open(EventStream& stream) override { stream.send("hello"); }
  void on_close() override { closed.send(0); }

  Channel<int> closed{10};
};

Router event_route(const std::shared_ptr<Greeter>& greeter, const EventStreamOptions& options) {
  return Router{}.get("/", [=](Request& request, Response& response) {
    EventStream::accept(request, response, greeter, options);
  });
}

TEST(HibernatingEventStream, SendsEventsUncompressedAndEndsWholeInADrain) {
  const Broadcast news;
  const auto greeter = std::make_shared<Greeter>();
  TestServer server{event_route(greeter, {.broadcast = news}).use(compress())};
  RawClient client = server.connect();
  client.send(RawClient::request("GET", "/", "Accept-Encoding: gzip\r\n"));
  EXPECT_THAT(client.receive_head().head, Not(HasSubstr("Content-Encoding")));
  EXPECT_EQ(client.receive_chunk(), ":\n\n");
  EXPECT_EQ(client.receive_chunk(), "data: hello\n\n");
  EXPECT_EQ(server.count("/", 200), 1);
  for (const std::string& text : {std::string{"small"}, std::string(50'000, 'x')}) {
    news.publish(text);
    EXPECT_TRUE(client.receive_chunk() == "data: " + text + "\n\n");
  }
  server.server().shutdown();
  EXPECT_EQ(client.receive_chunk(), "");
  client.stream().close();
  greeter->closed.receive();
}

TEST(HibernatingEventStream, HasTheSameCallbacksWhereItMustKeepItsHandler) {
  const auto greeter = std::make_shared<Greeter>();
  TestServer server{event_route(greeter, {})};
  {
    net::Stream client = net::dial(server.server().address());
    client.write("GET / HTTP/1.0\r\n\r\n");
    for (std::string all, bytes(1000, '\0'); !all.ends_with("data: hello\n\n");) {
      const std::size_t size = client.read(bytes);
      ASSERT_GT(size, 0);
      all.append(bytes, 0, size);
    }
    EXPECT_EQ(server.count("/", 200), 0);
  }
  greeter->closed.receive();
}

}  // namespace
}  // namespace weft::http

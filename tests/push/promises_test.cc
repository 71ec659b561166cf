// What every stream promises: each test runs over both kinds, in both forms.
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <tuple>

#include <gtest/gtest.h>

#include "tests/push/peer.h"

namespace weft::http {
namespace {

using namespace std::chrono_literals;
using detail::StreamKind;

enum class StreamForm : std::uint8_t { kBlocking, kCallbacks };

/// What a program can do with either kind.
struct AnyStream {
  template <class Real>
  explicit AnyStream(Real& real)
      : send([&real](const std::string& text) { real.send(text); }),
        post([sender = real.sender()](const std::string& text) { return sender.send(text); }),
        subscribe([&real](const Broadcast& news) { real.subscribe(news); }),
        unsubscribe([&real](const Broadcast& news) { real.unsubscribe(news); }) {}

  std::function<void(const std::string&)> send;
  std::function<bool(const std::string&)> post;
  std::function<void(const Broadcast&)> subscribe;
  std::function<void(const Broadcast&)> unsubscribe;
};

using Talk = std::function<void(const AnyStream&)>;

struct AnyCallbacks final : WebSocket::Callbacks, EventStream::Callbacks {
  explicit AnyCallbacks(Talk its_talk) : talk(std::move(its_talk)) {}
  void on_open(WebSocket& socket) override { talk(AnyStream{socket}); }
  void on_open(EventStream& stream) override { talk(AnyStream{stream}); }

  Talk talk;
};

struct AnyOptions {
  std::optional<Broadcast> broadcast{};
  std::size_t max_backlog = std::size_t{1} << 20;
  Duration keep_alive = 1h;
  RouteOptions route{};
};

constexpr std::string_view kKeepAlive = "(keep-alive)";
constexpr std::string_view kOrderlyEnd = "(end)";
constexpr std::string_view kBrokenEnd = "(broken)";

/// A client of either kind.
class Listener {
 public:
  Listener(TestServer& server, StreamKind kind) {
    if (kind == StreamKind::kWebSocket) {
      socket_.emplace(server);
      return;
    }
    events_.emplace(server.connect()).send(RawClient::request("GET", "/"));
    events_->receive_head();
    events_->receive_chunk();
  }

  /// A message, or one of the three constants.
  std::string next() { return socket_ ? next_frame() : next_event(); }
  void leave() { socket_ ? socket_->stream().close() : events_->stream().close(); }

 private:
  std::string next_frame() {
    auto [first, payload] = socket_->receive();
    if (first == kTextFrame) return payload;
    if (first == kPingFrame) return std::string{kKeepAlive};
    if (first == kCloseFrame) socket_->send(kCloseFrame, payload);
    return std::string{first == kCloseFrame ? kOrderlyEnd : kBrokenEnd};
  }

  std::string next_event() {
    while (pending_.find("\n\n") == std::string::npos) {
      const std::optional<std::string> chunk = events_->receive_chunk();
      if (!chunk || chunk->empty()) return std::string{chunk ? kOrderlyEnd : kBrokenEnd};
      pending_ += *chunk;
    }
    const std::string event = pending_.substr(0, pending_.find("\n\n"));
    pending_.erase(0, event.size() + 2);
    return event == ":" ? std::string{kKeepAlive} : event.substr(std::string_view{"data: "}.size());
  }

  std::optional<Peer> socket_;
  std::optional<RawClient> events_;
  std::string pending_;
};

void stay_quiet(const AnyStream& /*stream*/) {}

void greet_and_sleep(const AnyStream& stream) {
  stream.send("hello");
  sleep_for(Duration::max());
}

class EveryStream : public ::testing::TestWithParam<std::tuple<StreamKind, StreamForm>> {
 protected:
  /// The stream stays open after `talk` has returned.
  Router serving(const Talk& talk, const AnyOptions& any = {}) const {
    const auto handler = [talk, any, kind = kind_, form = form_](Request& request, Response& response) {
      const WebSocketOptions for_socket{
          .broadcast = any.broadcast, .max_backlog = any.max_backlog, .keep_alive = any.keep_alive};
      const EventStreamOptions for_events{any.broadcast, any.max_backlog, any.keep_alive};
      if (form == StreamForm::kCallbacks) {
        const auto callbacks = std::make_shared<AnyCallbacks>(talk);
        kind == StreamKind::kWebSocket ? WebSocket::accept(request, response, callbacks, for_socket)
                                       : EventStream::accept(request, response, callbacks, for_events);
      } else if (kind == StreamKind::kWebSocket) {
        WebSocket socket{request, response, for_socket};
        talk(AnyStream{socket});
        socket.receive();
      } else {
        EventStream events{request, response, for_events};
        talk(AnyStream{events});
        events.wait();
      }
    };
    return Router{}.get("/", handler, any.route);
  }

  std::uint64_t open_streams(const TestServer& server) const {
    return server.stats().streams.at(static_cast<std::size_t>(kind_));
  }

  const StreamKind kind_ = std::get<0>(GetParam());
  const StreamForm form_ = std::get<1>(GetParam());
  const Broadcast news_;
  const std::string large_ = std::string(100'000, 'x');
};
INSTANTIATE_TEST_SUITE_P(, EveryStream,
                         ::testing::Combine(::testing::Values(StreamKind::kWebSocket, StreamKind::kEvents),
                                            ::testing::Values(StreamForm::kBlocking,
                                                              StreamForm::kCallbacks)));

TEST_P(EveryStream, KeepsTheOrderOfSendsSendersAndBroadcasts) {
  TestServer server{serving([&](const AnyStream& stream) {
    news_.publish("too early");
    stream.subscribe(news_);
    stream.subscribe(news_);
    news_.publish("1");
    stream.send("2");
    stream.post("3");
    news_.publish("4");
    stream.unsubscribe(news_);
    news_.publish("too late");
    stream.send("5");
  })};
  Listener client{server, kind_};
  for (const char* text : {"1", "2", "3", "4", "5"}) EXPECT_EQ(client.next(), text);
}

TEST_P(EveryStream, HasASenderThatAnyThreadMayKeepAfterTheEnd) {
  const Channel<std::function<bool(const std::string&)>> senders{1};
  std::jthread sender;
  {
    TestServer server{serving([&](const AnyStream& stream) { senders.send(stream.post); })};
    Listener client{server, kind_};
    sender = std::jthread{[post = senders.receive().value()] {
      for (int i = 0; post(std::to_string(i)); ++i) std::this_thread::yield();
      EXPECT_FALSE(post("late"));
    }};
    for (int i = 0; i < 100; ++i) ASSERT_EQ(client.next(), std::to_string(i));
  }
}

TEST_P(EveryStream, KeepsMessagesWholeWhileFibersSendAtOnce) {
  TestServer server{serving([&](const AnyStream& stream) {
    TaskGroup senders;
    for (const char letter : {'a', 'b', 'c'}) {
      senders.spawn([&, letter] {
        for (int i = 0; i < 30; ++i) stream.send(std::string(200'000, letter));
      });
    }
    senders.wait();
  })};
  Listener client{server, kind_};
  for (int i = 0; i < 90; ++i) {
    const std::string text = client.next();
    ASSERT_TRUE(text == std::string(200'000, text.at(0)));
  }
}

TEST_P(EveryStream, GoesOnAfterASenderHasGivenUpWaitingForItsTurn) {
  constexpr std::size_t kMoreThanSocketsHold = 20'000'000;
  const std::string huge(kMoreThanSocketsHold, 'x');
  WaitGroup gave_up{1};
  WaitGroup has_begun{1};
  TestServer server{serving([&](const AnyStream& stream) {
    Task<void> stalled = async([&] {
      has_begun.done();
      stream.send(huge);
    });
    has_begun.wait();
    EXPECT_THROW(while (true) with_timeout(20ms, [&] { sleep_for(1ms), stream.send("early"); }), TimedOut);
    gave_up.done();
    stalled.get();
    stream.send("last");
  })};
  Listener client{server, kind_};
  gave_up.wait();
  std::string text;
  while ((text = client.next()) == "early") {
  }
  EXPECT_EQ(text.size(), huge.size());
  EXPECT_EQ(client.next(), "last");
}

TEST_P(EveryStream, GetsBroadcastsAndKeepAlivesWhileTheProgramWaits) {
  TestServer server{serving(greet_and_sleep, {.broadcast = news_})};
  Listener client{server, kind_};
  EXPECT_EQ(client.next(), "hello");
  news_.publish("news");
  EXPECT_EQ(client.next(), "news");

  TestServer silent{serving([](const AnyStream&) { sleep_for(Duration::max()); }, {.keep_alive = 10ms})};
  EXPECT_EQ(Listener(silent, kind_).next(), kKeepAlive);
}

TEST_P(EveryStream, EndsAndCancelsTheProgramWhenTheClientLeaves) {
  for (const Talk talk : {stay_quiet, greet_and_sleep}) {
    TestServer server{serving(talk, {.broadcast = news_})};
    Listener client{server, kind_};
    wait_until([&] { return open_streams(server) == 1; });
    EXPECT_EQ(news_.subscribers(), 1);
    client.leave();
    wait_until([&] { return open_streams(server) == 0; });
    EXPECT_EQ(news_.subscribers(), 0);
  }
}

TEST_P(EveryStream, EndsInGoodOrderInADrainWhateverTheProgramDoes) {
  const Talk chatter = [](const AnyStream& stream) {
    for (;;) stream.send("hello");
  };
  for (const Talk& talk : {Talk{stay_quiet}, Talk{greet_and_sleep}, chatter}) {
    TestServer server{serving(talk), {.shutdown_timeout = 1h}};
    Listener client{server, kind_};
    server.server().shutdown();
    std::string text;
    while ((text = client.next()) == "hello") {
    }
    EXPECT_EQ(text, kOrderlyEnd);
    client.leave();
    server.running().get();
  }
}

TEST_P(EveryStream, EndsInGoodOrderAtItsRoutesTimeout) {
  TestServer server{serving(stay_quiet, {.route = {.timeout = 500ms}})};
  EXPECT_EQ(Listener(server, kind_).next(), kOrderlyEnd);
}

TEST_P(EveryStream, IsFreeOfTheServersTimeout) {
  TestServer server{
      serving([](const AnyStream& stream) { stream.send(Context::current().deadline() ? "bound" : "free"); }),
      {.request_timeout = 1h}};
  EXPECT_EQ(Listener(server, kind_).next(), "free");
}

TEST_P(EveryStream, IsDroppedIfItsClientDoesNotReadWhoeverIsStuckInTheWrite) {
  const Talk flood = [&](const AnyStream& stream) {
    for (;;) stream.send(large_);
  };
  for (const Talk& talk : {Talk{stay_quiet}, flood}) {
    TestServer server{serving(talk, {.broadcast = news_, .max_backlog = 300'000}), {.write_timeout = 1h}};
    const Listener stuck{server, kind_};
    wait_until([&] { return open_streams(server) == 1; });
    wait_until([&] { return news_.publish(large_) == 0; });
    wait_until([&] { return open_streams(server) == 0; });
    EXPECT_EQ(refused(server, detail::RefusalCause::kSlowSubscriber), 1);
  }
}

}  // namespace
}  // namespace weft::http

// The messages that a WebSocket's client sends just before it leaves.
#include "server/websocket/departure.h"

#include <sys/socket.h>

#include <functional>
#include <memory>
#include <string>
#include <tuple>

#include <gtest/gtest.h>

#include <weft/weft.h>

#include "tests/push/peer.h"

namespace weft::http {
namespace {

using namespace std::chrono_literals;

enum class Form : std::uint8_t { kBlocking, kCallbacks };
enum class Leaving : std::uint8_t { kCloseFrame, kCloseFrameAndEnd, kEnd, kReset };

using OnMessage = std::function<void(WebSocket&, const std::string&)>;

struct Forwarder final : WebSocket::Callbacks {
  explicit Forwarder(OnMessage its_handler) : handle(std::move(its_handler)) {}
  void on_message(WebSocket& socket, WebSocket::Message message) override { handle(socket, message.data); }

  OnMessage handle;
};

Router serving(Form form, const OnMessage& handle, const RouteOptions& options = {}) {
  const auto handler = [=](Request& request, Response& response) {
    if (form == Form::kCallbacks)
      return WebSocket::accept(request, response, std::make_shared<Forwarder>(handle));
    WebSocket socket{request, response};
    while (const auto message = socket.receive()) handle(socket, message->data);
  };
  return Router{}.get("/", handler, options);
}

void leave(Peer& peer, Leaving how) {
  if (how == Leaving::kCloseFrame || how == Leaving::kCloseFrameAndEnd)
    peer.send(kCloseFrame, big_endian(1000, 2));
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  if (how == Leaving::kReset)
    setsockopt(peer.stream().native_handle(), SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
  if (how != Leaving::kCloseFrame) peer.stream().close();
}

class LastMessages : public ::testing::TestWithParam<std::tuple<Form, Leaving>> {
 protected:
  const Form form_ = std::get<0>(GetParam());
  const Leaving leaving_ = std::get<1>(GetParam());
};
INSTANTIATE_TEST_SUITE_P(, LastMessages,
                         ::testing::Combine(::testing::Values(Form::kBlocking, Form::kCallbacks),
                                            ::testing::Values(Leaving::kCloseFrame,
                                                              Leaving::kCloseFrameAndEnd, Leaving::kEnd,
                                                              Leaving::kReset)));

// The last takes longer than the server waits before it reads on, so that the end is seen meanwhile.
TEST_P(LastMessages, AreAllHandledThoughTheirAnswersCannotBeSent) {
  std::string stored;
  {
    TestServer server{serving(form_, [&](WebSocket& socket, const std::string& text) {
      socket.send("got " + text);
      sleep_for(text == "c" ? 300ms : 5ms);
      socket.send("stored " + text);
      stored += text;
    })};
    Peer peer{server};
    peer.stream().write(masked(kTextFrame, "a") + masked(kTextFrame, "b") + masked(kTextFrame, "c"));
    leave(peer, leaving_);
    while (leaving_ == Leaving::kCloseFrame && peer.receive().first != 0) {
    }
    peer.stream().close();
    wait_until([&] { return server.stats().active_connections == 0; });
  }
  EXPECT_EQ(stored, "abc");
}

TEST_P(LastMessages, AreGivenUpIfTheRouteAsksForThat) {
  const Channel<bool> was_cancelled{2};
  WaitGroup entered{1};
  const auto stuck = [&](WebSocket&, const std::string&) {
    entered.done();
    try {
      sleep_for(4s);
    } catch (const Cancelled&) {
    }
    was_cancelled.try_send(Context::current().cancelled());
  };
  TestServer server{serving(form_, stuck, {.cancel_on_hang_up = true})};
  Peer peer{server};
  peer.send(kTextFrame, "a");
  entered.wait();
  leave(peer, leaving_);
  EXPECT_EQ(was_cancelled.receive(), true);
}

TEST(Departure, WaitsWhileTheHandlerMakesProgressButNotForEver) {
  const detail::Route route{.pattern = detail::Pattern{"/"}};
  const TimePoint left{100s};
  const auto wait = [&](TimePoint handed_at, bool has_more) {
    return std::max(detail::Departure{route, left, handed_at, has_more}.deadline(), left) - left;
  };
  EXPECT_EQ(wait(detail::kLongAgo, false), 0s);
  EXPECT_EQ(wait(left - 1min, false), 0s);
  EXPECT_EQ(wait(left - 1s, false), 4s);
  EXPECT_EQ(wait(left - 1min, true), 5s);
  EXPECT_EQ(wait(left + 20s, true), 25s);
  EXPECT_EQ(wait(left + 29s, true), 30s);
}

}  // namespace
}  // namespace weft::http

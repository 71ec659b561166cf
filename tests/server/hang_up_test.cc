// What becomes of a request whose client leaves.
#include <atomic>
#include <string>

#include <gtest/gtest.h>

#include <weft/weft.h>

#include "tests/server/site.h"

namespace weft::http {
namespace {

using namespace std::chrono_literals;

class HangUps : public OverEachProtocol {};
WEFT_RUN_OVER_EACH_PROTOCOL(HangUps);

/// Waits until the server has noticed that the client of a request which may finish has left.
void await_hang_up() {
  while (!Context::current().deadline()) sleep_for(1ms);
}

/// Sends a whole request, waits for its handler, and closes.
void ask_and_leave(Site& site, const char* method, WaitGroup& entered) {
  entered.add();
  const auto client = site.visit();
  client->start(method, "/", {}, AnyClient::Body::kFollows);
  client->send("body");
  client->end_body();
  entered.wait();
}

/// A handler that reports how `steps` ended.
Handler reporting(WaitGroup& entered, const Channel<std::string>& results, Handler steps) {
  return [&entered, results, steps = std::move(steps)](Request& request, Response& response) {
    entered.done();
    try {
      steps(request, response);
      results.try_send("finished");
    } catch (const Cancelled& cancelled) {
      results.try_send(cancelled.what());
      throw;
    }
  };
}

TEST_P(HangUps, CancelOnlyTheMethodsThatChangeNothing) {
  WaitGroup entered;
  const Channel<std::string> results{1};
  Site site{GetParam(), only(reporting(entered, results, [](Request& request, Response&) {
              async(await_hang_up).get();
              EXPECT_EQ(request.body(), "body");
            }))};
  for (const char* method : {"POST", "PUT", "PATCH", "DELETE"}) {
    ask_and_leave(site, method, entered);
    EXPECT_EQ(results.receive(), "finished") << method;
  }
  for (const char* method : {"GET", "OPTIONS", "QUERY"}) {
    ask_and_leave(site, method, entered);
    EXPECT_EQ(results.receive(), "client_gone") << method;
  }
}

TEST_P(HangUps, CancelAPostWhoseRouteOrGroupAsksForThat) {
  WaitGroup entered;
  const Channel<std::string> results{1};
  Router routes;
  routes.group("", {.cancel_on_hang_up = true})
      .post("/", reporting(entered, results, [](Request&, Response&) { await_hang_up(); }));
  Site site{GetParam(), routes};
  ask_and_leave(site, "POST", entered);
  EXPECT_EQ(results.receive(), "client_gone");
}

TEST_P(HangUps, DoNotStopAPostThatReportsItsProgress) {
  WaitGroup entered;
  const Channel<std::string> results{1};
  Site site{GetParam(), only(reporting(entered, results, [](Request&, Response& response) {
              await_hang_up();
              for (int step = 0; step < 20; ++step, sleep_for(1ms)) {
                response.write("step\n");
                response.flush();
              }
            }))};
  ask_and_leave(site, "POST", entered);
  EXPECT_EQ(results.receive(), "finished");
}

TEST_P(HangUps, StopAPostThatOnlyDownloadsOrStreamsEvents) {
  const Handler download = [](Request&, Response& response) {
    for (;;) response.write(std::string(10'000, 'x'));
  };
  const Handler events = [](Request& request, Response& response) {
    const EventStream stream{request, response};
    await_hang_up();
    sleep_for(20s);
  };
  for (const Handler& steps : {download, events}) {
    WaitGroup entered;
    const Channel<std::string> results{1};
    Site site{GetParam(), only(reporting(entered, results, steps))};
    ask_and_leave(site, "POST", entered);
    EXPECT_EQ(results.receive(), "client_gone");
  }
}

TEST(Http2Reset, OfAWholePostFreesItsPlaceUpToABoundAndStopsNone) {
  WaitGroup release{1};
  std::atomic<int> begun{0};
  std::atomic<int> finished{0};
  Router routes;
  routes.get("/", [](Request&, Response&) {});
  routes.post("/", [&](Request&, Response&) {
    ++begun;
    release.wait();
    ++finished;
  });
  TestServer server{routes, {.max_streams = 2}};
  Http2Client client{server.server().address()};
  const auto post_and_reset = [&](int count) {
    const auto id = client.start("POST", "/");
    wait_until([&] { return begun == count; });
    client.reset(id);
  };
  for (int count = 1; count <= 20; ++count) post_and_reset(count);
  EXPECT_EQ(client.get("/").status, 200);

  for (int count = 21; count <= 22; ++count) post_and_reset(count);
  const auto waiting = client.start("POST", "/");
  ASSERT_TRUE(client.ping());
  EXPECT_EQ(begun, 22);
  release.done();
  EXPECT_EQ(client.receive(waiting).status, 200);
  wait_until([&] { return finished == 23; });
}

TEST(Http2Reset, InTheSameReadAsItsRequestStopsOnlyAGet) {
  const Channel<std::string> methods{2};
  TestServer server{only([&](Request& request, Response&) {
    sleep_for(1ms);
    methods.try_send(std::string{request.method()});
  })};
  Http2Client client{server.server().address()};
  ASSERT_TRUE(client.ping());
  // HPACK's static table has GET at 2, POST at 3, "/" at 4 and "http" at 6. The authority is a literal.
  const auto start_and_reset = [](Http2Client::Id id, const std::string& method) {
    return Http2Client::frame(1, 5, id, method + "\x84\x86\x01\x01x") +
           Http2Client::frame(3, 0, id, std::string_view{"\0\0\0\x08", 4});
  };
  client.stream().write(start_and_reset(1, "\x82") + start_and_reset(3, "\x83"));
  EXPECT_EQ(methods.receive(), "POST");
  wait_until([&] { return server.count("/", 499) == 2; });
  EXPECT_EQ(methods.try_receive(), std::nullopt);
}

TEST(WithTimeout, GivesA504IfItLeavesAHandler) {
  Site site{"Http1", only([](Request&, Response&) { with_timeout(1ms, [] { sleep_for(1h); }); })};
  EXPECT_EQ(site.visit()->get("/").status, 504);
}

}  // namespace
}  // namespace weft::http

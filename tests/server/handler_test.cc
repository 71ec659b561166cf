// What a handler is given, and what becomes of what it does, over every protocol.
#include <array>
#include <latch>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/server/site.h"

namespace weft::http {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;
using ::testing::Not;
using ::testing::Pair;

constexpr AnyClient::Body kBodyFollows = AnyClient::Body::kFollows;

void echo_body(Request& request, Response& response) { response.text(request.body()); }

class Handlers : public OverEachProtocol {};
WEFT_RUN_OVER_EACH_PROTOCOL(Handlers);

TEST_P(Handlers, GetDecodedParametersQueriesAndCookies) {
  Site site{GetParam(), Router{}.get("/u/{name}/{rest...}", [](Request& request, Response& response) {
              EXPECT_EQ(request.route(), "/u/{name}/{rest...}");
              EXPECT_EQ(request.param("name"), "a/b c");
              EXPECT_EQ(request.param("rest"), "x/y z/");
              EXPECT_THROW(request.param("other"), std::logic_error);
              EXPECT_EQ(request.query("q r"), "1 €");
              EXPECT_EQ(request.query("flag"), "");
              EXPECT_EQ(request.query("odd"), "50%");
              EXPECT_EQ(request.query("none"), std::nullopt);
              EXPECT_THAT(request.query_all("n"), ElementsAre("1", "a=b"));
              EXPECT_EQ(request.cookie("b"), "x+y z");
              EXPECT_EQ(request.cookie("c"), "3=");
              EXPECT_EQ(request.header("x-ANY"), "v");
              response.status(202);
            })};
  const AnyClient::Fields headers{{"cookie", "ab=1; b=\"x+y%20z\""}, {"cookie", "c=3="}, {"x-any", "v"}};
  EXPECT_EQ(
      site.visit()->get("/u/a%2Fb%20c/x/y%20z/?q+r=1+%E2%82%AC&flag&&odd=50%&n=1&n=a=b", headers).status,
      202);
}

TEST_P(Handlers, KnowTheirConnection) {
  Site site{GetParam(), only([](Request& request, Response& response) {
              EXPECT_EQ(request.version(), GetParam() == "Http2" ? "HTTP/2.0" : "HTTP/1.1");
              EXPECT_EQ(request.is_secure(), GetParam() == "Tls");
              EXPECT_EQ(request.host(), "test");
              EXPECT_EQ(request.content_length(), 0);
              response.text(request.peer_address() + " " + request.local_address());
            })};
  const auto client = site.visit();
  EXPECT_EQ(client->get("/").body, client->socket().local_address() + " " + site.server().address());
}

TEST_P(Handlers, StreamTheBodyWhileTheResponseStreams) {
  Site site{GetParam(), only([](Request& request, Response& response) {
              std::array<char, 64> buffer{};
              response.flush();
              while (const std::size_t size = request.read(buffer)) {
                response.write({buffer.data(), size});
                response.flush();
              }
            })};
  const auto client = site.visit();
  client->start("POST", "/", {}, kBodyFollows);
  EXPECT_EQ(client->receive_head().status, 200);
  for (const char* part : {"one", "two"}) {
    client->send(part);
    EXPECT_EQ(client->receive_part(), part);
  }
  client->end_body();
  EXPECT_EQ(client->receive_part(), "");
  EXPECT_EQ(client->get("/").status, 200);
}

TEST_P(Handlers, AskForTheBodyOnlyByReadingIt) {
  Site site{GetParam(), only(echo_body).post("/unread", [](Request&, Response&) {})};
  const auto client = site.visit();
  client->start("POST", "/", {{"expect", "100-continue"}}, kBodyFollows);
  ASSERT_TRUE(client->await_continue());
  client->send("body");
  client->end_body();
  EXPECT_EQ(client->receive().body, "body");
  client->start("POST", "/unread", {{"expect", "100-continue"}}, kBodyFollows);
  EXPECT_FALSE(client->await_continue());
}

TEST_P(Handlers, MayHaveTheirOwnBodyLimit) {
  Site site{GetParam(), only(echo_body, {.max_body_size = 3})};
  const auto client = site.visit();
  EXPECT_EQ(client->post("/", "abc").body, "abc");
  EXPECT_EQ(client->post("/", "abcd").status, 413);
  EXPECT_EQ(client->get("/").status, GetParam() == "Http2" ? 200 : 0);
}

TEST_P(Handlers, GiveUpOnABodyThatStops) {
  Site site{GetParam(), only(echo_body), {.body_timeout = 20ms}};
  const auto client = site.visit();
  client->start("POST", "/", {}, kBodyFollows);
  EXPECT_EQ(client->receive().status, 408);
  wait_until([&] { return site.refusals(detail::RefusalCause::kSlowBody) == 1; });
}

TEST_P(Handlers, SetReplaceAndAddHeaders) {
  Site site{
      GetParam(), only([](Request&, Response& response) {
        response.status(201).header("X-A", "1").add_header("Set-Cookie", "a").add_header("Set-Cookie", "b");
        response.header("x-a", "2").header("X-B", *response.header("X-A"));
        response.header("Content-Type", "a/b").json("{}");
      })};
  const auto reply = site.visit()->get("/");
  EXPECT_EQ(reply.status, 201);
  EXPECT_THAT(reply.headers, ElementsAre(Pair("date", EndsWith("GMT")), Pair("set-cookie", "a"),
                                         Pair("set-cookie", "b"), Pair("x-a", "2"), Pair("x-b", "2"),
                                         Pair("content-type", "a/b"), Pair("content-length", "2")));
}

TEST_P(Handlers, CannotSplitTheResponse) {
  Site site{GetParam(), only([](Request& request, Response& response) {
              response.header(*request.query("name"), *request.query("value"));
            })};
  const auto client = site.visit();
  for (const char* query : {"name=X&value=a%0D%0AEvil:1", "name=X&value=a%0AEvil:1", "name=X&value=a%00",
                            "name=Evil:1%0AX&value=", "name=&value=a", "name=Transfer-Encoding&value=chunked",
                            "name=Content-Length&value=x"}) {
    const auto reply = client->get(std::string{"/?"} + query);
    EXPECT_EQ(reply.status, 500) << query;
    EXPECT_EQ(reply.header("evil"), std::nullopt);
  }
}

TEST_P(Handlers, ThatBreakAPromiseOfLengthNeverLookComplete) {
  Site site{GetParam(), only([](Request& request, Response& response) {
              response.header("Content-Length", "4").write(*request.query("body"));
              if (request.query("flush")) response.flush();
            })};
  const auto client = site.visit();
  EXPECT_EQ(client->get("/?body=abcd&flush").body, "abcd");
  EXPECT_EQ(client->get("/?body=abc").status, 500);
  EXPECT_EQ(client->get("/?body=abcde&flush").status, 500);
  EXPECT_FALSE(client->get("/?body=abc&flush").is_complete);
}

void fail_midway(Request& /*request*/, Response& response) {
  response.write("part");
  response.flush();
  response.status(404);
}

TEST_P(Handlers, ThatFailMidwayCutTheResponse) {
  Site site{GetParam(), only(fail_midway)};
  const auto reply = site.visit()->get("/");
  EXPECT_EQ(reply.body, "part");
  EXPECT_FALSE(reply.is_complete);
  wait_until([&] { return site.count("/", 500) == 1; });
}

TEST_P(Handlers, MayGiveTheirBodyAway) {
  Site site{GetParam(), only([](Request& request, Response& response) {
              response.json(std::string(std::stoul(std::string{request.query("size").value()}), 'x'));
            })};
  for (const std::size_t size : {0, 10, 1'000'000}) {
    const auto reply = site.visit()->get("/?size=" + std::to_string(size));
    EXPECT_TRUE(reply.body == std::string(size, 'x')) << size;
    EXPECT_EQ(reply.header("content-type"), "application/json");
  }
}

TEST_P(Handlers, SendNoBodyForHeadOr204) {
  Site site{GetParam(), only([](Request& request, Response& response) {
              response.status(request.query("empty") ? 204 : 200).write("body");
              if (request.query("flush")) response.flush();
            })};
  const auto client = site.visit();
  EXPECT_EQ(client->call("HEAD", "/").header("content-length"), "4");
  for (const auto& [method, target] :
       {std::pair{"HEAD", "/?flush"}, {"GET", "/?empty"}, {"GET", "/?empty&flush"}}) {
    const auto reply = client->call(method, target);
    EXPECT_TRUE(reply.is_complete) << target;
    EXPECT_EQ(reply.body, "") << target;
    EXPECT_EQ(reply.header("content-length"), std::nullopt) << target;
  }
  EXPECT_EQ(client->get("/").body, "body");
}

TEST_P(Handlers, AnswerWithWhatTheyThrowAndTheConnectionGoesOn) {
  Router routes;
  routes.get("/error", [](Request&, Response& response) {
    response.header("WWW-Authenticate", "Basic").header("ETag", "x").json("{}");
    throw Error{401, "Who are you?"};
  });
  routes.get("/bug", [](Request&, Response&) { throw std::runtime_error{"a secret"}; });
  routes.get("/odd", [](Request&, Response&) { throw 7; });
  routes.get("/slow", [](Request&, Response&) {
    const Timeout limit{1ms};
    sleep_for(1h);
  });
  Site site{GetParam(), routes};
  const auto client = site.visit();
  const auto refused = client->get("/error");
  EXPECT_EQ(refused.status, 401);
  EXPECT_EQ(refused.body, "Who are you?\n");
  EXPECT_EQ(refused.header("www-authenticate"), "Basic");
  EXPECT_EQ(refused.header("content-type"), "text/plain; charset=utf-8");
  EXPECT_EQ(refused.header("etag"), std::nullopt);
  const auto failed = client->get("/bug");
  EXPECT_EQ(failed.status, 500);
  EXPECT_THAT(failed.body, Not(HasSubstr("secret")));
  EXPECT_EQ(client->get("/odd").status, 500);
  EXPECT_EQ(client->get("/slow").status, 504);
}

TEST_P(Handlers, AreWrappedInMiddlewareFirstOutermost) {
  const auto tag = [](const char* name) {
    return [name](Request& request, Response& response, const Handler& next) {
      response.header("X-Via", std::string{response.header("X-Via").value_or("")} + name);
      next(request, response);
    };
  };
  Site site{GetParam(), Router{}.use(tag("outer,")).put("/", [](Request&, Response&) {}).use(tag("inner"))};
  const auto client = site.visit();
  EXPECT_THAT(client->get("/").headers, IsSupersetOf({Pair("x-via", "outer,inner"), Pair("allow", "PUT")}));
  const auto unmatched = client->get("/none");
  EXPECT_EQ(unmatched.status, 404);
  EXPECT_EQ(unmatched.header("x-via"), "outer,inner");
}

TEST_P(Handlers, EndTheirContextByReturning) {
  const Channel<Cause> causes{1};
  Site site{GetParam(), only([&](Request&, Response&) {
              go([causes] {
                try {
                  sleep_for(1h);
                } catch (const Cancelled& cancelled) {
                  causes.try_send(cancelled.cause());
                }
              });
            })};
  const auto client = site.visit();
  for (int i = 0; i < 3; ++i) {
    EXPECT_EQ(client->get("/").status, 200);
    EXPECT_EQ(causes.receive(), Cause::kRequestDone);
  }
}

/// A request whose handler has begun, and sleeps until it is cancelled.
struct SleepingRequest {
  explicit SleepingRequest(std::string_view protocol)
      : site(protocol, only([this](Request&, Response&) {
               entered.done();
               sleep_for(1h);
             })) {
    client->start("GET", "/", {}, AnyClient::Body::kNone);
    entered.wait();
  }

  WaitGroup entered{1};
  Site site;
  std::unique_ptr<AnyClient> client = site.visit();
};

TEST_P(Handlers, AreCancelledWhenTheClientGoesEvenBehindAnotherRequest) {
  SleepingRequest request{GetParam()};
  request.client->start("GET", "/next", {}, AnyClient::Body::kNone);
  request.client->socket().close();
  wait_until(
      [&] { return request.site.count("/", 499) == 1 && request.site.stats().requests_in_flight == 0; });
}

TEST_P(Handlers, StillAnswerAClientThatHasHalfClosed) {
  Router routes;
  routes.get("/heeds", [](Request&, Response& response) {
    EXPECT_THROW(sleep_for(1h), Cancelled);
    response.text("done");
  });
  WaitGroup entered{1};
  WaitGroup hang_up_seen{1};
  const auto ignores = [&](Request&, Response& response) {
    entered.done();
    hang_up_seen.wait();
    response.text("done");
  };
  Site site{GetParam(), routes.get("/ignores", ignores, {.cancel_on_hang_up = false})};
  const auto ask_and_half_close = [&](const char* target) {
    auto client = site.visit();
    client->start("GET", target, {}, AnyClient::Body::kNone);
    client->socket().shutdown_write();
    return client;
  };
  const auto ignored = ask_and_half_close("/ignores");
  entered.wait();
  // The server has seen this later hang-up once it answers, and so it has seen the earlier one.
  EXPECT_EQ(ask_and_half_close("/heeds")->receive().body, "done");
  hang_up_seen.done();
  EXPECT_EQ(ignored->receive().body, "done");
}

TEST_P(Handlers, ThatIgnoreAHangUpKeepTheirContextAfterAFailedWrite) {
  const Channel<bool> was_cancelled{1};
  const auto persists = [&](Request&, Response& response) {
    try {
      for (;; response.flush()) response.write("progress");
    } catch (const Cancelled&) {
      was_cancelled.try_send(Context::current().cancelled());
    }
  };
  Site site{GetParam(), only(persists, {.cancel_on_hang_up = false})};
  const auto client = site.visit();
  client->start("GET", "/", {}, AnyClient::Body::kNone);
  client->receive_head();
  client->socket().close();
  EXPECT_EQ(was_cancelled.receive(), false);
}

TEST_P(Handlers, ThatBlockPastTheDeadlineAreAnsweredFor) {
  std::latch answered{1};
  const auto blocks = [&](Request&, Response& response) {
    answered.wait();
    EXPECT_THROW(response.flush(), Cancelled);
  };
  Site site{GetParam(), only(blocks, {.timeout = 10ms}), {}, 1};
  const auto client = site.visit();
  const auto reply = client->get("/");
  EXPECT_EQ(reply.status, 504);
  EXPECT_TRUE(reply.is_complete);
  EXPECT_EQ(client->get("/none").status, GetParam() == "Http2" ? 404 : 0);
  answered.count_down();
  wait_until([&] { return site.count("/", 504) == 1; });
}

TEST_P(Handlers, HaveNotFailedWhenTheServersOwnContextEnds) {
  SleepingRequest request{GetParam()};
  request.site.running().cancel();
  EXPECT_EQ(request.client->receive().status, 503);
}

TEST_P(Handlers, LeaveNoFiberLocalForTheNextRequest) {
  FiberLocal<int> visits;
  Site site{GetParam(),
            only([&](Request&, Response& response) { response.text(std::to_string(++*visits)); })};
  const auto client = site.visit();
  EXPECT_EQ(client->get("/").body, "1");
  EXPECT_EQ(client->get("/").body, "1");
}

struct StubbornChild {
  Router routes() {
    return only([](Request&, Response&) {}).get("/first", [this](Request& request, Response& response) {
      go([&, secret = *request.header("X-Secret")] {
        const Shield shield;
        release.wait();
        EXPECT_THAT([&] { response.text("late"); },
                    ::testing::ThrowsMessage<std::logic_error>(HasSubstr("the handler has returned")));
        EXPECT_THROW(response.write("late"), Cancelled);
        EXPECT_THROW(response.flush(), Cancelled);
        seen.send(std::string{secret});
      });
    });
  }

  WaitGroup release{1};
  const Channel<std::string> seen{1};
};

TEST_P(Handlers, MayLeaveAChildThatKeepsItsViewsAndHoldsNothingUp) {
  StubbornChild child;
  Site site{GetParam(), child.routes(), {.max_streams = 1}, 1};
  auto client = site.visit();
  EXPECT_EQ(client->get("/first", {{"x-secret", "mine"}}).status, 200);
  EXPECT_EQ(client->get("/", {{"x-secret", "next"}}).status, 200);
  EXPECT_EQ(site.visit()->get("/", {{"x-secret", "else"}}).status, 200);
  client.reset();
  wait_until([&] { return site.stats().idle_connections + site.stats().active_connections == 0; });
  child.release.done();
  EXPECT_EQ(child.seen.receive(), "mine");
}

TEST_P(Handlers, AreNotCalledWithoutMemoryButTheConnectionGoesOn) {
  Site site{GetParam(), only([](Request&, Response&) { ADD_FAILURE(); }), {.max_memory = 1}};
  const auto client = site.visit();
  for (int i = 0; i < 2; ++i) {
    const auto reply = client->get("/");
    EXPECT_EQ(reply.status, 503);
    EXPECT_EQ(reply.header("retry-after"), "1");
  }
  EXPECT_EQ(site.refusals(detail::RefusalCause::kMemory), 2);
}

TEST(Http1Handlers, ThatFailMidwayCutAResponseThatHasNoFraming) {
  const TestServer server{only(fail_midway)};
  RawClient client = server.connect();
  client.send("GET / HTTP/1.0\r\n\r\n");
  EXPECT_FALSE(client.receive().is_complete);
}

TEST(Http1Handlers, KeepTheCaseOfTheirHeaders) {
  const TestServer server{
      only([](Request&, Response& response) { response.status(201).header("x-A", "1"); })};
  EXPECT_THAT(server.get("/").head,
              ::testing::AllOf(HasSubstr(" 201 Created\r\n"), HasSubstr("\r\nx-A: 1\r\n")));
}

TEST(Http1Handlers, LeaveAChildThatHoldsUpNoPipelinedRequest) {
  StubbornChild child;
  const TestServer server{child.routes(), {}, 1};
  RawClient client = server.connect();
  client.send(RawClient::request("GET", "/first", "X-Secret: mine\r\n") + RawClient::request("GET", "/"));
  EXPECT_EQ(client.receive().status, 200);
  EXPECT_EQ(client.receive().status, 200);
  child.release.done();
  EXPECT_EQ(child.seen.receive(), "mine");
}

}  // namespace
}  // namespace weft::http

// add_proxy as a library user sees it, and what handlers can send that a proxy must relay.
#include <array>

#include <gtest/gtest.h>

#include <weft/http/proxy.h>

#include "tests/client/local_server.h"

namespace weft::http {
namespace {

using namespace std::chrono_literals;

TEST(Proxy, RunsBehindMiddlewareAndCallsItsHooks) {
  run([] {
    const LocalServer upstream{[](Request& request, Response& response) {
      EXPECT_EQ(request.header("x-user"), "ann");
      EXPECT_EQ(request.header("cookie"), std::nullopt);
      response.header("X-Secret", "1").status(request.path() == "/gone" ? 410 : 200).text(request.body());
    }};
    Router routes;
    routes.use([](Request& request, Response& response, const Handler& next) {
      if (request.body() != "signed") throw Error{403, "Not signed."};
      next(request, response);
    });
    add_proxy(routes, "/api/", upstream.url,
              {.on_request = [](Request&,
                                ClientRequest& call) { call.headers.set("X-User", "ann").remove("Cookie"); },
               .on_response =
                   [](Request&, Response& response) {
                     response.remove_header("x-secret");
                     if (response.status() == 410) response.status(404).text("Our own page.");
                   }});
    const LocalServer proxy{routes};
    Client client;
    auto answer = client.send({.method = "POST",
                               .url = proxy.url + "/api/a",
                               .headers = {{"x-user", "root"}, {"cookie", "a=1"}},
                               .body = "signed"});
    EXPECT_EQ(answer.body(), "signed");
    EXPECT_EQ(answer.header("x-secret"), std::nullopt);
    EXPECT_EQ(client.post(proxy.url + "/api/gone", "text/plain", "signed").body(), "Our own page.");
    EXPECT_EQ(client.post(proxy.url + "/api", "text/plain", "forged").status(), 403);
  });
}

TEST(Proxy, InAGroupHasTheGroupsPrefixToo) {
  run([] {
    const LocalServer upstream{[](Request& request, Response& response) {
      response.header("Location", "http://" + std::string{request.host()} + "/v1/login")
          .text(request.target());
    }};
    Router routes;
    auto shop = routes.group("/shops/{name}");
    add_proxy(shop, "/api", upstream.url + "/v1");
    const LocalServer proxy{routes};
    auto answer = Client{}.get(proxy.url + "/shops/a%20b/api/items?page=2");
    EXPECT_EQ(answer.body(), "/v1/items?page=2");
    EXPECT_EQ(answer.header("location"), "/shops/a%20b/api/login");
  });
}

TEST(Proxy, AnswersTheExcessOfASlowUpstreamWith503AndServesOtherRoutes) {
  run([] {
    net::Listener slow{"127.0.0.1:0"};
    const LocalServer quick{[](Request&, Response& response) { response.text("ok"); }};
    Router routes;
    add_proxy(routes, "/slow", "http://" + slow.address(), {.max_connections = 1});
    add_proxy(routes, "/quick", quick.url, {.max_connections = 1});
    const LocalServer proxy{routes};
    Client client;
    const auto stuck = async([&] { client.get(proxy.url + "/slow"); });
    const net::Stream held = slow.accept();
    const ClientResponse refused = client.get(proxy.url + "/slow");
    EXPECT_EQ(refused.status(), 503);
    EXPECT_EQ(refused.header("retry-after"), "1");
    EXPECT_EQ(client.get(proxy.url + "/quick").body(), "ok");
  });
}

TEST(Proxy, AnEventStreamHoldsNoPermit) {
  run([] {
    const LocalServer upstream{[](Request&, Response& response) {
      response.header("Content-Type", "text/event-stream").flush();
      sleep_for(1h);
    }};
    Router routes;
    add_proxy(routes, "/", upstream.url, {.max_connections = 1});
    const LocalServer proxy{routes};
    Client client;
    const std::array streams{client.get(proxy.url), client.get(proxy.url), client.get(proxy.url)};
    for (const ClientResponse& stream : streams) EXPECT_EQ(stream.status(), 200);
  });
}

TEST(Proxy, ClosesAnIdleConnectionAtItsTimeout) {
  run([] {
    net::Listener upstream{"127.0.0.1:0"};
    Router routes;
    add_proxy(routes, "/", "http://" + upstream.address(), {.idle_timeout = 1ms});
    const LocalServer proxy{routes};
    auto status = async([&] { return Client{}.get(proxy.url).status(); });
    net::Stream stream = upstream.accept();
    stream.write("HTTP/1.1 204 OK\r\n\r\n");
    EXPECT_EQ(status.get(), 204);
    const Timeout limit{20s};
    for (std::array<char, 512> request{}; stream.read(request) > 0;) {
    }
  });
}

TEST(Proxy, RefusesAPathThatCouldBeThatOfAGuardWithParameters) {
  run([] {
    const LocalServer upstream{[](Request&, Response&) {}};
    Router routes;
    auto shop = routes.group("/shops/{name}");
    add_proxy(shop, "/", upstream.url);
    shop.post("/{user}/keys", [](Request&, Response&) { throw Error{403, "No."}; });
    const LocalServer proxy{routes};
    Client client;
    for (const std::string path : {"/a//keys", "/a%2Fb//keys", "/a%2Fkeys", "/a;b/keys;c"}) {
      const std::string url = proxy.url + "/shops/x%2Fy" + path;
      EXPECT_EQ(client.post(url, "a/b", "").status(), 400) << path;
      EXPECT_EQ(client.get(url).status(), 200) << path;
    }
  });
}

TEST(Proxy, RejectsBadArgumentsAndThenAddsNothing) {
  Router routes;
  routes.any("/taken/{rest...}", [](Request&, Response&) {});
  for (const char* prefix : {"", "api", "/{name}", "/taken"})
    EXPECT_THROW(add_proxy(routes, prefix, "http://127.0.0.1"), std::invalid_argument) << prefix;
  for (const std::string& upstream :
       {std::string{"unix:"}, "unix:/" + std::string(200, 'a'), std::string{"http://127.0.0.1?a"}})
    EXPECT_THROW(add_proxy(routes, "/", upstream), std::invalid_argument) << upstream;
  EXPECT_THROW(add_proxy(routes, "/", "http://127.0.0.1", {.timeout = 0s}), std::invalid_argument);
  EXPECT_THROW(add_proxy(routes, "/", "https://127.0.0.1", {.tls_cert = "only.crt"}), std::invalid_argument);
  EXPECT_NO_THROW(routes.any("/taken", [](Request&, Response&) {}));
}

TEST(Response, SendsTrailersAfterAWholeBodyButNotAfterAnError) {
  run([] {
    const LocalServer server{Router{}.route("LIST", "/{how}", [](Request& request, Response& response) {
      EXPECT_THROW(response.interim(101), std::invalid_argument);
      EXPECT_THROW(response.interim(103, {{"Link", "a\r\nB: c"}}), std::invalid_argument);
      EXPECT_THROW(response.trailer("Content-Length", "1"), std::invalid_argument);
      response.interim(103, {{"Link", "</a>"}});
      response.trailer("Sum", "1").text("body");
      if (request.param("how") == "error") throw Error{400, "No."};
      if (request.param("how") == "whole") return;
      response.flush();
      EXPECT_THROW(response.interim(103), std::logic_error);
      response.trailer("Late", "2");
    })};
    Client client;
    for (const auto& [how, wanted] :
         {std::pair{"/whole", "Sum1"}, {"/error", ""}, {"/stream", "Sum1Late2"}}) {
      auto answer = client.send({.method = "LIST", .url = server.url + how});
      answer.body();
      std::string trailers;
      for (const auto& [name, value] : answer.trailers()) trailers.append(name).append(value);
      EXPECT_EQ(trailers, wanted);
    }
    EXPECT_EQ(client.send({.method = "BREW", .url = server.url + "/a"}).header("allow"), "LIST");
  });
}

}  // namespace
}  // namespace weft::http

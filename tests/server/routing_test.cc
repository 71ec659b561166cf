// Route groups, on_error, CORS and trusted proxies, through http::testing::call.
#include <algorithm>
#include <stdexcept>
#include <string>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <weft/http.h>
#include <weft/http/middleware.h>
#include <weft/http/testing.h>
#include <weft/testing.h>

namespace weft::http {
namespace {

using namespace std::chrono_literals;
using testing::call;
using ::testing::HasSubstr;

void name_route(Request& request, Response& response) { response.write(request.route()); }
void echo_body(Request& request, Response& response) { response.text(request.body()); }
void sleep_an_hour(Request& /*request*/, Response& /*response*/) { sleep_for(1h); }

Middleware writing(const char* mark) {
  return [mark](Request& request, Response& response, const Handler& next) {
    response.write(mark);
    next(request, response);
  };
}

Router::ErrorHandler signed_by(const std::string& name) {
  return [name](Request& request, Response& response, const Error& error) {
    response.text(name + " " + std::to_string(error.status()) + " " + std::string{request.path()});
  };
}

TEST(Call, WorksOnAThreadBesideARuntimeAndOnAFiber) {
  const Router routes = Router{}.post("/echo", echo_body);
  const auto echo = [&] { return call(routes, {.method = "POST", .url = "/echo", .body = "tea"}); };
  const testing::Answer answer = echo();
  EXPECT_EQ(answer.body(), "tea");
  EXPECT_EQ(answer.header("content-type"), "text/plain; charset=utf-8");
  EXPECT_EQ(answer.header("Content-Length"), "3");
  Runtime runtime{{.procs = 1}};
  EXPECT_EQ(echo().body(), "tea");
  EXPECT_EQ(runtime.run(echo).body(), "tea");
}

TEST(Call, AppliesTheServersParserAndLimits) {
  const Router routes = Router{}.post("/echo", echo_body).get("/", name_route);
  EXPECT_EQ(call(routes, {.url = "/a/../b"}).status(), 400);
  EXPECT_EQ(call(routes, {.url = "/echo"}).status(), 405);
  EXPECT_EQ(call(routes, {.method = "HEAD", .url = "/"}).body(), "");
  EXPECT_EQ(
      call(routes, {.url = "/", .headers = {{"X", std::string(99, 'x')}}}, {.max_header_size = 64}).status(),
      431);
  const auto endless = [](std::span<char> buffer) {
    std::ranges::fill(buffer, 'x');
    return buffer.size();
  };
  EXPECT_EQ(
      call(routes, {.method = "POST", .url = "/echo", .body_source = endless}, {.max_body_size = 9}).status(),
      413);
  EXPECT_THROW(call(routes, {.url = "no path"}), std::invalid_argument);
}

TEST(Call, GathersAStreamAndThrowsIfItBreaks) {
  Router routes;
  routes.get("/", [](Request& request, Response& response) {
    response.write("one");
    response.flush();
    if (request.query("fail")) throw Error{500, "no"};
    response.write("two");
  });
  EXPECT_EQ(call(routes, {.url = "/"}).body(), "onetwo");
  EXPECT_THROW(call(routes, {.url = "/?fail"}), ClientError);
}

TEST(Call, RunsInVirtualTime) {
  Router routes;
  routes.get("/slow", sleep_an_hour).get("/late", sleep_an_hour, {.timeout = 30min});
  routes.get("/stubborn",
             [](Request& request, Response& response) {
               const Shield shield;
               sleep_an_hour(request, response);
             },
             {.timeout = 1min});
  routes.on_error(signed_by("root"));
  weft::testing::run({.seeds = 20}, [&] {
    const TimePoint start = now();
    EXPECT_EQ(call(routes, {.url = "/slow"}).status(), 200);
    EXPECT_EQ(call(routes, {.url = "/late"}).status(), 504);
    EXPECT_EQ(now() - start, 90min);
    EXPECT_EQ(call(routes, {.url = "/stubborn"}).body(), "root 504 /stubborn");
    const Timeout limit{1s};
    EXPECT_THROW(call(routes, {.url = "/slow"}), Cancelled);
  });
}

TEST(Groups, NestAndWrapOnlyTheirOwnRoutes) {
  Router routes;
  auto api = routes.group("/api/");
  auto user = api.group("/users/{id}");
  user.get("", name_route).get("/notes", name_route).use(writing("user "));
  api.use(writing("api ")).get("/", name_route);
  routes.use(writing("root ")).get("/api/open", name_route);
  EXPECT_EQ(call(routes, {.url = "/api/users/7/notes"}).body(), "root api user /api/users/{id}/notes");
  EXPECT_EQ(call(routes, {.url = "/api/users/7"}).body(), "root api user /api/users/{id}");
  EXPECT_EQ(call(routes, {.url = "/api/"}).body(), "root api /api/");
  EXPECT_EQ(call(routes, {.url = "/api/open"}).body(), "root /api/open");
}

TEST(Groups, GiveTheirRoutesDefaultOptions) {
  Router routes;
  auto inner = routes.group("/a", {.timeout = 1s, .max_body_size = 2}).group("/b", {.max_body_size = 4});
  inner.post("/small", echo_body).post("/large", echo_body, {.max_body_size = 8}).get("/slow", sleep_an_hour);
  weft::testing::run({.seeds = 1}, [&] {
    EXPECT_EQ(call(routes, {.method = "POST", .url = "/a/b/small", .body = "1234"}).status(), 200);
    EXPECT_EQ(call(routes, {.method = "POST", .url = "/a/b/small", .body = "12345"}).status(), 413);
    EXPECT_EQ(call(routes, {.method = "POST", .url = "/a/b/large", .body = "12345"}).status(), 200);
    EXPECT_EQ(call(routes, {.url = "/a/b/slow"}).status(), 504);
  });
}

TEST(Groups, ServeFilesAndRejectMisuse) {
  Router routes;
  auto site = routes.group("/site");
  add_files(site, "/source", WEFT_SOURCE_DIR "/examples");
  site.on_error(signed_by("site"));
  EXPECT_THAT(call(routes, {.url = "/site/source/hello.cc"}).body(), HasSubstr("main"));
  EXPECT_EQ(call(routes, {.url = "/site/source/none"}).body(), "site 404 /site/source/none");
  EXPECT_THROW(site.get("x", name_route), std::invalid_argument);
  EXPECT_THROW((void)routes.group("api"), std::invalid_argument);
  EXPECT_THROW((void)routes.group("/{rest...}"), std::invalid_argument);
  EXPECT_THROW(call(site, {.url = "/"}), std::invalid_argument);
}

TEST(OnError, TheNearestGroupsHandlerAnswers) {
  Router routes;
  routes.on_error(signed_by("root"));
  routes.get("/own", [](Request&, Response& response) { response.status(400).text("mine"); });
  auto api = routes.group("/api");
  api.on_error(signed_by("api")).post("/echo", echo_body, {.max_body_size = 1});
  api.group("/v1").get("/fail", [](Request&, Response&) { throw Error{409, "no"}; });
  EXPECT_EQ(call(routes, {.url = "/api/v1/fail"}).body(), "api 409 /api/v1/fail");
  EXPECT_EQ(call(routes, {.method = "POST", .url = "/api/echo", .body = "12"}).body(), "api 413 /api/echo");
  EXPECT_EQ(call(routes, {.url = "/api/none"}).body(), "api 404 /api/none");
  EXPECT_EQ(call(routes, {.url = "/api/echo"}).header("Allow"), "POST");
  EXPECT_EQ(call(routes, {.url = "/apiary"}).body(), "root 404 /apiary");
  EXPECT_EQ(call(routes, {.url = "/api/%zz"}).body(), "root 400 ");
  EXPECT_EQ(call(routes, {.url = "/own"}).body(), "mine");
}

TEST(OnError, SeesTheExceptionAndFallsBackToPlainText) {
  Router routes;
  routes.get("/range", [](Request&, Response&) { throw std::out_of_range{"too far"}; });
  routes.get("/other", [](Request&, Response&) { throw Error{409, "no"}; });
  routes.on_error([](Request&, Response& response, const Error&) {
    try {
      if (const std::exception_ptr cause = std::current_exception()) std::rethrow_exception(cause);
    } catch (const std::out_of_range& cause) {
      response.status(422).text(cause.what());
    }
  });
  const testing::Answer mapped = call(routes, {.url = "/range"});
  EXPECT_EQ(mapped.status(), 422);
  EXPECT_EQ(mapped.body(), "too far");
  EXPECT_EQ(call(routes, {.url = "/other"}).body(), "no\n");
  EXPECT_EQ(call(routes, {.url = "/none"}).body(), "No route matches this path.\n");
}

TEST(OnError, ProblemDetailsKeepAUsersTextAsText) {
  Router routes;
  routes.on_error(problem_details).get("/", [](Request&, Response& response) {
    response.header("WWW-Authenticate", "Bearer");
    throw Error{401, "\"\xff\n"};
  });
  const testing::Answer answer = call(routes, {.url = "/", .headers = {{"X-Request-Id", "abc"}}});
  EXPECT_EQ(answer.header("Content-Type"), "application/problem+json");
  EXPECT_EQ(answer.header("WWW-Authenticate"), "Bearer");
  EXPECT_EQ(
      answer.body(),
      R"({"detail":"\"�\n","request_id":"abc","status":401,"title":"Unauthorized","type":"about:blank"})");
}

constexpr std::string_view kAllowOrigin = "Access-Control-Allow-Origin";

ClientRequest preflight(const char* url, const char* origin) {
  return {.method = "OPTIONS",
          .url = url,
          .headers = {{"Origin", origin},
                      {"Access-Control-Request-Method", "PUT"},
                      {"Access-Control-Request-Headers", "authorization"}}};
}

TEST(Cors, APreflightPassesAuthenticationAndErrorsHaveTheHeaders) {
  Router routes;
  routes.get("/open", name_route);
  auto api = routes.group("/api");
  api.use([](Request&, Response& response, const Handler&) {
    response.header("Vary", "Cookie");
    throw Error{401, "Log in."};
  });
  api.use(cors({.origins = {"https://App.example:443"}, .credentials = true, .expose_headers = {"ETag"}}));
  api.any("/notes", name_route);

  const testing::Answer asked = call(routes, preflight("/api/notes", "https://app.example"));
  EXPECT_EQ(asked.status(), 204);
  EXPECT_EQ(asked.header(kAllowOrigin), "https://app.example");
  EXPECT_EQ(asked.header("Access-Control-Allow-Methods"), "PUT");
  EXPECT_EQ(asked.header("Access-Control-Allow-Headers"), "authorization");

  const testing::Answer sent =
      call(routes, {.url = "/api/notes", .headers = {{"Origin", "https://app.example"}}});
  EXPECT_EQ(sent.status(), 401);
  EXPECT_EQ(sent.header("Access-Control-Allow-Credentials"), "true");
  EXPECT_EQ(sent.header("Access-Control-Expose-Headers"), "ETag");
  EXPECT_EQ(sent.header("Vary"), "Cookie, Origin");

  const testing::Answer foreign = call(routes, preflight("/api/notes", "https://app.example.evil"));
  EXPECT_EQ(foreign.status(), 403);
  EXPECT_EQ(foreign.header(kAllowOrigin), std::nullopt);
  EXPECT_EQ(call(routes, preflight("/open", "https://app.example")).header(kAllowOrigin), std::nullopt);
}

TEST(Cors, TheServersOriginsAddToTheRoutersWithoutCredentials) {
  Router routes;
  routes.use(cors({.origins = {"https://a.example"}, .credentials = true})).put("/", name_route);
  const testing::Answer answer =
      call(routes, preflight("/", "https://b.example"), {.cors_origins = {"https://b.example"}});
  EXPECT_EQ(answer.header(kAllowOrigin), "https://b.example");
  EXPECT_EQ(answer.header("Access-Control-Allow-Credentials"), std::nullopt);
  EXPECT_EQ(call(Router{}, {.url = "/"}, {.cors_origins = {"*"}}).header(kAllowOrigin), "*");
}

TEST(Cors, APreflightPassesWhileRequestsGet503) {
  const Router routes = Router{}.put("/", name_route);
  const ServerOptions starved{.max_memory = 1, .cors_origins = {"https://a.example"}};
  EXPECT_EQ(call(routes, preflight("/", "https://a.example"), starved).status(), 204);
  const testing::Answer refused =
      call(routes, {.method = "PUT", .url = "/", .headers = {{"Origin", "https://a.example"}}}, starved);
  EXPECT_EQ(refused.status(), 503);
  EXPECT_EQ(refused.header(kAllowOrigin), "https://a.example");
  EXPECT_EQ(refused.header("Access-Control-Expose-Headers"), "Retry-After");
}

TEST(Cors, RejectsWhatCouldNeverMatchOrIsUnsafe) {
  for (const char* origin : {"app.example", "https://app.example/", "https://*.example", "null", ""})
    EXPECT_THROW(cors({.origins = {origin}}), std::invalid_argument) << origin;
  EXPECT_THROW(cors({}), std::invalid_argument);
  EXPECT_THROW(cors({.origins = {"*"}, .credentials = true}), std::invalid_argument);
}

TEST(TrustedProxies, OnlyWhatTheyAppendedIsBelieved) {
  Router routes;
  routes.get("/", [](Request& request, Response& response) {
    response.text(request.client_address() + (request.is_secure() ? " https " : " http ") +
                  std::string{request.host()});
  });
  const auto seen = [&](const ClientHeaders& headers, const char* trusted = "127.0.0.1") {
    return call(routes, {.url = "/", .headers = headers},
                {.trusted_proxies = {trusted, "10.0.0.0/8"}, .trust_forwarded_host = true})
        .body();
  };
  const ClientHeaders all{{"X-Forwarded-For", "192.0.2.1, 192.0.2.2"},
                          {"X-Forwarded-For", "10.1.1.1"},
                          {"X-Forwarded-Proto", "https"},
                          {"X-Forwarded-Host", "app.example"}};
  EXPECT_EQ(seen(all), "192.0.2.2 https app.example");
  EXPECT_EQ(seen(all, "127.0.0.2"), "127.0.0.1 http localhost");
  EXPECT_EQ(seen({}), "127.0.0.1 http localhost");
  EXPECT_EQ(seen({{"X-Forwarded-For", "192.0.2.1:4000,"}}), "192.0.2.1 http localhost");
  EXPECT_EQ(seen({{"X-Forwarded-For", "[2001:DB8::1]:4000"}}), "2001:db8::1 http localhost");
  EXPECT_EQ(seen({{"X-Forwarded-For", "192.0.2.1, <b>, 10.1.1.1"}}), "10.1.1.1 http localhost");
  EXPECT_THROW(seen({}, "10.0.0.0/33"), std::invalid_argument);
}

}  // namespace
}  // namespace weft::http

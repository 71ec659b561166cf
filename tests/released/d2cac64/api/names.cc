// The names that this release added to 9226b7f's, with the order of each struct's fields and their defaults.

#include <weft/http.h>
#include <weft/http/files.h>
#include <weft/http/json.h>
#include <weft/http/middleware.h>
#include <weft/http/multipart.h>
#include <weft/http/proxy.h>
#include <weft/http/testing.h>
#include <weft/http/url.h>
#include <weft/tenant.h>
#include <weft/trace.h>

#include "expect.h"

using namespace std::chrono_literals;
using namespace weft;
using namespace weft::http;

using Text = std::string_view;
using Nanoseconds = std::chrono::nanoseconds;

static_assert(std::is_base_of_v<std::runtime_error, Overloaded>);
static_assert(std::is_same_v<Router::ErrorHandler, std::function<void(Request&, Response&, const Error&)>>);
static_assert(std::has_virtual_destructor_v<WebSocket::Callbacks>);
static_assert(std::has_virtual_destructor_v<EventStream::Callbacks>);

void use_tenants_and_spans(Text name) {
  const Tenant plain{name};
  const Tenant weighted{name, TenantOptions{.weight = 2}};
  Span span{name};
  GIVES(Span&, span.set(name, name).set(name, "text").set(name, 1).set(name, 1.5).set(name, true));
  GIVES(void, span.fail(name));
}

void use_request(Request& request, Text name) {
  const Request& head = request;
  GIVES(std::string, head.client_address());
  GIVES(std::optional<Request::Certificate>, head.client_certificate());
  const Request::Certificate certificate{
      .subject = "", .issuer = "", .common_name = "", .alternative_names = {""}, .fingerprint = ""};
  NOEXCEPT_GIVES(Request::Timing, head.timing());
  const Request::Timing timing{.queued = 1s,
                               .cpu = 1s,
                               .preempted = 1s,
                               .paced = 1s,
                               .blocked = 1s,
                               .lock = 1s,
                               .sleep = 1s,
                               .upstream = 1s,
                               .client = 1s,
                               .tasks = 1s,
                               .other = 1s};
  NOEXCEPT_GIVES(Nanoseconds, timing.total());
  GIVES(Nanoseconds, timing.cpu);
  GIVES(std::optional<Text>, request.form(name));
  GIVES(std::vector<Text>, request.form_all(name));
}

void use_multipart(Request& request, Text name, std::span<char> buffer) {
  const Request::MultipartLimits limits{.max_parts = 1, .max_header_size = 1, .max_part_size = 1};
  GIVES(Request::Multipart, request.multipart());
  Request::Multipart parts = request.multipart(limits);
  for (Request::Multipart::Iterator each = parts.begin(); each != parts.end(); ++each) {
    Request::Part& part = *each;
    NOEXCEPT_GIVES(const std::string&, each->name());
    NOEXCEPT_GIVES(const std::string&, part.filename());
    NOEXCEPT_GIVES(std::optional<Text>, part.header(name));
    GIVES(const std::string&, part.body());
    GIVES(std::size_t, part.read(buffer));
  }
}

void use_json(Request& request, Response& response) {
  GIVES(nlohmann::json, read_json(request));
  GIVES(int, read_json<int>(request, JsonLimits{.max_depth = 2}));
  GIVES(void, write_json(response, 1));
  GIVES(void, write_json(response, {{"key", "value"}}));
}

void use_response(Response& response, Text text, std::span<const Header> headers) {
  const Response::CookieOptions options{.max_age = 1s,
                                        .path = text,
                                        .domain = text,
                                        .secure = true,
                                        .http_only = false,
                                        .same_site = Response::SameSite::kStrict};
  GIVES(Response&, response.cookie(text, text).cookie(text, text, options));
  GIVES(Response&, response.cookie(text, text, {.same_site = Response::SameSite::kNone}));
  GIVES(Response&, response.redirect(text).redirect(text, 308));
  GIVES(Response&, response.remove_header(text));
  GIVES(Response&, response.attachment(text));
  GIVES(Response&, response.trailer(text, text));
  GIVES(void, response.interim(102));
  GIVES(void, response.interim(103, headers));
  GIVES(void, response.interim(103, {{text, text}}));
}

void use_router(Router& routes, Text text) {
  GIVES(Router, routes.group(text));
  GIVES(Router, routes.group(text, RouteOptions{.timeout = 1s}));
  GIVES(Router&, routes.on_error(problem_details));
  GIVES(Middleware, cors(CorsOptions{.origins = {"*"},
                                     .credentials = false,
                                     .methods = {"GET"},
                                     .headers = {"A"},
                                     .expose_headers = {"B"},
                                     .max_age = 1s}));
  GIVES(Middleware, compress());
  GIVES(Middleware, compress(CompressOptions{.min_size = 1}));
  GIVES(void, add_files(routes, text, text, FileOptions{.follow_links = true}));
  const ProxyOptions proxy{.timeout = 1s,
                           .keep_host = true,
                           .on_request = [](Request&, ClientRequest&) {},
                           .on_response = [](Request&, Response&) {},
                           .max_connections = 1,
                           .ca_file = "ca.pem",
                           .tls_cert = "tls.crt",
                           .tls_key = "tls.key",
                           .route = {.timeout = 1s}};
  GIVES(void, add_proxy(routes, text, text));
  GIVES(void, add_proxy(routes, text, text, proxy));
}

void use_server(const Router& routes) {
  const Server server{"127.0.0.1:0",
                      routes,
                      {.access_log = true,
                       .trusted_proxies = {"10.0.0.0/8"},
                       .cors_origins = {"*"},
                       .also_listen = {"unix:socket"},
                       .tls_client_ca = "ca.pem",
                       .compress = true,
                       .tenant_header = "X-Tenant",
                       .server_timing = true,
                       .slow_request = 1s,
                       .access_log_query = false}};
  GIVES(std::vector<std::string>, server.addresses());
}

void use_client(ClientHeaders& headers, Text text) {
  Client client{
      {.verify_certificates = true, .tls_cert = "tls.crt", .tls_key = "tls.key", .unix_socket = "socket"}};
  GIVES(ClientHeaders&, headers.set(text, text));
  NOEXCEPT_GIVES(ClientHeaders&, headers.remove(text));
  const ClientResponse response =
      client.send({.content_length = 0, .timeout = 1s, .retries = 1, .idempotent = true});
  NOEXCEPT_GIVES(std::span<const Header>, response.trailers());
  GIVES(ClientError::Kind, ClientError::Kind::kOverloaded);
}

struct SocketCallbacks : WebSocket::Callbacks {
  void on_open(WebSocket&) override {}
  void on_message(WebSocket&, WebSocket::Message) override {}
  void on_close(const WebSocket::Closure&) override {}
};

struct StreamCallbacks : EventStream::Callbacks {
  void on_open(EventStream&) override {}
  void on_close() override {}
};

void use_hibernating_streams(Request& request, Response& response) {
  GIVES(void, WebSocket::accept(request, response, std::make_shared<WebSocket::Callbacks>()));
  GIVES(void, WebSocket::accept(request, response, std::make_shared<SocketCallbacks>(), {.keep_alive = 1s}));
  GIVES(void, EventStream::accept(request, response, nullptr));
  GIVES(void,
        EventStream::accept(request, response, std::make_shared<StreamCallbacks>(), {.keep_alive = 1s}));
}

void check_defaults() {
  EXPECT(TenantOptions{}.weight == 1 && JsonLimits{}.max_depth == 64 && CompressOptions{}.min_size == 1024);
  EXPECT(!FileOptions{}.follow_links && !CorsOptions{}.credentials && CorsOptions{}.max_age == 600s);
  const Request::MultipartLimits parts;
  EXPECT(parts.max_parts == 1000 && parts.max_header_size == 8192 && parts.max_part_size == UINT64_MAX);
  const Response::CookieOptions cookie;
  EXPECT(!cookie.max_age && cookie.path == "/" && cookie.domain.empty() && !cookie.secure &&
         cookie.http_only);
  EXPECT(cookie.same_site == Response::SameSite::kLax);
  const ProxyOptions proxy;
  EXPECT(proxy.timeout == 60s && !proxy.keep_host && proxy.max_connections == 4096);
  const ServerOptions server;
  EXPECT(!server.compress && !server.server_timing && !server.slow_request && server.access_log_query);
  const ClientRequest call;
  EXPECT(!call.timeout && call.retries == 0 && !call.idempotent);
}

void check_a_call_without_a_port() {
  Router routes;
  routes.group("/api").get("/{name}", [](Request& request, Response& response) {
    response.redirect("/search?q=" + url_encode(request.param("name")));
  });
  const testing::Answer answer = testing::call(routes, {.url = "/api/a%26b"});
  EXPECT(answer.status() == 303 && answer.header("location") == "/search?q=a%26b");
  NOEXCEPT_GIVES(const std::vector<testing::Answer::Field>&, answer.headers());
  NOEXCEPT_GIVES(const std::string&, answer.body());
  const testing::Answer made{200, {{.name = "A", .value = "b"}}, "body"};
  EXPECT(made.header("a") == "b" && testing::call(routes, {.url = "/"}, ServerOptions{}).status() == 404);
}

int main() {
  check_defaults();
  check_a_call_without_a_port();
}

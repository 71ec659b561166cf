// The cpp blocks of the release's docs, each in a namespace of its own.

#include <sys/socket.h>

#include <array>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <vector>

#include <weft/app.h>
#include <weft/http.h>
#include <weft/http/files.h>
#include <weft/http/json.h>
#include <weft/http/middleware.h>
#include <weft/http/proxy.h>
#include <weft/http/testing.h>
#include <weft/http/url.h>
#include <weft/tenant.h>
#include <weft/testing.h>
#include <weft/trace.h>
#include <weft/weft.h>

// README.md
namespace readme_1 {
int main() {
  weft::http::Router routes;
  routes.get("/hello/{name}", [](weft::http::Request& request, weft::http::Response& response) {
    response.text("Hello, " + std::string{request.param("name")});
  });
  weft::http::serve("127.0.0.1:8080", routes);  // Returns after SIGTERM, once drained.
}
}  // namespace readme_1

// docs/client.md
namespace client_1 {
void quote(weft::http::Client& client, weft::http::Response& response) {
  weft::Timeout limit{std::chrono::seconds{2}};
  auto answer = client.send({.url = "http://127.0.0.1:9000/apples", .headers = {{"Accept", "application/json"}}});
  response.status(answer.status()).json(answer.body());
}
}  // namespace client_1

// docs/client.md
namespace client_2 {
std::string price(weft::http::Client& client) {
  using namespace std::chrono_literals;
  weft::Timeout all_attempts{2s};
  return client.send({.url = "http://127.0.0.1:9000/apples", .timeout = 500ms, .retries = 2}).body();
}
}  // namespace client_2

// docs/compression.md
namespace compression_1 {
void add_compression(weft::http::Router& routes) { routes.use(weft::http::compress({.min_size = 512})); }
}  // namespace compression_1

// docs/concurrency.md
namespace concurrency_1 {
void debit();
void credit();

void transfer() {
  weft::Shield shield;                           // A client disconnect cannot interrupt the two steps.
  weft::Timeout limit{std::chrono::seconds{5}};  // They still have a deadline.
  debit();
  credit();
}
}  // namespace concurrency_1

// docs/concurrency.md
namespace concurrency_2 {
int price_of(int item);

std::vector<int> prices_of(const std::vector<int>& items) {
  std::vector<int> prices(items.size());
  weft::TaskGroup group{8};  // At most eight at once.
  for (std::size_t i = 0; i < items.size(); ++i) group.spawn([&, i] { prices[i] = price_of(items[i]); });
  group.wait();
  return prices;
}

int price_of_both(int first, int second) {
  auto other = weft::async([&] { return price_of(second); });
  const int price = price_of(first);
  return price + other.get();
}
}  // namespace concurrency_2

// docs/concurrency.md
namespace concurrency_3 {
int sum_until_quiet(const weft::Channel<int>& numbers) {
  int sum = 0;
  for (bool more = true; more;) {
    weft::select(weft::on_receive(numbers, [&](std::optional<int> number) {
                   sum += number.value_or(0);
                   more = number.has_value();
                 }),
                 weft::on_timeout(std::chrono::seconds{1}, [&] { more = false; }));
  }
  return sum;
}
}  // namespace concurrency_3

// docs/concurrency.md
namespace concurrency_4 {
// Functions of a third-party library.
bool try_receive(int socket);
void receive(int socket);

void receive_without_a_thread(int socket) {
  while (!try_receive(socket)) weft::net::wait_readable(socket);
}

void receive_or_break_off(int socket) {
  const auto token = weft::Context::current().stop_token();
  const std::stop_callback breaker{token, [socket] { ::shutdown(socket, SHUT_RDWR); }};
  receive(socket);
  weft::throw_if_cancelled();  // Reports an interrupted call as cancelled, not as failed.
}
}  // namespace concurrency_4

// docs/concurrency.md
namespace concurrency_5 {
int main() {
  weft::testing::run([] {
    weft::Channel<int> result;  // With a buffer of one, the sender would not leak.
    weft::detach([result] { result.send(42); });
    weft::select(weft::on_receive(result, [](std::optional<int>) {}), weft::on_default([] {}));
  });
}
}  // namespace concurrency_5

// docs/files.md
namespace files_1 {
void add_site(weft::http::Router& routes) {
  routes.use([](weft::http::Request& request, weft::http::Response& response, const weft::http::Handler& next) {
    if (request.path().starts_with("/assets/")) response.header("Cache-Control", "max-age=86400");
    next(request, response);
  });
  weft::http::add_files(routes, "/", "./site");
}
}  // namespace files_1

// docs/forms.md
namespace forms_1 {
void log_in(weft::http::Request& request, weft::http::Response& response) {
  const auto name = request.form("name");
  if (!name) throw weft::http::Error{422, "The form needs a name."};
  response.cookie("user", *name).redirect("/home");
}
}  // namespace forms_1

// docs/forms.md
namespace forms_2 {
void add_uploads(weft::http::Router& routes) {
  const auto upload = [](weft::http::Request& request, weft::http::Response& response) {
    std::array<char, 16384> buffer;
    for (auto& part : request.multipart({.max_parts = 20})) {
      if (part.filename().empty()) continue;  // A plain field: part.name() and part.body().
      std::ofstream file{"uploads/" + part.filename(), std::ios::binary};
      while (const std::size_t size = part.read(buffer)) file.write(buffer.data(), static_cast<std::streamsize>(size));
      if (!file.flush()) throw weft::http::Error{507, "The file could not be stored."};
    }
    response.status(201);
  };
  routes.post("/upload", upload, {.max_body_size = 1 << 30});  // The default is 8 MiB.
}
}  // namespace forms_2

// docs/forms.md
namespace forms_3 {
void remember_theme(weft::http::Request& request, weft::http::Response& response) {
  const auto theme = request.query("theme").value_or(request.cookie("theme").value_or("light"));
  response.cookie("theme", theme, {.max_age = std::chrono::days{365}, .http_only = false});
  response.cookie("old", "", {.max_age = std::chrono::seconds{0}});  // Deletes it.
}
}  // namespace forms_3

// docs/forms.md
namespace forms_4 {
void find(weft::http::Request& request, weft::http::Response& response) {
  response.redirect("/search?q=" + weft::http::url_encode(request.form("text").value_or("")));
}
}  // namespace forms_4

// docs/forms.md
namespace forms_5 {
struct Note {
  std::string title;
  int stars = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Note, title, stars)

void add_note(weft::http::Request& request, weft::http::Response& response) {
  const auto note = weft::http::read_json<Note>(request);
  weft::http::write_json(response.status(201), note);
}
}  // namespace forms_5

// docs/handlers.md
namespace handlers_1 {
weft::http::Router shop_routes() {
  using weft::http::Request;
  using weft::http::Response;

  weft::http::Router routes;
  routes.use([](Request& request, Response& response, const weft::http::Handler& next) {
    if (!request.cookie("session")) throw weft::http::Error{401, "Log in first."};
    next(request, response);
  });
  routes.get("/orders/{id}", [](Request& request, Response& response) {
    response.header("Cache-Control", "no-store").text("Order " + std::string{request.param("id")});
  });
  routes.put(
      "/files/{path...}", [](Request& request, Response& response) { response.status(201).body(request.body()); },
      {.timeout = std::chrono::seconds{30}, .max_body_size = 64 << 20});
  return routes;
}
}  // namespace handlers_1

// docs/handlers.md
namespace handlers_2 {
namespace http = weft::http;

void add_api(http::Router& routes, const http::Handler& list_notes) {
  auto api = routes.group("/api", {.max_body_size = 64 << 10});
  api.use([](http::Request& request, http::Response& response, const http::Handler& next) {
    if (!request.header("Authorization")) throw http::Error{401, "Log in first."};
    next(request, response);
  });
  api.group("/users/{user}").get("/notes", list_notes);  // GET /api/users/{user}/notes
}
}  // namespace handlers_2

// docs/handlers.md
namespace handlers_3 {
void allow_the_app(weft::http::Router& routes) {
  routes.use(weft::http::cors({.origins = {"https://app.example"}, .credentials = true}));
}
}  // namespace handlers_3

// docs/handlers.md
namespace handlers_4 {
void report(weft::http::Request&, weft::http::Response& response) {
  response.interim(103, {{"Link", "</site.css>; rel=preload; as=style"}});
  response.header("Trailer", "Row-Count").write("...");
  response.flush();
  response.trailer("Row-Count", "42");
}
}  // namespace handlers_4

// docs/handlers.md
namespace handlers_5 {
namespace http = weft::http;

void shape_errors(http::Router& routes) {
  routes.on_error([](http::Request& request, http::Response& response, const http::Error& error) {
    response.text("Sorry. " + std::string{error.what()} + " Quote " + request.id() + ".");
  });
  routes.group("/api").on_error(http::problem_details);
}
}  // namespace handlers_5

// docs/handlers.md
namespace handlers_6 {
bool rejects_an_empty_note(const weft::http::Router& routes) {
  const auto answer = weft::http::testing::call(routes, {.method = "POST", .url = "/notes", .body = "{}"});
  return answer.status() == 422;
}
}  // namespace handlers_6

// docs/limits.md
namespace limits_1 {
void charge_tenant(weft::http::Request& request, weft::http::Response& response, const weft::http::Handler& next) {
  const bool is_paying = request.header("Authorization") == "Bearer gold";
  weft::Tenant tenant{is_paying ? "acme" : "free", {.weight = is_paying ? 4.0 : 1.0}};
  next(request, response);
}
}  // namespace limits_1

// docs/programs.md
namespace programs_1 {
int main(int argc, char** argv) {
  std::string greeting = "Hello";
  weft::metrics::Counter greetings{"greeter_greetings_total", "Greetings given."};

  weft::app::Program program{.name = "greeter", .version = "1.0", .description = "Greets whoever asks."};
  program.settings = [&](weft::app::Settings& settings) {
    settings.add({.name = "greeting", .help = "What to say"}, greeting);
    settings.set_default("request-timeout", "5s");  // One of weft's own settings.
  };
  program.check = [&] {  // Also runs for `greeter config`.
    if (greeting.empty()) throw std::invalid_argument{"the greeting cannot be empty"};
  };
  program.routes = [&](weft::http::Router& routes) {  // On a fiber, so it may wait, or start daemons.
    routes.get("/", [&](weft::http::Request&, weft::http::Response& response) {
      greetings.add();
      response.text(greeting);
    });
  };
  program.readiness = {{"open", [] { return !std::filesystem::exists("closed"); }}};
  return weft::app::main(argc, argv, program);
}
}  // namespace programs_1

// docs/proxy.md
namespace proxy_1 {
void add_orders(weft::http::Router& routes) {
  using namespace weft::http;
  add_proxy(routes, "/orders", "http://127.0.0.1:9000",
            {.on_request =
                 [](Request& request, ClientRequest& call) {
                   call.headers.set("X-User", request.cookie("user").value_or("")).remove("Cookie");
                   call.retries = 1;
                 },
             .on_response = [](Request&, Response& response) { response.remove_header("Server"); }});
}
}  // namespace proxy_1

// docs/realtime.md
namespace realtime_1 {
using weft::http::Request;
using weft::http::Response;

void add_chat(weft::http::Router& routes) {
  const weft::http::Broadcast room;  // Copies are the same broadcast.

  routes.get("/chat", [room](Request& request, Response& response) {
    weft::http::WebSocket socket{request, response, {.broadcast = room}};
    socket.send("Welcome.");
    while (const auto message = socket.receive()) {  // Until it closes.
      if (!message->is_binary) room.publish(message->data);
    }
  });

  routes.get("/chat/watch", [room](Request& request, Response& response) {
    weft::http::EventStream events{request, response, {.broadcast = room}};
    events.wait();
  });
}

void count_seconds(Request& request, Response& response) {
  weft::http::EventStream events{request, response};
  weft::Ticker ticker{std::chrono::seconds{1}};
  for (int tick = 1;; ++tick) {
    ticker.wait();  // Throws Cancelled once the stream has ended.
    events.send({.data = std::to_string(tick), .name = "tick"});
  }
}
}  // namespace realtime_1

// docs/realtime.md
namespace realtime_2 {
using weft::http::WebSocket;

class Member : public WebSocket::Callbacks {
 public:
  Member(const weft::http::Broadcast& room, std::string name) : room_(room), name_(std::move(name)) {}

  void on_open(WebSocket& socket) override { socket.send("Welcome, " + name_); }
  void on_message(WebSocket& /*socket*/, WebSocket::Message message) override {
    if (!message.is_binary) room_.publish(name_ + ": " + message.data);  // It may wait, as for a database.
  }
  void on_close(const WebSocket::Closure& /*closure*/) override { room_.publish(name_ + " has left"); }

 private:
  weft::http::Broadcast room_;
  std::string name_;
};

void add_large_chat(weft::http::Router& routes) {
  const weft::http::Broadcast room;
  routes.get("/chat/{name}", [room](weft::http::Request& request, weft::http::Response& response) {
    const auto member = std::make_shared<Member>(room, std::string{request.param("name")});
    WebSocket::accept(request, response, member, {.broadcast = room});
  });
  routes.get("/watch", [room](weft::http::Request& request, weft::http::Response& response) {
    weft::http::EventStream::accept(request, response, nullptr, {.broadcast = room});
  });
}
}  // namespace realtime_2

// docs/tls.md
namespace tls_1 {
void only_billing(weft::http::Request& request, weft::http::Response& response, const weft::http::Handler& next) {
  const auto certificate = request.client_certificate();
  if (!certificate || certificate->common_name != "billing") throw weft::http::Error{403, "Only billing may call this."};
  next(request, response);
}
}  // namespace tls_1

// docs/tracing.md
namespace tracing_1 {
int count_items() {
  weft::Span span{"load cart"};  // Ends with the block. An exception that leaves the block marks it as failed.
  span.set("cart.items", 3);
  return 3;
}
}  // namespace tracing_1

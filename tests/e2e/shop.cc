// A user's program, with one of each thing that app::main offers.

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <stdexcept>

#include <weft/app.h>
#include <weft/http/middleware.h>
#include <weft/trace.h>

#include "tests/e2e/ledger.h"

using namespace std::chrono_literals;
using weft::http::Request;
using weft::http::Response;

// Waits until it is on another thread, and says what errno a call leaves there.
static void fail_after_moving(Request& /*request*/, Response& response) {
  errno = EINVAL;
  for (const pid_t first = gettid(); gettid() == first;) weft::sleep_for(100us);
  const bool was_kept = errno == EINVAL;
  close(-1);
  response.text(was_kept && errno == EBADF ? "right" : "wrong");
}

static void describe_client(Request& request, Response& response) {
  response.write(request.client_address() + "\n");
  const auto certificate = request.client_certificate();
  if (!certificate) return;
  response.write(certificate->subject + "\n" + certificate->common_name + "\n" + certificate->fingerprint +
                 "\n");
  for (const std::string& name : certificate->alternative_names) response.write(name + "\n");
}

static void hold_the_till(Request& /*request*/, Response& /*response*/) {
  static weft::Mutex till;
  const std::scoped_lock guard{till};
  weft::sleep_for(1h);
}

// Computes and sleeps in turn, and says how many of the sleeps a signal cut short.
static void count_interrupted_naps(Request& /*request*/, Response& response) {
  int interrupted = 0;
  for (int i = 0; i < 100; ++i) {
    for (const weft::TimePoint end = weft::now() + 1ms; weft::now() < end;) {
    }
    interrupted += usleep(200) != 0 ? 1 : 0;
  }
  response.text(std::to_string(interrupted));
}

// Calls the URL in `to` from a helper, inside a span.
static void order(Request& request, Response& response) {
  weft::Span span{"order"};
  span.set("items", 3).set("gift", true).set("price", 2.5).set("note", request.query("note").value_or(""));
  weft::http::ClientRequest call{.url = std::string{request.query("to").value_or("")}};
  if (const auto own = request.query("traceparent")) call.headers.add("traceparent", *own);
  response.text(weft::async([&] {
                  weft::log::info("ordering");
                  weft::http::ClientResponse answer = weft::http::Client{}.send(call);
                  return std::string{answer.body()};
                }).get());
}

// A second server, which /close-annex stops and destroys.
static void open_annex(weft::http::Router& routes, const std::string& address) {
  const weft::http::Router own = weft::http::Router{}.get("/", [](Request&, Response&) {});
  const auto annex = std::make_shared<weft::http::Server>(address, own);
  routes.get("/close-annex", [weak = std::weak_ptr{annex}](Request&, Response&) { weak.lock()->shutdown(); });
  weft::detach(weft::daemon, [annex] { annex->run(); });
}

int main(int argc, char** argv) {
  std::string greeting = "Welcome";
  std::string annex;
  int shelves = 1;
  std::size_t cache_size = 1024;
  weft::Duration warm_up{};
  std::atomic<bool> stocked{true};
  std::atomic<bool> database_hangs{false};
  std::atomic<bool> disk_blocks{false};
  weft::metrics::Counter visits{"shop_visits_total", "Visits to the front page."};

  weft::app::Program program{.name = "shop", .version = "1.2"};
  program.settings = [&](weft::app::Settings& settings) {
    settings.add({"greeting", "What the front page says"}, greeting);
    settings.add({"shelves", "How many shelves there are"}, shelves, 1, 9);
    settings.add({"warm-up", "How long starting takes"}, warm_up);
    settings.add({"annex", "Where a second server listens"}, annex);
    if (std::getenv("SHOP_CLASH")) settings.add({"cors-origin", "A name that weft has"}, greeting);
    settings.add_size({"cache-size", "Room for answers"}, cache_size);
  };
  program.check = [&] {
    if (greeting.empty()) throw std::invalid_argument("the greeting may not be empty");
  };
  const auto ask_database = [&] {
    if (database_hangs) weft::sleep_for(1h);
    return true;
  };
  const auto ask_disk = [&] {
    disk_blocks.wait(true);
    return true;
  };
  program.readiness = {
      {"stock", [&] { return stocked.load(); }}, {"database", ask_database}, {"disk", ask_disk}};
  program.routes = [&](weft::http::Router& routes) {
    if (greeting == "Go away") throw std::invalid_argument("the greeting is rude");
    weft::log::info("warming up");
    weft::sleep_for(warm_up);
    weft::detach(weft::daemon, [] { weft::sleep_for(1h); });

    routes.get("/", [&visits, page = greeting](Request&, Response& response) {
      visits.add();
      response.text(page);
    });
    routes.get("/sell-out", [&](Request&, Response&) { stocked = false; });
    routes.get("/hang-database", [&](Request&, Response&) { database_hangs = true; });
    routes.get("/toggle-disk", [&](Request&, Response&) {
      disk_blocks = !disk_blocks;
      disk_blocks.notify_all();
    });
    if (!annex.empty()) open_annex(routes, annex);
    routes.get("/client", describe_client);
    auto api = routes.group("/api", {.timeout = 1ms, .max_body_size = 1});
    api.on_error(weft::http::problem_details).use(weft::http::cors({.origins = {"https://app.example"}}));
    api.post("/disk", [&](Request&, Response&) { disk_blocks.wait(true); });
    routes.get("/till", hold_the_till).get("/naps", count_interrupted_naps).get("/order", order);
    add_ledger(routes);
    routes.get("/errno", fail_after_moving);
    routes.get("/block", [](Request&, Response&) { usleep(20'000); });
    routes.get("/crash", [](Request&, Response&) { std::raise(SIGSEGV); });
    routes.get("/leak", [](Request&, Response&) { weft::detach([] { weft::sleep_for(1h); }); });
  };
  return weft::app::main(argc, argv, program);
}

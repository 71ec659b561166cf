#include "tests/e2e/ledger.h"

#include <atomic>
#include <chrono>
#include <map>
#include <memory>
#include <string>

#include <weft/weft.h>

namespace {

using namespace std::chrono_literals;
using weft::http::Request;
using weft::http::Response;
using weft::http::WebSocket;

std::atomic<int> debits{0};
std::atomic<int> credits{0};
std::atomic<int> messages{0};

weft::Duration delay_of(Request& request) {
  return std::chrono::milliseconds{std::stoi(std::string{request.query("ms").value_or("0")})};
}

void transfer(Request& request, Response& /*response*/) {
  request.body();
  ++debits;
  weft::sleep_for(delay_of(request));
  ++credits;
}

void wait_with_helpers(Request& /*request*/, Response& /*response*/) {
  weft::TaskGroup helpers;
  for (int i = 0; i < 3; ++i) helpers.spawn([] { weft::sleep_for(1h); });
  helpers.wait();
}

void store(WebSocket& socket, weft::Duration delay) {
  weft::sleep_for(delay);
  socket.send("stored");
  ++messages;
}

struct Store final : WebSocket::Callbacks {
  void on_message(WebSocket& socket, WebSocket::Message /*message*/) override { store(socket, delay); }

  weft::Duration delay{};
};

// Jobs that are written as people first write them, and as they should be.
void start_jobs(Request& /*request*/, Response& /*response*/) {
  weft::detach(weft::daemon, [] {
    for (;;) {
      try {
        const weft::Timeout timeout{1ms};
        weft::sleep_for(1h);
      } catch (const std::exception&) {
        weft::log::warn("trying again");
      }
    }
  });
  weft::every(1ms, [] { weft::with_timeout(1ms, [] { weft::sleep_for(1h); }); });
}

}  // namespace

void add_ledger(weft::http::Router& routes) {
  auto ledger = routes.group("/ledger");
  ledger.get("", [](Request&, Response& response) {
    response.text(std::to_string(debits) + " " + std::to_string(credits) + " " + std::to_string(messages));
  });
  ledger.post("/transfer", transfer).get("/transfer", wait_with_helpers).post("/jobs", start_jobs);
  ledger.post("/export", [](Request&, Response& response) {
    for (;;) response.write(std::string(10'000, 'x'));
  });
  ledger.get("/blocking", [](Request& request, Response& response) {
    WebSocket socket{request, response, {.origins = {"*"}}};
    while (socket.receive()) store(socket, delay_of(request));
  });
  ledger.get("/callbacks", [](Request& request, Response& response) {
    const auto callbacks = std::make_shared<Store>();
    callbacks->delay = delay_of(request);
    WebSocket::accept(request, response, callbacks, {.origins = {"*"}});
  });
  ledger.get("/missing", [](Request&, Response&) { std::map<int, int>{}.at(1); });
  ledger.get("/outage", [](Request&, Response&) {
    static weft::log::RateLimiter limiter{100ms};
    limiter.warn("the database is down", {{"shard", 1}});
  });
  ledger.get("/terminate", [](Request&, Response&) noexcept { std::map<int, int>{}.at(1); });
}

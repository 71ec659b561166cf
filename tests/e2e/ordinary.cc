// A service as a team would write it for threads: with thread_locals, std:: locks, std::regex and bugs.
#include <dlfcn.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <regex>
#include <shared_mutex>
#include <string>

#include <weft/app.h>
#include <weft/http.h>
#include <weft/weft.h>

namespace {

using namespace std::chrono_literals;
using weft::http::Request;
using weft::http::Response;
using weft::http::WebSocket;

std::atomic<long> last_id{0};
weft::WaitGroup gate{1};

void require(bool holds) {
  if (!holds) throw weft::http::Error{409, "Another request got in between."};
}

// The kind of wait follows from the number, so that one load has them all.
void wait_somehow(long number) {
  switch (number % 5) {
    case 0:
      return weft::sleep_for(200us);
    case 1:
      return weft::yield();
    case 2:
      return weft::async([] { weft::sleep_for(100us); }).get();
    case 3:
      return weft::blocking([] {});
    default:
      const weft::Channel<int> channel{1};
      weft::detach([channel] { channel.try_send(1); });
      channel.receive();
  }
}

// Each of these stores a number in a thread_local, waits, and checks that it is still there.

void keep_integer() {
  thread_local long current = 0;
  const long id = current = ++last_id;
  wait_somehow(id);
  require(current == id);
}

std::string& current_user() {
  thread_local std::string user;
  return user;
}

void keep_string() {
  const long id = ++last_id;
  std::string name = std::to_string(id);
  name.resize(36, '-');
  current_user() = name;
  wait_somehow(id);
  require(current_user() == name);
}

void keep_map() {
  thread_local std::map<std::string, long> fields;
  const long id = fields["id"] = ++last_id;
  wait_somehow(id);
  require(fields["id"] == id);
}

void roll_and_wait(Request& /*request*/, Response& /*response*/) {
  thread_local std::minstd_rand dice{std::random_device{}()};
  wait_somehow(static_cast<long>(dice() % 2));
}

struct KeepsString final : WebSocket::Callbacks {
  void on_message(WebSocket& socket, WebSocket::Message /*message*/) override {
    keep_string();
    socket.send("kept");
  }
};

template <class Mutex>
void exclude(Request& request, Response& /*response*/) {
  static Mutex mutex;
  static long owner = 0;
  if (request.query("first")) weft::sleep_for(1ms);
  const std::scoped_lock lock{mutex};
  const long id = owner = ++last_id;
  wait_somehow(id);
  require(owner == id);
}

void read_or_write(Request& /*request*/, Response& /*response*/) {
  static std::shared_mutex mutex;
  static long version = 0;
  const long id = ++last_id;
  std::shared_lock reading{mutex, std::defer_lock};
  std::unique_lock writing{mutex, std::defer_lock};
  id % 3 == 0 ? writing.lock() : reading.lock();
  const long seen = writing ? version = id : version;
  wait_somehow(id);
  require(version == seen);
}

// NOLINTBEGIN(clang-analyzer-*): these are the bugs.
[[gnu::noinline]] int descend(long depth) {
  std::array<volatile char, 256> frame{};
  return depth == 0 ? 0 : descend(depth - 1) + frame[depth % frame.size()];
}

// As in a C library, whose frames are not probed.
__attribute__((noinline, no_sanitize("address", "undefined"))) void touch_below_the_stack(long depth) {
  volatile char* const frame = static_cast<char*>(__builtin_frame_address(0));
  frame[-depth] = 1;
}

[[gnu::noinline]] void crash(std::string_view how) {
  volatile int zero = 0;
  int* volatile nothing = nullptr;
  if (how == "overflow") zero = descend(-1);
  if (how == "null") zero = *nothing;
  if (how == "divide") zero = static_cast<int>(how.size()) / zero;
  if (how == "wild") zero = nothing[1L << 40];
  if (how == "leap") touch_below_the_stack((9L << 20) + 274L * 1024);
  if (how != "malloc") return;
  // jemalloc writes the result while it holds a lock.
  using Control = int (*)(const char*, void*, std::size_t*, void*, std::size_t);
  std::size_t size = sizeof size;
  reinterpret_cast<Control>(dlsym(RTLD_DEFAULT, "mallctl"))("stats.allocated", nothing + 2, &size, nullptr,
                                                            0);
}
// NOLINTEND(clang-analyzer-*)

void place_order(Request& request, Response& response) {
  const std::string how{request.param("how")};
  const std::string_view where = request.query("in").value_or("");
  if (where == "stream") response.flush();
  if (where == "helper") return weft::async([&] { crash(how); }).get();
  if (where == "blocking") return weft::blocking([&] { crash(how); });
  crash(how);
  response.text("It did not crash.");
}

void add_routes(weft::http::Router& routes) {
  const auto route = [](void (*steps)()) { return [steps](Request&, Response&) { steps(); }; };
  routes.get("/integer", route(keep_integer)).get("/string", route(keep_string)).get("/map", route(keep_map));
  routes.get("/greet", [](Request&, Response&) { current_user().assign(36, 'g'); });
  routes.get("/sometimes", [](Request& request, Response&) {
    weft::sleep_for(100us);
    if (request.query("now")) keep_string();
  });
  routes.get("/flag", [](Request& request, Response&) {
    thread_local bool is_admin = false;
    const bool own = is_admin = request.query("admin").has_value();
    if (!own) gate.wait();
    require(is_admin == own);
  });
  routes.get("/helpers", [](Request&, Response&) {
    weft::TaskGroup helpers;
    for (int i = 0; i < 4; ++i) helpers.spawn(keep_string);
    helpers.wait();
  });
  routes.get("/daemons", [](Request&, Response&) {
    const weft::Channel<bool> done{1};
    weft::detach(weft::daemon, [done] {
      keep_string();
      done.send(true);
    });
    weft::with_timeout(20s, [&] { done.receive(); });
  });
  routes.get("/socket", [](Request& request, Response& response) {
    WebSocket::accept(request, response, std::make_shared<KeepsString>());
  });
  routes.get("/dice", roll_and_wait).get("/shared-dice", roll_and_wait, {.keep_thread = false});
  routes.get("/kept", [](Request&, Response&) { weft::sleep_for(1ms); }, {.keep_thread = true});
  routes.get("/mutex", exclude<std::mutex>).get("/recursive", exclude<std::recursive_mutex>);
  routes.get("/shared", read_or_write);

  routes.get("/nap", [](Request&, Response&) { weft::sleep_for(1ms); });
  routes.get("/wait", [](Request&, Response&) { gate.wait(); });
  routes.get("/wait-as-user", [](Request&, Response&) {
    current_user() = "a user";
    gate.wait();
  });
  routes.get("/open", [](Request&, Response&) { gate.done(); });
  routes.get("/open-when-draining", [](Request& request, Response& response) {
    weft::http::EventStream{request, response}.wait();  // A drain ends it.
    gate.done();
  });
  routes.get("/match", [](Request& request, Response&) {
    require(std::regex_match(std::string{request.header("X-Token").value_or("")}, std::regex{"[a-z0-9]+"}));
  });
  routes.get("/deep", [](Request&, Response&) { require(descend(20'000) == 0); });
  routes.get("/crash/{how}", place_order);
}

}  // namespace

int main(int argc, char** argv) {
  return weft::app::main(argc, argv, {.name = "ordinary", .routes = add_routes});
}

// Memory runs out at each of the allocations that a conversation makes in the server, one after another.
#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <new>
#include <string>

#include <gtest/gtest.h>

#include <weft/weft.h>

#include "runtime/diag/fiber_report.h"
#include "tests/http2/client.h"
#include "tests/push/frames.h"
#include "tests/runtime/support.h"
#include "tests/server/test_server.h"
#include "tests/tls/authority.h"
#include "tests/tls/tls_stream.h"

namespace {

// Allocations count it down, and those that find it from zero to just above -`shortage` fail.
constexpr std::int64_t kPlenty = INT64_MAX;
std::atomic<std::int64_t> allocations_left{kPlenty};
std::atomic<std::int64_t> shortage{0};
thread_local bool is_client = false;

}  // namespace

[[gnu::noinline]] void* operator new(std::size_t size) {
  const std::int64_t left = is_client ? kPlenty : allocations_left--;
  void* memory = left <= 0 && left > -shortage ? nullptr : std::malloc(size);
  return memory ? memory : throw std::bad_alloc{};
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

namespace weft::http {
namespace {

using namespace std::chrono_literals;

const std::string page = patterned(40'000);

/// The body, if a whole one came with a 200.
using Outcome = std::optional<std::string>;

template <class AnyReply>
Outcome outcome_of(const AnyReply& reply) {
  EXPECT_TRUE(reply.status == 0 || reply.status == 200 || reply.status >= 500) << reply.status;
  return reply.status == 200 && reply.is_complete ? Outcome{reply.body} : std::nullopt;
}

class OutOfMemory : public ::testing::Test {
 protected:
  OutOfMemory() {
    is_client = true;
    routes.post("/echo", [](Request& request, Response& response) {
      response.header("X-Query", request.query("q").value_or("")).body(request.body());
    });
    routes.get("/parts", [](Request&, Response& response) {
      const Timeout limit{1h};
      const Channel<std::string> parts;
      TaskGroup group{1};
      group.spawn([&] { parts.send(page.substr(0, 100)); });
      response.write(parts.receive().value());
      response.flush();
      group.wait();
      response.write(async([] { return page.substr(100); }).get());
    });
    routes.get("/linger", [this](Request&, Response& response) {
      go([this] {
        const Shield shield;
        // A connection that has no memory to go on without this child waits for it.
        wait_until([this] { return !holds_children || allocations_left < 0; });
      });
      response.body(page);
    });
    routes.get("/call", [](Request& request, Response& response) {
      auto answer = Client{}.post("http://" + request.local_address() + "/echo", "text/plain", page);
      response.status(answer.status()).body(answer.body());
    });
    routes.get("/socket", [](Request& request, Response& response) {
      const Broadcast room;
      WebSocket socket{request, response, {.broadcast = room}};
      while (const auto message = socket.receive()) room.publish(message->data), socket.send("!");
    });
    routes.get("/events", [](Request& request, Response& response) {
      const Broadcast room;
      EventStream events{request, response};
      events.subscribe(room);
      events.send("one");
      events.unsubscribe(room);
      room.publish("unheard");
    });
    directory.write("page.txt", page);
    add_files(routes, "/files", directory.path().string());
  }

  /// Each time, the client gets `wanted` or sees a failure, and afterwards the server is as good as new.
  /// It spares the first allocation, the connection's own, after whose failure the server pauses.
  void sweep(const std::string& wanted, const std::function<Outcome(TestServer&)>& converse) {
    for (const std::int64_t length : {1, 16}) {
      std::int64_t first = 1;
      while (!HasFailure() && survives(first, length, wanted, converse)) ++first;
      if (HasFailure()) return;
      EXPECT_GT(first, 1);
    }
  }

  /// False once the conversation has ended before the shortage began.
  bool survives(std::int64_t first, std::int64_t length, const std::string& wanted,
                const std::function<Outcome(TestServer&)>& converse) {
    SCOPED_TRACE(::testing::Message() << length << " allocations fail after " << first);
    TestServer server{routes, options, 1};
    const auto is_accepting = [](const auto& fiber) { return fiber.wait_kind == detail::WaitKind::kRead; };
    const auto pause = [] { sleep_for(50us); };
    poll_until([&] { return std::ranges::any_of(list_fibers(server.runtime().root()), is_accepting); },
               pause);

    shortage = length;
    allocations_left = first;
    Outcome outcome;
    try {
      outcome = converse(server);
    } catch (const std::system_error&) {
      // The server has closed the connection.
    }
    const bool was_short = allocations_left.exchange(kPlenty) < 0;
    EXPECT_TRUE(outcome ? outcome == wanted : was_short) << outcome.value_or("nothing").substr(0, 200);

    EXPECT_TRUE(converse(server) == wanted);
    const auto is_at_rest = [](const detail::ServerStats& stats) {
      return stats.idle_connections + stats.active_connections + stats.requests_in_flight == 0;
    };
    poll_until([&] { return is_at_rest(server.stats()); }, pause);
    EXPECT_FALSE(server.running().done());
    return was_short;
  }

  void sweep_get(const std::string& target, const std::string& wanted = page) {
    sweep(wanted, [&](TestServer& server) { return outcome_of(server.get(target)); });
    sweep(wanted,
          [&](TestServer& server) { return outcome_of(Http2Client{server.server().address()}.get(target)); });
  }

  template <class Stream>
  static Outcome echo(BasicRawClient<Stream> client) {
    client.send(RawClient::request("POST", "/echo?q=a%20b", "Content-Length: 40000\r\n") + page);
    return outcome_of(client.receive());
  }

  ScratchDirectory directory;
  Router routes;
  std::atomic<bool> holds_children{false};
  ServerOptions options{.access_log = true};
};

TEST_F(OutOfMemory, InAccepting) {
  EXPECT_TRUE(survives(0, 2, page, [](TestServer& server) { return echo(server.connect()); }));
}

TEST_F(OutOfMemory, InAnEcho) {
  sweep(page, [](TestServer& server) { return echo(server.connect()); });
}

TEST_F(OutOfMemory, InAnEchoOverHttp2) {
  sweep(page, [](TestServer& server) {
    return outcome_of(Http2Client{server.server().address()}.post("/echo", page));
  });
}

TEST_F(OutOfMemory, InAnEchoOverTls) {
  TestAuthority authority;
  options = authority.secure();
  sweep(page, [&](TestServer& server) {
    return echo(BasicRawClient{TlsStream{server.server().address(), {authority.ca_file()}}});
  });
}

TEST_F(OutOfMemory, InAHandlerThatHasChildrenAndStreams) { sweep_get("/parts"); }
TEST_F(OutOfMemory, WhileAChildOutlivesItsRequest) {
  sweep(page, [this](TestServer& server) {
    holds_children = true;
    const AtExit release{[this] { holds_children = false; }};
    RawClient client = server.connect();
    // The second request is read only when the server has given up waiting for the first one's child.
    return outcome_of(client.get("/linger")) ? outcome_of(client.get("/linger")) : std::nullopt;
  });
}
TEST_F(OutOfMemory, InAFile) { sweep_get("/files/page.txt"); }
TEST_F(OutOfMemory, InAnEventStream) { sweep_get("/events", ":\n\ndata: one\n\n"); }

TEST_F(OutOfMemory, InACallToAnUpstream) {
  sweep(page, [](TestServer& server) { return outcome_of(server.get("/call")); });
}

TEST_F(OutOfMemory, InAWebSocket) {
  const std::string text(100, 'x');
  sweep(text, [&](TestServer& server) -> Outcome {
    net::Stream stream = net::dial(server.server().address());
    stream.write(
        RawClient::request("GET", "/socket",
                           "Upgrade: websocket\r\nConnection: Upgrade, close\r\n"
                           "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n") +
        masked(kTextFrame, text) + masked(kCloseFrame, ""));
    stream.shutdown_write();
    std::string heard;
    for (std::array<char, 512> part; const std::size_t size = stream.read(part);)
      heard.append(part.data(), size);
    return heard.find(text) != std::string::npos ? Outcome{text} : std::nullopt;
  });
}

}  // namespace
}  // namespace weft::http

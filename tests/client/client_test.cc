#include <array>
#include <functional>
#include <string>

#include <gtest/gtest.h>

#include <weft/http.h>

namespace weft::http {
namespace {

using namespace std::chrono_literals;
using Kind = ClientError::Kind;

constexpr std::string_view kOk = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

/// Reads up to and including `mark`, or to the connection's end.
std::string read_until(net::Stream& stream, std::string_view mark = "\r\n\r\n") {
  std::string text;
  std::error_code error;
  for (char byte = 0; !text.ends_with(mark) && stream.read({&byte, 1}, error) > 0;) text += byte;
  return text;
}

std::optional<Kind> failure_of(const std::function<void()>& call) {
  try {
    call();
  } catch (const ClientError& error) {
    return error.kind();
  }
  return std::nullopt;
}

/// A listener whose part the test plays, step by step.
struct Upstream {
  net::Stream accept_request() {
    net::Stream stream = listener.accept();
    head = read_until(stream);
    return stream;
  }

  Task<std::string> call(Client& client, const std::string& method = "GET") const {
    return async([&client, method, url = url] {
      return std::string{client.send({.method = method, .url = url}).body()};
    });
  }

  /// Completes one call, and returns this end of the connection that the client has kept.
  net::Stream warm(Client& client) {
    auto body = call(client);
    net::Stream stream = accept_request();
    stream.write(kOk);
    EXPECT_EQ(body.get(), "ok");
    return stream;
  }

  net::Listener listener{"127.0.0.1:0"};
  std::string url = "http://" + listener.address();
  std::string head;
};

/// The body that a call gets from an upstream that sends `reply` and closes.
std::string body_from(std::string_view reply, const ClientOptions& options = {}) {
  Upstream upstream;
  Client client{options};
  auto body = upstream.call(client);
  upstream.accept_request().write(reply);
  return body.get();
}

TEST(Client, SendsTheCallersUserAgentInPlaceOfItsOwn) {
  run([] {
    Upstream upstream;
    Client client;
    const auto call = async([&] { client.send({.url = upstream.url, .headers = {{"user-agent", "shop"}}}); });
    const net::Stream stream = upstream.accept_request();
    EXPECT_EQ(upstream.head,
              "GET / HTTP/1.1\r\nHost: " + upstream.listener.address() + "\r\nuser-agent: shop\r\n\r\n");
  });
}

TEST(Client, ClosesAnIdleConnectionAsKeepAliveAsks) {
  run([] {
    Client client{{.idle_timeout = 1h}};
    Upstream patient;
    const net::Stream kept = patient.warm(client);  // So that the pool is already waiting for a later time.
    for (const std::string hint : {"timeout=0", "max=5, Timeout = 1"}) {
      Upstream upstream;
      auto body = upstream.call(client);
      net::Stream stream = upstream.accept_request();
      stream.write("HTTP/1.1 204 OK\r\nKeep-Alive: " + hint + "\r\n\r\n");
      body.get();
      const Timeout limit{20s};
      std::array<char, 1> byte{};
      EXPECT_EQ(stream.read(byte), 0);
    }
  });
}

TEST(Client, SendsWhatItIsGivenAndReadsAResponseInPieces) {
  run([] {
    Upstream upstream;
    Client client;
    auto call = async([&] { return client.post(upstream.url + "?a=1#part", "text/plain", "hello"); });
    net::Stream stream = upstream.accept_request();
    EXPECT_EQ(upstream.head,
              "POST /?a=1 HTTP/1.1\r\nHost: " + upstream.listener.address() +
                  "\r\nUser-Agent: weft\r\nContent-Type: text/plain\r\nContent-Length: 5\r\n\r\n");
    EXPECT_EQ(read_until(stream, "hello"), "hello");
    for (const char byte : std::string_view{"HTTP/1.1 201 Made\r\nEmpty:\r\nX-A:  b c \r\n\r\n"}) {
      stream.write({&byte, 1});
      sleep_for(100us);
    }
    ClientResponse response = call.get();
    EXPECT_EQ(response.status(), 201);
    EXPECT_EQ(response.header("x-a"), "b c");
    EXPECT_EQ(response.header("empty"), "");
  });
}

TEST(Client, TakesEveryFraming) {
  run([] {
    EXPECT_EQ(body_from("HTTP/1.0 200 OK\r\n\r\nto the end"), "to the end");
    EXPECT_EQ(body_from("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
                        "1;x=y\r\no\r\n1\r\nk\r\n0\r\nA: b\r\n\r\n"),
              "ok");
    EXPECT_EQ(body_from("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nA: b\r\n\r\n" + std::string{kOk}),
              "ok");
    EXPECT_EQ(body_from("HTTP/1.1 200 OK\r\nA: " + std::string(9000, 'a') + "\r\n\r\nok"), "ok");
    EXPECT_EQ(body_from(kOk, {.max_body_size = 2}), "ok");
  });
}

TEST(Client, IgnoresTrailingWhiteSpaceAndChunkExtensions) {
  run([] {
    EXPECT_EQ(body_from("HTTP/1.1 200 OK\r\nA: b\r\nContent-Length: 2\t \t\r\n\r\n\tk and more"), "\tk");
    EXPECT_EQ(
        body_from("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\t\r\n\r\n2;a=1;b=2\r\nok\r\n0\r\n\r\n"),
        "ok");
    EXPECT_EQ(failure_of([] { body_from("HTTP/1.1 200 OK\r\nContent-Length: 1\t2\r\n\r\nok"); }),
              Kind::kMalformed);
  });
}

TEST(Client, ABadResponseIsAnErrorAndNeverAShortBody) {
  run([] {
    const std::string ok = "HTTP/1.1 200 OK\r\n";
    const std::string chunked = ok + "Transfer-Encoding: chunked\r\n";
    for (const auto& each : std::initializer_list<std::pair<std::string, Kind>>{
             {"", Kind::kClosed},
             {ok, Kind::kClosed},
             {ok + "Content-Length: 3\r\n\r\nok", Kind::kClosed},
             {chunked + "\r\n2\r\nok\r\n", Kind::kClosed},
             {chunked + "\r\nzz\r\n", Kind::kMalformed},
             {chunked + "Content-Length: 5\r\n\r\n0\r\n\r\n", Kind::kMalformed},
             {ok + "Transfer-Encoding: gzip\r\n\r\n", Kind::kMalformed},
             {ok + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nok", Kind::kMalformed},
             {ok + "A: b\r\n c\r\n\r\n", Kind::kMalformed},
             {"SSH-2.0\r\n", Kind::kMalformed},
             {"HTTP/1.1 101 Switching\r\n\r\n", Kind::kMalformed},
             {ok + "A: " + std::string(200, 'a') + "\r\n\r\n", Kind::kTooLarge},
             {ok + "\r\n123456789", Kind::kTooLarge}}) {
      EXPECT_EQ(failure_of([&] { body_from(each.first, {.max_header_size = 128, .max_body_size = 8}); }),
                each.second)
          << each.first;
    }
  });
}

TEST(ClientHeaders, GiveTheFirstValueOfAName) {
  const ClientHeaders headers{{"A", ""}, {"Accept", "a: b"}, {"accept", "c"}};
  EXPECT_EQ(headers.get("ACCEPT"), "a: b");
  EXPECT_EQ(headers.get("a"), "");
  EXPECT_EQ(headers.get("b"), std::nullopt);
}

TEST(Client, ResponsesWithoutABodyLeaveTheConnectionReusable) {
  run([] {
    Upstream upstream;
    Client client;
    net::Stream stream = upstream.warm(client);
    for (const auto& [method, status] : {std::pair{"HEAD", "200"}, {"GET", "204"}, {"GET", "304"}}) {
      auto body = upstream.call(client, method);
      read_until(stream);
      stream.write(std::string{"HTTP/1.1 "} + status + " X\r\nContent-Length: 9\r\n\r\n");
      EXPECT_EQ(body.get(), "");
    }
  });
}

TEST(Client, RefusesAMalformedRequestBeforeSendingIt) {
  const Upstream upstream;
  Client client;
  for (const char* url : {"127.0.0.1", "ftp://127.0.0.1", "http://", "http://u:p@127.0.0.1",
                          "http://127.0.0.1:65536", "http://127.0.0.1/a b", "http://127.0.0.1/\r\nA:b"}) {
    EXPECT_THROW(Client::check_url(url), std::invalid_argument) << url;
  }
  for (const Header header : {Header{"A", "b\r\nC: d"}, {"A\n", "b"}, {"Content-Length", "1"}}) {
    EXPECT_THROW(client.send({.url = upstream.url, .headers = {header}}), std::invalid_argument);
  }
  EXPECT_THROW(client.send({.method = "GET /", .url = upstream.url}), std::invalid_argument);
}

TEST(Client, RepeatsOnAStaleConnectionOnlyWhenThatIsSafe) {
  run([] {
    Upstream upstream;
    Client client;
    const auto interrupted = [&](const char* method, std::string_view last_words) {
      net::Stream stream = upstream.warm(client);
      auto body = upstream.call(client, method);
      read_until(stream);
      stream.write(last_words);
      return body;
    };
    EXPECT_EQ(failure_of([&] { interrupted("POST", "").get(); }), Kind::kClosed);
    EXPECT_EQ(failure_of([&] { interrupted("GET", "HTTP").get(); }), Kind::kClosed);
    auto body = interrupted("GET", "");
    upstream.accept_request().write(kOk);
    EXPECT_EQ(body.get(), "ok");
  });
}

TEST(Client, DropsAKeptConnectionThatHasSpokenOrClosed) {
  run([] {
    Upstream upstream;
    Client client;
    net::Stream spoken = upstream.warm(client);
    spoken.write("HTTP/1.1 408 Timeout\r\n\r\n");
    upstream.warm(client).close();
    auto body = upstream.call(client, "POST");
    upstream.accept_request().write(kOk);
    EXPECT_EQ(body.get(), "ok");
  });
}

TEST(Client, AnIdleConnectionExpires) {
  run([] {
    Upstream upstream;
    Client client{{.idle_timeout = 5ms}};
    for (int round = 0; round < 2; ++round) {
      net::Stream stream = upstream.warm(client);
      EXPECT_EQ(read_until(stream), "");
    }
  });
}

TEST(Client, CallsBeyondTheLimitWaitAndCancellingOneClosesItsConnection) {
  run([] {
    Upstream upstream;
    Client client{{.max_connections_per_host = 1}};
    auto first = upstream.call(client);
    net::Stream stream = upstream.accept_request();
    auto second = upstream.call(client);
    {
      const Timeout limit{20ms};
      EXPECT_THROW(upstream.listener.accept(), Cancelled);
    }
    first.cancel();
    EXPECT_THROW(first.get(), Cancelled);
    EXPECT_EQ(read_until(stream), "");
    upstream.accept_request().write(kOk);
    EXPECT_EQ(second.get(), "ok");
  });
}

TEST(Client, SilenceTimesOutAndARefusalIsNamed) {
  run([] {
    Upstream upstream;
    Client client{{.progress_timeout = 10ms}};
    EXPECT_EQ(failure_of([&] { client.get(upstream.url); }), Kind::kTimeout);
    upstream.listener.close();
    EXPECT_EQ(failure_of([&] { client.get(upstream.url); }), Kind::kConnect);
  });
}

TEST(Client, UploadsWhileTheResponseIsReadAndReportsTheSourcesFailure) {
  run([] {
    Upstream upstream;
    Client client;
    const Channel<std::string> pieces{1};
    const auto source = [&](std::span<char> buffer) {
      return pieces.receive().value().copy(buffer.data(), buffer.size());
    };
    auto server = async([&] {
      net::Stream stream = upstream.accept_request();
      stream.write("HTTP/1.1 200 OK\r\n\r\n");
      stream.write(read_until(stream, "ping\r\n"));
      return read_until(stream);
    });
    ClientResponse response = client.send({.method = "POST", .url = upstream.url, .body_source = source});
    pieces.send("ping");
    std::array<char, 64> buffer;
    EXPECT_EQ(std::string_view(buffer.data(), response.read(buffer)), "4\r\nping\r\n");

    pieces.close();
    EXPECT_THROW(response.body(), std::bad_optional_access);
    EXPECT_EQ(server.get(), "");  // No last chunk, so the upstream sees that the body is incomplete.
  });
}

TEST(Client, SendsAllOfABodyThatIsAcceptedEarly) {
  run([] {
    constexpr std::size_t kSize = 32 << 20;
    Upstream upstream;
    Client client;
    auto call = async([&] { return client.post(upstream.url, "text/plain", std::string(kSize, 'x')); });
    net::Stream stream = upstream.accept_request();
    stream.write("HTTP/1.1 202 Accepted\r\nContent-Length: 0\r\n\r\n");
    std::array<char, 16'384> buffer;
    for (std::size_t left = kSize, size = 0; left > 0; left -= size)
      ASSERT_GT(size = stream.read(buffer), 0U);
    EXPECT_EQ(call.get().status(), 202);
  });
}

TEST(Client, GetsAnAnswerThatComesBeforeALargeBodyIsTaken) {
  run([] {
    Upstream upstream;
    Client client;
    auto call = async([&] { return client.post(upstream.url, "text/plain", std::string(32 << 20, 'x')); });
    net::Stream stream = upstream.accept_request();
    stream.write("HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n");
    EXPECT_EQ(call.get().status(), 413);
  });
}

}  // namespace
}  // namespace weft::http

// What goes wrong rarely: with a client, with an upstream, or with what a program gives the admin listener.
#include <atomic>
#include <filesystem>
#include <stdexcept>
#include <string>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <weft/testing.h>
#include <weft/weft.h>

#include "server/admin/admin_server.h"
#include "server/metrics/exposition.h"
#include "server/metrics/source.h"
#include "server/tls/acceptor.h"
#include "tests/http2/client.h"
#include "tests/server/test_server.h"
#include "tests/tls/authority.h"
#include "tests/tls/tls_stream.h"

namespace weft::http::rare {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

Router hello() {
  Router routes;
  routes.any("/", [](Request& request, Response& response) {
    response.text("hello" + std::string{request.body()});
  });
  return routes;
}

std::string bloated_chunks() {
  std::string chunks;
  for (int i = 0; i < 20; ++i) chunks += "1;" + std::string(8000, 'e') + "\r\nx\r\n";
  return chunks + "0\r\n\r\n";
}

TEST(OddClient, ThatHasHalfClosedStillGetsAResponseThatMustWaitForIt) {
  constexpr std::size_t kSize = std::size_t{16} << 20;
  std::atomic<bool> has_seen_close{false};
  Router routes;
  routes.get("/", [&](Request&, Response& response) {
    EXPECT_THROW(sleep_for(1h), Cancelled);
    has_seen_close = true;
    response.write(std::string(kSize, 'x'));
  });
  const TestServer server{routes};
  RawClient client = server.connect();
  client.send(RawClient::request("GET", "/"));
  client.stream().shutdown_write();
  wait_until([&] { return has_seen_close.load(); });
  const Reply reply = client.receive();
  EXPECT_TRUE(reply.is_complete);
  EXPECT_EQ(reply.body.size(), kSize);
}

TEST(OddClient, ThatHasHalfClosedStillGetsAStreamedResponseOverHttp2) {
  Router routes;
  routes.get("/", [](Request&, Response& response) {
    EXPECT_THROW(sleep_for(1h), Cancelled);
    response.write("late");
    response.flush();
  });
  TestServer server{routes};
  Http2Client client{server.server().address()};
  const Http2Client::Id id = client.start("GET", "/");
  ASSERT_TRUE(client.ping());
  client.stream().shutdown_write();
  const Http2Client::Reply reply = client.receive(id);
  EXPECT_TRUE(reply.is_complete);
  EXPECT_EQ(reply.body, "late");
}

TEST(OddClient, ThatTurnsToHttp2AfterARequestGets505) {
  const TestServer server{hello()};
  RawClient client = server.connect();
  EXPECT_EQ(client.get("/").status, 200);
  client.send("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");
  EXPECT_EQ(client.receive().status, 505);
  EXPECT_TRUE(client.is_closed());
}

TEST(OddClient, WhoseChunksAreNearlyAllFramingGets400) {
  const TestServer server{hello()};
  RawClient client = server.connect();
  client.send(RawClient::request("POST", "/", "Transfer-Encoding: chunked\r\n") + bloated_chunks());
  const Reply reply = client.receive();
  EXPECT_EQ(reply.status, 400);
  EXPECT_THAT(reply.body, HasSubstr("chunk extensions"));
}

TEST(OddHandler, ThatLetsACancellationOfItsOwnEscapeGets500) {
  Router routes;
  routes.get("/", [](Request&, Response&) {
    Task<void> child = async([] { sleep_for(1h); });
    child.cancel();
    child.get();
  });
  EXPECT_EQ(TestServer{routes}.get("/").status, 500);
}

TEST(OddHandler, WhoseHeadIsTooLargeForHttp2LosesOnlyItsStream) {
  Router routes = hello();
  routes.get("/large",
             [](Request&, Response& response) { response.header("X-Large", std::string(2'000'000, 'x')); });
  TestServer server{routes};
  Http2Client client{server.server().address()};
  EXPECT_TRUE(client.get("/large").reset.has_value());
  EXPECT_EQ(client.get("/").body, "hello");
}

class OddUpstream : public ::testing::Test {
 protected:
  Task<std::string> call(const std::string& scheme) {
    return runtime.async([this, url = scheme + "://" + listener.address()] {
      return std::string{Client{{.ca_file = authority.ca_file()}}.get(url).body()};
    });
  }

  TestAuthority authority;
  Runtime runtime{{.procs = 1}};
  net::Listener listener{"127.0.0.1:0"};
};

TEST_F(OddUpstream, WhoseChunksAreNearlyAllFramingFailsTheCall) {
  auto body = call("http");
  net::Stream stream = listener.accept();
  std::error_code cut_off;
  stream.write("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + bloated_chunks(), cut_off);
  EXPECT_THAT([&] { body.get(); }, ThrowsMessage<ClientError>(HasSubstr("chunk extensions")));
}

TEST_F(OddUpstream, ThatSpeaksNoTlsFailsTheHandshake) {
  auto body = call("https");
  net::Stream stream = listener.accept();
  stream.write("HTTP/1.1 400 Bad Request\r\n\r\n");
  EXPECT_THAT([&] { body.get(); }, ThrowsMessage<ClientError>(HasSubstr("the TLS handshake failed")));
}

TEST_F(OddUpstream, WhoseRecordIsDamagedGivesNoBody) {
  auto body = call("https");
  const ServerOptions files = authority.secure();
  TlsStream stream{listener.accept(), files.tls_cert, files.tls_key};
  read_through(stream, "\r\n\r\n");
  stream.write("HTTP/1.1 200 OK\r\n\r\nthe start");
  std::string record = stream.seal("and the end");
  record.back() ^= 1;
  stream.socket().write(record);
  EXPECT_THAT([&] { body.get(); }, ThrowsMessage<ClientError>(HasSubstr("TLS failed")));
}

TEST(OddOptions, AreRefusedWhereTheyAreGiven) {
  using Refusal = std::invalid_argument;
  const Handler nothing = [](Request&, Response&) {};
  EXPECT_THROW(Client({.max_connections_per_host = 0}), Refusal);
  EXPECT_THROW(Client({.connect_timeout = 0s}), Refusal);
  EXPECT_THROW(Router{}.get("/", nothing, {.timeout = 0s}), Refusal);
  EXPECT_THROW(throw Error(200, "fine"), Refusal);
  run([] {
    EXPECT_THROW(Server("127.0.0.1:0", hello(), {.max_header_size = 63}), Refusal);
    EXPECT_THAT([] { serve("127.0.0.1:0", hello()); },
                ThrowsMessage<std::logic_error>(HasSubstr("Server::run")));
  });
}

TEST(OddCertificate, ThatHasExpiredDoesNotReplaceOneThatHasNot) {
  TestAuthority authority;
  const ServerOptions files = authority.secure();
  const ServerOptions expired = authority.secure({}, "IP:127.0.0.1", -60s);
  testing::run({.seeds = 1}, [&] {
    detail::TlsAcceptor terminator{files};
    std::filesystem::rename(expired.tls_cert, files.tls_cert);
    std::filesystem::rename(expired.tls_key, files.tls_key);
    const Task<void> follower = async([&] { terminator.keep_fresh(); });
    sleep_for(5s);
    detail::Exposition out;
    detail::MetricSource::collect_all(out);
    const std::string text = std::move(out).to_text();
    EXPECT_THAT(text, HasSubstr("reloads_total{result=\"failed\"} 1\n"));
    EXPECT_THAT(text, HasSubstr("reloads_total{result=\"ok\"} 0\n"));
  });
}

TEST(OddProgram, WhoseCheckAndMetricsThrowLeavesTheAdminListenerAnswering) {
  Runtime runtime{{.procs = 1}};
  const Server server{"127.0.0.1:0", hello()};
  detail::Readiness readiness;
  readiness.require("database", []() -> bool { throw std::runtime_error("no route to it"); });
  const detail::MetricSource broken{[](detail::Exposition&) { throw std::runtime_error("broken"); }};
  const detail::MetricSource sound{[](detail::Exposition& out) { out.gauge("sound", "It works.").add(7); }};
  detail::AdminServer admin{runtime, readiness, {.address = "127.0.0.1:0"}};
  admin.watch(server, nullptr);
  readiness.start_serving();

  RawClient client{admin.address()};
  const Reply reply = client.get("/readyz");
  EXPECT_EQ(reply.status, 503);
  EXPECT_EQ(reply.body, "database: no route to it\n");
  EXPECT_THAT(client.get("/metrics").body, HasSubstr("\nsound 7\n"));
}

}  // namespace
}  // namespace weft::http::rare

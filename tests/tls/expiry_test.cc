// Client certificates that expire and are renewed, under a calendar that the test moves.
#include <atomic>
#include <chrono>
#include <ctime>
#include <filesystem>
#include <string>
#include <tuple>

#include <gtest/gtest.h>

#include <weft/http.h>

#include "tests/tls/authority.h"
#include "tests/tls/tls_stream.h"
#include "tests/wait.h"

namespace {

std::atomic<std::time_t> seconds_ahead{0};

}  // namespace

extern "C" std::time_t time(std::time_t* result) noexcept {
  const std::time_t now =
      std::chrono::system_clock::to_time_t(std::chrono::system_clock::now()) + seconds_ahead;
  if (result) *result = now;
  return now;
}

namespace weft::http {
namespace {

using namespace std::chrono_literals;

/// It answers with the client's alternative name.
struct MutualServer {
  explicit MutualServer(const TestAuthority& clients)
      : server("127.0.0.1:0",
               Router{}.get("/",
                            [](Request& request, Response& response) {
                              response.text(request.client_certificate()->alternative_names.at(0));
                            }),
               authority.secure({.max_queue_time = std::nullopt, .tls_client_ca = clients.ca_file()})) {}

  TestAuthority authority;
  Server server;
  const Task<void> running = async([this] { server.run(); });
};

/// The version of TLS, and which certificate of the chain expires, from the leaf up.
class ExpiringChain : public ::testing::TestWithParam<std::tuple<int, int>> {};

INSTANTIATE_TEST_SUITE_P(, ExpiringChain,
                         ::testing::Combine(::testing::Values(TLS1_2_VERSION, TLS1_3_VERSION),
                                            ::testing::Range(0, 3)));

TEST_P(ExpiringChain, EndsResumption) {
  run([] {
    const auto lifetime = [](int place) { return place == std::get<1>(GetParam()) ? 30min : 24h; };
    TestAuthority clients{lifetime(2), lifetime(1)};
    const ServerOptions own = clients.secure({}, "DNS:ann", lifetime(0));
    const MutualServer site{clients};
    TlsStream::Session session;
    const auto visit = [&]() -> std::string {
      try {
        TlsStream stream{site.server.address(),
                         {site.authority.ca_file(), "", std::get<0>(GetParam()), session.get(), own.tls_cert,
                          own.tls_key}};
        stream.write("GET / HTTP/1.1\r\nHost: a\r\n\r\n");
        if (!read_through(stream, "DNS:ann").ends_with("DNS:ann")) return "refused";
        session = stream.session();
        return stream.was_resumed() ? "resumed" : "full";
      } catch (const std::system_error&) {
        return "refused";
      }
    };
    for (const char* wanted : {"full", "resumed", "resumed"}) EXPECT_EQ(visit(), wanted);
    seconds_ahead += 31 * 60;
    EXPECT_EQ(visit(), "refused");
  });
}

TEST(TlsClient, ShowsItsRenewedCertificate) {
  run([] {
    TestAuthority clients;
    const ServerOptions old = clients.secure({}, "DNS:old");
    const ServerOptions renewed = clients.secure({}, "DNS:new");
    const MutualServer site{clients};
    Client client{{.idle_timeout = 0s,
                   .ca_file = site.authority.ca_file(),
                   .tls_cert = old.tls_cert,
                   .tls_key = old.tls_key}};
    const auto name = [&] { return client.get("https://" + site.server.address()).body(); };

    std::filesystem::rename(renewed.tls_cert, old.tls_cert);
    EXPECT_EQ(name(), "DNS:old");  // The key does not match yet.
    std::filesystem::rename(renewed.tls_key, old.tls_key);
    poll_until([&] { return name() == "DNS:new"; }, [] { sleep_for(100ms); });
  });
}

}  // namespace
}  // namespace weft::http

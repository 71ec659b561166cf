// A call's timeout and retries, and the queue for a connection.
#include "server/client/retry.h"

#include <atomic>
#include <mutex>

#include <gtest/gtest.h>

#include <weft/testing.h>

#include "runtime/base/sanitizer.h"
#include "server/client/upstream_metrics.h"
#include "tests/client/local_server.h"

namespace weft::http {
namespace {

using namespace std::chrono_literals;

std::optional<ClientError::Kind> error_of(Client& client, ClientRequest request) try {
  client.send(std::move(request)).body();
  return std::nullopt;
} catch (const ClientError& error) {
  return error.kind();
}

TEST(Retries, RecoverFromErrorsTimeoutsAndClosedConnections) {
  run([] {
    std::atomic<int> seen = 0;
    const LocalServer upstream{[&](Request& request, Response& response) {
      const int attempt = ++seen;
      if (attempt == 1) throw Error{503, "Busy."};
      if (attempt == 2) throw Cancelled{Cause::kClientGone};  // It closes the connection.
      response.text(request.body());
    }};
    Client client{{.idle_timeout = 0s}};
    EXPECT_EQ(client.send({.method = "PUT", .url = upstream.url, .body = "again", .retries = 2}).body(),
              "again");
    EXPECT_EQ(seen, 3);

    net::Listener silent{"127.0.0.1:0"};
    EXPECT_EQ(error_of(client, {.url = "http://" + silent.address(), .timeout = 10ms, .retries = 1}),
              ClientError::Kind::kTimeout);
    EXPECT_EQ(detail::UpstreamMetrics::of(silent.address()).errors(ClientError::Kind::kTimeout).value(), 2);
  });
}

TEST(Retries, SendAPostTwiceOnlyIfTheCallerAllowsIt) {
  run([] {
    std::atomic<int> seen = 0;
    const LocalServer upstream{[&](Request& request, Response& response) {
      ++seen;
      if (request.path() == "/close") throw Cancelled{Cause::kClientGone};
      response.status(request.path() == "/missing" ? 404 : 500);
    }};
    Client client;
    const auto attempts = [&](ClientRequest request) {
      request.url = upstream.url + request.url;
      request.retries = 1;
      error_of(client, std::move(request));
      return seen.exchange(0);
    };
    EXPECT_EQ(attempts({.method = "POST"}), 1);
    EXPECT_EQ(attempts({.method = "POST", .url = "/close"}), 1);
    EXPECT_EQ(attempts({.method = "POST", .idempotent = true}), 2);
    EXPECT_EQ(attempts({.method = "PUT", .body_source = [](std::span<char>) { return 0; }}), 1);
    EXPECT_EQ(attempts({.url = "/missing"}), 1);
  });
}

TEST(Retries, ApplyToAnyRequestThatCouldNotConnect) {
  run([] {
    const std::string address = net::Listener{"127.0.0.1:0"}.address();
    Client client;
    EXPECT_EQ(error_of(client, {.method = "POST", .url = "http://" + address, .retries = 1}),
              ClientError::Kind::kConnect);
    EXPECT_EQ(detail::UpstreamMetrics::of(address).retries.value(), 1);
  });
}

TEST(Retries, CannotMultiplyAnOutage) {
  run([] {
    std::atomic<int> seen = 0;
    const LocalServer upstream{[&](Request&, Response& response) {
      ++seen;
      response.status(503);
    }};
    Client client;
    TaskGroup calls{20};
    for (int call = 0; call < 100; ++call)
      calls.spawn([&] { EXPECT_EQ(client.send({.url = upstream.url, .retries = 2}).status(), 503); });
    calls.wait();
    EXPECT_EQ(seen, 110);
  });
}

TEST(Retries, AreEarnedBackBySuccesses) {
  detail::RetryBudgets budgets;
  const detail::Destination upstream{"a:80"};
  while (budgets.try_spend(upstream)) {
  }
  EXPECT_TRUE(budgets.try_spend({"b:80"}));
  for (int success = 0; success < 5; ++success) {
    EXPECT_FALSE(budgets.try_spend(upstream));
    budgets.note_success(upstream);
  }
  EXPECT_TRUE(budgets.try_spend(upstream));
}

TEST(Retries, BackOffAndRespectRetryAfterAndTheDeadline) {
  weft::testing::run([] {
    const auto delay = [](int attempts, std::string_view asked) {
      const Header header{"Retry-After", asked};
      return detail::delay_before_retry(attempts, {&header, 1});
    };
    EXPECT_LT(delay(1, "soon").value(), 50ms);
    EXPECT_GE(delay(3, "Sun, 06 Nov 1994 08:49:37 GMT"), 100ms);
    EXPECT_LT(delay(1000, "").value(), 4s);
    EXPECT_GT(delay(1, "2"), 2s);
    for (const char* asked : {"31", "99999999999999999999999", "Fri, 01 Jan 2100 00:00:00 GMT"})
      EXPECT_FALSE(delay(1, asked));
    const Timeout limit{2s};
    EXPECT_FALSE(delay(1, "2"));
  });
}

TEST(RequestTimeout, CoversABodyThatKeepsArriving) {
  run([] {
    const LocalServer upstream{[](Request& request, Response& response) {
      while (request.path() == "/endless") response.write(std::string(1000, 'x'));
    }};
    Client client{{.max_body_size = UINT64_MAX}};
    EXPECT_EQ(error_of(client, {.url = upstream.url + "/endless", .timeout = 10ms}),
              ClientError::Kind::kTimeout);
    EXPECT_THROW(client.send({.url = upstream.url, .timeout = 0s}), std::invalid_argument);
    EXPECT_THROW(client.send({.url = upstream.url, .retries = -1}), std::invalid_argument);
  });
}

}  // namespace
}  // namespace weft::http

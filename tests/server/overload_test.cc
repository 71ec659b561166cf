// Who is turned away, and when.
#include <gtest/gtest.h>

#include "runtime/base/clock.h"
#include "server/message/min_rate_deadline.h"
#include "tests/server/test_server.h"

namespace weft::detail {
namespace {

TEST(MinRateDeadline, ABodyBelowTheLeastRateRunsOutOfTime) {
  const http::ServerOptions options{.body_timeout = 10s, .min_body_rate = 100};
  TimePoint time{1h};
  use_virtual_time(&time);
  MinRateDeadline pace{options};
  const auto receive = [&](std::size_t bytes, Duration after) {
    pace.begin_wait();
    time += after;
    pace.end_wait(bytes);
  };
  receive(100, 4s);
  receive(100, 4s);
  EXPECT_EQ(pace.begin_wait(), time + 4s);
  receive(1'000'000, 1s);  // It catches up, but can save nothing for later.
  EXPECT_EQ(pace.begin_wait(), time + 10s);
  use_virtual_time(nullptr);
}

TEST(Overload, WaitingBehindOnesOwnPipelinedRequestsIsNoQueue) {
  constexpr int kRequests = 30;
  http::TestServer server{http::Router{}.get("/", [](auto&, auto&) { sleep_for(10ms); }),
                          {.max_queue_time = 100ms}};
  http::RawClient client = server.connect();
  std::string requests;
  for (int i = 0; i < kRequests; ++i) requests += http::RawClient::request("GET", "/");
  client.send(requests);
  for (int i = 0; i < kRequests; ++i) ASSERT_EQ(client.receive().status, 200);
}

}  // namespace
}  // namespace weft::detail

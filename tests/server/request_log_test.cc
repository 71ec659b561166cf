#include "server/pipeline/request_log.h"

#include <algorithm>

#include <gtest/gtest.h>

namespace weft::detail {
namespace {

class RequestLogTest : public ::testing::Test {
 protected:
  static constexpr TimePoint kStart{1h};

  /// As the pipeline does.
  void finish(Duration after, Duration duration) {
    if (log_.wants(0, duration, kStart + after))
      log_.add(0, {.route = "/", .ended = kStart + after, .duration = duration});
  }

  void flood(Duration from, Duration to) {
    for (Duration after = from; after < to; after += 1ms) finish(after, 50us);
  }

  std::ptrdiff_t listed(Duration after, Duration duration) const {
    return std::ranges::count(log_.read(kStart + after), duration, &RequestRecord::duration);
  }

  RequestLog log_{1};
};

TEST_F(RequestLogTest, ARequestIsListedOnceAndExpiresOnAnIdleRoute) {
  finish(0s, 900ms);
  EXPECT_EQ(listed(9min, 900ms), 1);
  EXPECT_EQ(listed(11min, 900ms), 0);
}

TEST_F(RequestLogTest, SlowerRequestsOfEarlierSecondsDoNotHideOneUnderLoad) {
  for (int i = 0; i < 8; ++i) finish(i * 1ms, 900ms);
  flood(1s, 3s);
  finish(3s, 700ms);
  flood(3s, 5s);
  EXPECT_EQ(listed(5s, 700ms), 1);
}

TEST_F(RequestLogTest, TheLongestOfASecondIsKnownEvenIfItComesFirst) {
  for (int i = 0; i < 8; ++i) finish(i * 1ms, 900ms);
  flood(1003ms, 3s);
  finish(2999ms, 800ms);
  finish(3s, 700ms);
  flood(3s, 5s);
  EXPECT_EQ(log_.longest(0, kStart + 3s, kStart + 3500ms), 700ms);
  EXPECT_EQ(log_.longest(0, kStart + 4s, kStart + 5s), 50us);
  EXPECT_EQ(log_.longest(0, kStart, kStart + 5s), 900ms);
}

}  // namespace
}  // namespace weft::detail

#include "runtime/policy/waiting_line.h"

#include <deque>

#include <gtest/gtest.h>

namespace weft::detail {
namespace {

class Line : public ::testing::Test {
 protected:
  static constexpr Duration kBound = 5s;

  struct Place : ListNode<Place> {
    TimePoint arrived;
  };

  void join(int count) {
    for (int i = 0; i < count; ++i) line.add(places.emplace_back(Place{{}, time}));
  }
  /// Returns how many are refused.
  int pass(Duration span) {
    time += span;
    int refused = 0;
    for (; Place* place = line.overdue(time, kBound); ++refused) line.remove(*place);
    return refused;
  }
  bool serves_newest_first() { return line.next(time) == &places.back(); }

  WaitingLine<Place> line;
  std::deque<Place> places;
  TimePoint time{1h};
};

TEST_F(Line, RefusesNobodyUntilOneHasWaitedForTheBound) {
  join(1);
  pass(4s);
  join(100);
  EXPECT_EQ(pass(999ms), 0);
  EXPECT_FALSE(serves_newest_first());
  EXPECT_EQ(pass(1ms), 99) << "the newest two stay";
  EXPECT_TRUE(serves_newest_first());
  pass(2s);
  EXPECT_FALSE(serves_newest_first());
}

TEST_F(Line, RecoversFromClientsThatRetryAtOnce) {
  join(64);
  join(pass(kBound));
  const TimePoint began = time;
  while (line.is_overloaded(time) && time < began + 1min) join(pass(100ms));
  EXPECT_EQ(time - began, 11s);
}

TEST_F(Line, StaysOverloadedIfItGrowsOnTrial) {
  join(10);
  pass(kBound);
  for (const TimePoint end = time + 1min; time < end; pass(100ms)) {
    join(10);
    ASSERT_TRUE(line.is_overloaded(time));
  }
}

TEST_F(Line, IsReversedByManyHangUpsButNotByAFew) {
  join(2);
  for (int i = 0; i < 100; ++i) line.note_outcome(i % 5 == 0, time);
  EXPECT_FALSE(serves_newest_first());
  for (int i = 0; i < 4; ++i) line.note_outcome(true, time);
  EXPECT_TRUE(serves_newest_first());
  time += 1min;  // A group may finish only a few in that time.
  EXPECT_TRUE(serves_newest_first());
  for (int i = 0; i < policy::kSamples; ++i) line.note_outcome(false, time);
  EXPECT_FALSE(serves_newest_first());
}

}  // namespace
}  // namespace weft::detail

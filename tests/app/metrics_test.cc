#include <cmath>
#include <stdexcept>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <prometheus/counter.h>
#include <prometheus/registry.h>

#include <weft/metrics.h>
#include <weft/metrics/prometheus.h>

#include "server/metrics/source.h"

namespace weft::metrics {
namespace {

using testing::HasSubstr;

std::string served() {
  detail::Exposition out;
  detail::MetricSource::collect_all(out);
  return std::move(out).to_text();
}

TEST(Metrics, AreServedUnderOneHeadingForAsLongAsTheyLive) {
  {
    Counter web{"orders_total", "Orders.", {{"channel", "web"}}};
    const Counter phone{"orders_total", "Orders.", {{"channel", "\"phone\""}}};
    web.add(2);
    web.add(-1);
    web.add(NAN);
    EXPECT_EQ(served(), R"(# HELP orders_total Orders.
# TYPE orders_total counter
orders_total{channel="web"} 2
orders_total{channel="\"phone\""} 0
)");
  }
  EXPECT_EQ(served(), "");

  Gauge reused{"orders_total", "Something else."};
  reused.set(3);
  reused.add(-5);
  EXPECT_THAT(served(), HasSubstr("orders_total -2\n"));
}

TEST(Metrics, HistogramBucketsAreInclusiveAndCumulative) {
  Histogram sizes{"size", "Sizes.", {1, 10}};
  for (const double value : {1.0, 2.0, 50.0, std::nan("")}) sizes.observe(value);
  EXPECT_THAT(served(), HasSubstr(R"(size_count 3
size_sum 53
size_bucket{le="1"} 1
size_bucket{le="10"} 2
size_bucket{le="+Inf"} 3
)"));
}

TEST(Metrics, AFamilyHasABoundedNumberOfSeries) {
  Family<Counter> visits{"family_visits_total", "Visits."};
  for (std::size_t i = 0; i < Family<Counter>::kMaxSeries + 5; ++i)
    visits.with({{"page", std::to_string(i)}}).add();
  visits.with({{"page", "7"}}).add();
  EXPECT_EQ(visits.with({{"page", "7"}}).value(), 2);
  EXPECT_EQ(visits.with({{"page", "other"}}).value(), 5);
  Family<Histogram>("family_sizes", "Sizes.", {1, 2}).with({{"page", "1"}}).observe(1);
}

TEST(Metrics, TextThatIsNotUtf8IsEncoded) {
  const Gauge latin{"visits", "Caf\xe9s.", {{"city", "Z\xfcrich"}}};
  const Gauge unicode{"visits", "Caf\xe9s.", {{"city", "Zürich\n"}}};
  EXPECT_EQ(served(), R"(# HELP visits Caf%E9s.
# TYPE visits gauge
visits{city="Z%FCrich"} 0
visits{city="Zürich\n"} 0
)");
}

TEST(Metrics, WhatWouldSpoilAScrapeThrows) {
  for (const char* name : {"", "9lives", "a-b", "__a", "é"}) {
    EXPECT_THROW(Gauge(name, "Help."), std::invalid_argument) << name;
  }
  EXPECT_THROW(Gauge("a", "Two\nlines."), std::invalid_argument);
  EXPECT_THROW(Gauge("a", "Help.", {{"b:c", "d"}}), std::invalid_argument);
  EXPECT_THROW(Histogram("a", "Help.", {1}, {{"le", "1"}}), std::invalid_argument);
  EXPECT_THROW(Histogram("a", "Help.", {1, 1}), std::invalid_argument);

  const Gauge first{"a", "Help."};
  EXPECT_THROW(Gauge("a", "Help."), std::invalid_argument);
  EXPECT_THROW(Counter("a", "Help.", {{"b", "c"}}), std::invalid_argument);
}

TEST(Metrics, ACollectableIsServedWithoutWhatWouldClash) {
  const auto registry = std::make_shared<prometheus::Registry>();
  prometheus::BuildCounter().Name("jobs_total").Help("Jobs.").Register(*registry).Add({}).Increment(7);
  prometheus::BuildCounter().Name("taken").Help("Taken.").Register(*registry).Add({}).Increment(7);
  const Gauge taken{"taken", "Taken."};
  {
    const Registration registration{registry};
    const Registration again{registry};
    EXPECT_EQ(served(), R"(# HELP jobs_total Jobs.
# TYPE jobs_total counter
jobs_total 7
# HELP taken Taken.
# TYPE taken gauge
taken 0
)");
  }
  EXPECT_THAT(served(), testing::Not(HasSubstr("jobs_total")));
  EXPECT_THROW(std::ignore = Registration(nullptr), std::invalid_argument);
}

}  // namespace
}  // namespace weft::metrics

#include <vector>

#include <gtest/gtest.h>

#include "server/files/conditions.h"
#include "server/files/media_type.h"
#include "server/files/ranges.h"
#include "server/message/date_parser.h"

namespace weft::detail {
namespace {

using Ranges = std::vector<ByteRange>;

constexpr std::time_t kModified = 784'111'777;
constexpr std::time_t kIn2026 = 1'780'000'000;
constexpr std::string_view kBefore = "Sun, 06 Nov 1994 08:49:36 GMT";
constexpr std::string_view kThen = "Sun, 06 Nov 1994 08:49:37 GMT";
constexpr std::string_view kAfter = "Sun, 06 Nov 1994 08:49:38 GMT";

Verdict judge(const std::vector<http::Header>& headers) {
  return judge_conditions(headers, Validators{R"("v1")", kModified}, kIn2026);
}

TEST(Ranges, AreClippedToTheFile) {
  EXPECT_EQ(select_ranges("bytes=0-0", 100), (Ranges{{0, 1}}));
  EXPECT_EQ(select_ranges("Bytes=90-", 100), (Ranges{{90, 10}}));
  EXPECT_EQ(select_ranges("bytes=90-99999999999999999999999", 100), (Ranges{{90, 10}}));
  EXPECT_EQ(select_ranges("bytes=-10", 100), (Ranges{{90, 10}}));
  EXPECT_EQ(select_ranges("bytes=-1000", 100), (Ranges{{0, 100}}));
  EXPECT_EQ(select_ranges("bytes=-1, ,200-,0-1", 100), (Ranges{{99, 1}, {0, 2}}));
}

TEST(Ranges, PastTheEndSelectNothing) {
  for (const char* header :
       {"bytes=100-", "bytes=-0", "bytes=99999999999999999999999-", "bytes=100-200,300-"})
    EXPECT_EQ(select_ranges(header, 100), Ranges{}) << header;
}

TEST(Ranges, ThatAreMalformedOrCostlyAreIgnored) {
  for (const char* header : {"", "bytes", "bytes=", "bytes=,", "bytes=-", "bytes=5", "bytes=5-4", "bytes=--1",
                             "bytes=+1-2", "bytes=1 -2", "bytes=0-1,x", "lines=0-1", "bytes=0-,0-"})
    EXPECT_EQ(select_ranges(header, 100), std::nullopt) << header;
  EXPECT_EQ(select_ranges("bytes=-1", 0), std::nullopt);

  std::string many = "bytes=";
  for (std::size_t i = 0; i < kMaxRanges; ++i) many += "1-1,";
  EXPECT_EQ(select_ranges(many, 100), Ranges(kMaxRanges, {1, 1}));
  EXPECT_EQ(select_ranges(many + "1-1", 100), std::nullopt);
}

TEST(HttpDate, HasThreeForms) {
  EXPECT_EQ(parse_http_date(kThen, kIn2026), kModified);
  EXPECT_EQ(parse_http_date("Sunday, 06-Nov-94 08:49:37 GMT", kIn2026), kModified);
  EXPECT_EQ(parse_http_date("Sun Nov  6 08:49:37 1994", kIn2026), kModified);
  EXPECT_EQ(parse_http_date("Wed Nov 16 08:49:37 1994", kIn2026), kModified + 10 * 86400);
  EXPECT_EQ(parse_http_date("Tuesday, 01-Jan-30 00:00:00 GMT", kIn2026), 1'893'456'000);
  for (const char* text : {"", "Sun", "Sun, 31 Nov 1994 08:49:37 GMT", "Sun, 06 Non 1994 08:49:37 GMT",
                           "Sun, 06 Nov 1994 24:49:37 GMT", "Sun, 06 Nov 1994 08:49:37 CET", "1994-11-06"})
    EXPECT_EQ(parse_http_date(text, kIn2026), std::nullopt) << text;
}

TEST(Conditions, IfMatchComparesStrongly) {
  EXPECT_EQ(judge({{"If-Match", R"("a,b", "v1")"}}).status, 200);
  EXPECT_EQ(judge({{"If-Match", R"("v1")"}, {"if-match", R"("v0")"}}).status, 200);
  EXPECT_EQ(judge({{"If-Match", "*"}}).status, 200);
  EXPECT_EQ(judge({{"If-Match", R"(W/"v1")"}}).status, 412);
  EXPECT_EQ(judge({{"If-Match", "v1"}}).status, 412);
}

TEST(Conditions, IfNoneMatchComparesWeakly) {
  EXPECT_EQ(judge({{"If-None-Match", R"("v0",W/"v1")"}}).status, 304);
  EXPECT_EQ(judge({{"If-None-Match", R"("v1")"}, {"If-None-Match", R"("v0")"}}).status, 304);
  EXPECT_EQ(judge({{"If-None-Match", "*"}}).status, 304);
  EXPECT_EQ(judge({{"If-None-Match", R"("v10")"}}).status, 200);
}

TEST(Conditions, DatesCompareByTheSecond) {
  EXPECT_EQ(judge({{"If-Modified-Since", kBefore}}).status, 200);
  EXPECT_EQ(judge({{"If-Modified-Since", kThen}}).status, 304);
  EXPECT_EQ(judge({{"If-Modified-Since", kAfter}}).status, 304);
  EXPECT_EQ(judge({{"If-Modified-Since", kThen}, {"If-Modified-Since", kThen}}).status, 200);
  EXPECT_EQ(judge({{"If-Unmodified-Since", kBefore}}).status, 412);
  EXPECT_EQ(judge({{"If-Unmodified-Since", kThen}}).status, 200);
  EXPECT_EQ(judge({{"If-Unmodified-Since", "yesterday"}}).status, 200);
}

TEST(Conditions, ATagOverrulesADateAnd412Overrules304) {
  EXPECT_EQ(judge({{"If-None-Match", R"("v0")"}, {"If-Modified-Since", kThen}}).status, 200);
  EXPECT_EQ(judge({{"If-Match", R"("v1")"}, {"If-Unmodified-Since", kBefore}}).status, 200);
  EXPECT_EQ(judge({{"If-None-Match", R"("v1")"}, {"If-Match", R"("v0")"}}).status, 412);
}

TEST(Conditions, IfRangeNeedsAnExactMatch) {
  const auto range_if = [](std::string_view validator) {
    return judge({{"Range", "bytes=1-"}, {"If-Range", validator}}).range;
  };
  EXPECT_EQ(range_if(R"("v1")"), "bytes=1-");
  EXPECT_EQ(range_if(kThen), "bytes=1-");
  for (const std::string_view other : std::vector<std::string_view>{R"(W/"v1")", "*", "", kBefore, kAfter})
    EXPECT_EQ(range_if(other), "") << other;
}

TEST(MediaType, FollowsTheLastExtension) {
  EXPECT_EQ(media_type_of("a/photo.JPG"), "image/jpeg");
  EXPECT_EQ(media_type_of("app.min.js"), "text/javascript; charset=utf-8");
  for (const char* path : {"html", "a.html/b", "a.", "a.zzz"})
    EXPECT_EQ(media_type_of(path), "application/octet-stream") << path;
}

}  // namespace
}  // namespace weft::detail

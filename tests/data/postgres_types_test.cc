// Values on their way to PostgreSQL and back.
#include <bit>
#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include <weft/postgres.h>

#include "tests/data/servers.h"

namespace weft::data_test {

enum class Mood : std::uint8_t { kCalm, kCross };

struct Item {
  bool operator==(const Item&) const = default;

  std::string name;
  int count;
};

struct Basket {
  bool operator==(const Basket&) const = default;

  std::vector<Item> items;
  std::optional<Item> gift;
  std::vector<int> sizes;
};

struct EveryType {
  bool flag;
  std::int16_t small;
  std::int64_t large;
  float single;
  double real;
  std::string text;
  std::vector<std::byte> bytes;
  std::chrono::sys_time<std::chrono::microseconds> at;
  std::chrono::sys_days day;
  Mood mood;
  std::optional<int> maybe;
  std::vector<std::optional<std::string>> texts;
  std::string exact;
  std::string id;
  std::string json;

  bool operator==(const EveryType&) const = default;
};

struct Narrow {
  std::uint8_t age;
};

namespace {

std::string draw_text(std::mt19937_64& random) {
  static constexpr std::array kPieces{"'",    "\"", "\\", ",",  "{",  "}",  " ",
                                      "NULL", "é",  "漢", "🧶", "\n", "$1", "\\x00"};
  std::string text;
  for (auto n = random() % 6; n > 0; --n) text += kPieces[random() % kPieces.size()];
  return text;
}

template <class Float, class Bits>
Float draw_float(std::mt19937_64& random) {
  const auto value = std::bit_cast<Float>(static_cast<Bits>(random()));
  return std::isnan(value) ? -std::numeric_limits<Float>::infinity() : value;
}

EveryType draw_row(std::mt19937_64& random) {
  EveryType row{};
  row.flag = random() % 2 == 0;
  row.small = static_cast<std::int16_t>(random());
  row.large = static_cast<std::int64_t>(random());
  row.single = draw_float<float, std::uint32_t>(random);
  row.real = draw_float<double, std::uint64_t>(random);
  row.text = draw_text(random);
  for (auto n = random() % 20; n > 0; --n)
    row.bytes.push_back(static_cast<std::byte>(random() % 2 * random()));
  row.at += std::chrono::microseconds{static_cast<std::int64_t>(random()) >> 10};
  row.day += std::chrono::days{static_cast<int>(random()) >> 13};
  row.mood = static_cast<Mood>(random() % 2);
  if (random() % 2 == 0) row.maybe = static_cast<int>(random());
  for (auto n = random() % 4; n > 0; --n)
    row.texts.push_back(random() % 4 > 0 ? std::optional{draw_text(random)} : std::nullopt);
  row.exact = std::to_string(random()) + "." + std::to_string(random());
  row.id = "a0eebc99-9c0b-4ef8-bb6d-" + std::to_string(100'000'000'000 + random() % 1'000'000);
  row.json = R"({"é": )" + std::to_string(random()) + "}";
  return row;
}

TEST(Postgres, DrawnValuesOfEveryTypeComeBackTheSame) {
  on_fiber([] {
    const postgres::Database db{postgres_url()};
    for (int seed = 0; seed < 500; ++seed) {
      std::mt19937_64 random(seed);
      const EveryType row = draw_row(random);
      const auto back = db.query_one<EveryType>(
          "select $15::jsonb as json, $1::bool flag, $2::int2 small, $3::int8 as large, $4::float4 single, "
          "$5::float8 as real, $6::text as text, $7::bytea bytes, $8::timestamptz as at, $9::date as day, "
          "$10::text mood, $11::int maybe, $12::text[] texts, $13::numeric exact, $14::uuid id",
          row.flag, row.small, row.large, row.single, row.real, row.text, row.bytes, row.at, row.day,
          row.mood, row.maybe, row.texts, row.exact, row.id, row.json);
      ASSERT_TRUE(back == row) << "seed " << seed;
    }
  });
}

TEST(Postgres, ANulIsKeptInBytesAndRefusedInText) {
  on_fiber([] {
    const postgres::Database db{postgres_url()};
    const std::string with_nul{"a\0b", 3};
    EXPECT_EQ(db.query_one<std::string>("select $1::bytea", with_nul), with_nul);
    const std::vector<std::string> escapes{with_nul, R"(\x41)", R"(\\)"};
    EXPECT_EQ(db.query<std::string>("select unnest($1::bytea[])", escapes), escapes);
    EXPECT_THROW(db.query_one<std::string>("select $1::text", with_nul), postgres::Error);
  });
}

TEST(Postgres, NestedStructsTravelAsJson) {
  on_fiber([] {
    const postgres::Database db{postgres_url()};
    const Basket basket{{{"a\"é", 1}, {"{b}", 2}}, Item{"c", 3}, {4, 5}};
    EXPECT_TRUE(db.query_one<Basket>("select json_agg(each) items, $2::jsonb gift, to_json($3::int[]) sizes "
                                     "from jsonb_to_recordset($1) each(name text, count int)",
                                     basket.items, basket.gift, basket.sizes) == basket);
    EXPECT_TRUE(db.query_one<Basket>("select '[]'::json items, 'null'::json gift, '{}'::int[] sizes") ==
                Basket{});
    const auto misfit =
        error_of<postgres::Error>([&] { db.query<std::vector<Item>>("select '[{}]'::json items"); });
    EXPECT_THAT(misfit.what(), ::testing::AllOf(HasSubstr("'items'"), HasSubstr("[0].name")));
  });
}

TEST(Postgres, AValueThatDoesNotFitNamesItsColumn) {
  on_fiber([] {
    const postgres::Database db{postgres_url()};
    for (const char* text : {"select 256 age", "select -1 age", "select 1.5 age", "select null::int age",
                             "select 'x' age", "select 1 n"})
      EXPECT_THAT(error_of<postgres::Error>([&] { db.query<Narrow>(text); }).what(), HasSubstr("'age'"))
          << text;
  });
}

}  // namespace
}  // namespace weft::data_test

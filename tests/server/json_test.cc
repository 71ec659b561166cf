#include <map>
#include <set>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include <weft/http/json.h>

#include "tests/server/site.h"

namespace weft::http {
namespace {

struct OrderLine {
  std::string name;
  int count = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(OrderLine, name, count)

struct Order {
  std::string name;
  std::vector<OrderLine> lines;
  std::map<std::string, unsigned> taxes;
  std::set<int> codes;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Order, name, lines, taxes, codes)

class TypedJson : public ::testing::Test {
 protected:
  std::string answer(const std::string& body, const char* target = "/order",
                     const char* type = "application/json") {
    const auto reply = site_.visit()->post(target, body, type);
    return std::to_string(reply.status) + " " + reply.body;
  }
  std::string answer_order(const std::string& lines, const std::string& taxes = "{}") {
    return answer(R"({"codes":[257,1],"extra":"x","lines":)" + lines + R"(,"name":"n","taxes":)" + taxes +
                  "}");
  }

 private:
  Site site_{"Http1",
             Router{}
                 .post("/order", [](Request& request,
                                    Response& response) { write_json(response, read_json<Order>(request)); })
                 .post("/any",
                       [](Request& request, Response& response) { write_json(response, read_json(request)); })
                 .post("/text", [](Request& request, Response& response) {
                   write_json(response, {{"text", request.body()}});
                 })};
};

TEST_F(TypedJson, AGoodBodyMakesTheRoundTrip) {
  EXPECT_EQ(answer_order(R"([{"name":"é","count":2.0}])"),
            R"(200 {"codes":[1,257],"lines":[{"count":2,"name":"é"}],"name":"n","taxes":{}})");
  EXPECT_EQ(answer("[1]", "/any", "Application/Merge-Patch+JSON; charset=utf-8"), "200 [1]");
  EXPECT_EQ(answer("\xff", "/text"), "200 {\"text\":\"\uFFFD\"}");
}

TEST_F(TypedJson, WhatIsNotJsonGets400Or415) {
  EXPECT_EQ(answer("{}", "/any", "text/plain"), "415 The Content-Type must be application/json.\n");
  EXPECT_EQ(answer("[1,]"), "400 The body is not valid JSON: the error is at byte 4.\n");
  EXPECT_EQ(answer({"{}\0x", 4}), "400 The body is not valid JSON: the error is at byte 3.\n");
  EXPECT_EQ(answer("1e999"), "400 The JSON has a number that is too large.\n");
}

TEST_F(TypedJson, DepthIsLimited) {
  const auto nested = [](std::size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_EQ(answer(nested(64), "/any"), "200 " + nested(64));
  EXPECT_EQ(answer(nested(3000), "/any"), "400 The JSON is nested more than 64 levels deep.\n");
  EXPECT_THAT(answer(R"(["\\",)" + nested(64) + "]", "/any"), ::testing::StartsWith("400 "));
  EXPECT_THAT(answer(R"("\")" + nested(100) + '"', "/any"), ::testing::StartsWith("200 "));
}

TEST_F(TypedJson, ABodyThatDoesNotConvertGets422) {
  EXPECT_EQ(answer("{}"), "422 The body does not fit: key 'name' not found.\n");
  EXPECT_EQ(answer_order("{}"), "422 The body does not fit: type must be array, but is object.\n");
}

TEST_F(TypedJson, ANumberIsNeverCutToFit) {
  for (const std::string count : {"1.5", "1e12", "true"}) {
    EXPECT_EQ(answer_order(R"([{"name":"","count":)" + count + "}]"),
              "422 The field 'lines[0].count' must be a whole number in range.\n");
  }
  EXPECT_EQ(answer_order(R"([{"name":"","count":4294967297}])"),
            "422 The field 'lines[0].count' is out of range.\n");
  EXPECT_EQ(answer_order("[]", R"({"a":-1})"), "422 The field 'taxes.a' is out of range.\n");
}

}  // namespace
}  // namespace weft::http

// What the parsers of a request make of its codings, escapes and unusual forms.
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include <weft/http/json.h>
#include <weft/http/multipart.h>
#include <weft/http/testing.h>

#include "tests/server/site.h"

namespace weft::http {
namespace {

constexpr const char* kJsonType = "application/json";
constexpr const char* kFieldsType = "application/x-www-form-urlencoded";
constexpr const char* kPartsType = "multipart/form-data; boundary=b";
const std::string part_head = "--b\r\nContent-Disposition: form-data; name=a\r\n";

std::string packed(const std::string& coding, std::string text) {
  std::string result(text.size() + text.size() / 100 + 1024, '\0');
  if (coding == "zstd") {
    result.resize(ZSTD_compress(result.data(), result.size(), text.data(), text.size(), 1));
    return result;
  }
  z_stream stream{};
  deflateInit2(&stream, 1, Z_DEFLATED, coding == "deflate" ? MAX_WBITS : MAX_WBITS + 16, 8,
               Z_DEFAULT_STRATEGY);
  stream.next_in = reinterpret_cast<Bytef*>(text.data());
  stream.avail_in = static_cast<uInt>(text.size());
  stream.next_out = reinterpret_cast<Bytef*>(result.data());
  stream.avail_out = static_cast<uInt>(result.size());
  deflate(&stream, Z_FINISH);
  result.resize(stream.total_out);
  deflateEnd(&stream);
  return result;
}

struct Percentage {
  int value = 0;
};
void from_json(const nlohmann::json& json, Percentage& into) {
  into.value = std::clamp(json.get<int>(), 0, 100);
}
void to_json(nlohmann::json& json, const Percentage& from) { json = from.value; }

template <class T>
void echo_typed(Request& request, Response& response) {
  write_json(response, read_json<T>(request));
}

Router parsing_routes() {
  Router routes;
  routes.post("/json", echo_typed<nlohmann::json>)
      .post("/percentages", echo_typed<std::vector<Percentage>>)
      .post("/byte", echo_typed<std::uint8_t>)
      .post("/signed", echo_typed<std::int64_t>)
      .post("/unsigned", echo_typed<std::uint64_t>);
  routes.post("/form", [](Request& request, Response& response) {
    response.text(request.form("a").value_or("none"));
  });
  routes.post("/form-then-body", [](Request& request, Response& response) {
    const std::string field{request.form("a").value_or("none")};
    response.text(field + std::string{request.body()});
  });
  routes.post("/parts", [](Request& request, Response& response) {
    std::string listing;
    for (auto& part : request.multipart())
      listing += std::string{part.header("content-transfer-encoding").value_or("")} + "[" + part.body() + "]";
    response.text(listing);
  });
  return routes;
}

/// The body of a 200, or else the status.
std::string parsed(const char* url, const char* type, const std::string& body,
                   const std::string& coding = "identity", const ServerOptions& options = {}) {
  const testing::Answer answer =
      testing::call(parsing_routes(),
                    {.method = "POST",
                     .url = url,
                     .headers = {{"Content-Type", type}, {"Content-Encoding", coding}},
                     .body = body},
                    options);
  return answer.status() == 200 ? answer.body() : std::to_string(answer.status());
}

TEST(JsonIntegers, AClampIsNotTakenForACast) {
  EXPECT_EQ(parsed("/percentages", kJsonType, "[355,356,357,612,-256]"), "[100,100,100,100,0]");
  EXPECT_EQ(parsed("/percentages", kJsonType, "[356,4294967297]"), "422");
  EXPECT_EQ(parsed("/byte", kJsonType, "356"), "422");
}

TEST(JsonIntegers, TheRangeOf64BitsIsExact) {
  EXPECT_EQ(parsed("/signed", kJsonType, "-9223372036854775808"), "-9223372036854775808");
  EXPECT_EQ(parsed("/signed", kJsonType, "-9223372036854775809"), "422");
  EXPECT_EQ(parsed("/signed", kJsonType, "9223372036854775808"), "422");
  EXPECT_EQ(parsed("/unsigned", kJsonType, "18446744073709551615"), "18446744073709551615");
  EXPECT_EQ(parsed("/unsigned", kJsonType, "18446744073709551616"), "422");
}

class CodedBodies : public ::testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(EachCoding, CodedBodies, ::testing::Values("gzip", "X-Gzip", "deflate", "zstd"));

TEST_P(CodedBodies, EveryParserDecodesThem) {
  const std::string& coding = GetParam();
  std::string text;
  for (int i = 0; i < 20'000; ++i) text += std::to_string(i * 7919);
  const std::string parts = packed(coding, part_head + "\r\n" + text + "\r\n--b--\r\n");
  EXPECT_TRUE(parsed("/json", kJsonType, packed(coding, '"' + text + '"'), coding) == '"' + text + '"');
  EXPECT_TRUE(parsed("/form", kFieldsType, packed(coding, "a=" + text), coding) == text);
  EXPECT_TRUE(parsed("/form", kPartsType, parts, coding) == text);
  EXPECT_TRUE(parsed("/parts", kPartsType, parts, coding) == "[" + text + "]");
  EXPECT_EQ(parsed("/json", kJsonType, packed(coding, "[1,") + packed(coding, "2]"), coding), "[1,2]");
}

TEST_P(CodedBodies, TheBodyStaysAsItWasSent) {
  const std::string sent = packed(GetParam(), "a=1");
  EXPECT_EQ(parsed("/form-then-body", kFieldsType, sent, GetParam()), "1" + sent);
}

TEST_P(CodedBodies, TheLimitHoldsForWhatIsDecoded) {
  const auto sized = [](const char* url, const char* type, const std::string& text, std::uint64_t limit) {
    return parsed(url, type, packed(GetParam(), text), GetParam(), {.max_body_size = limit});
  };
  const std::string blanks(100'000, ' ');
  EXPECT_EQ(sized("/json", kJsonType, blanks + "1", 100'001), "1");
  EXPECT_EQ(sized("/json", kJsonType, blanks + "1", 100'000), "413");
  EXPECT_EQ(sized("/parts", kPartsType, "--b--" + blanks, 100'000), "413");
  EXPECT_EQ(sized("/form", kFieldsType, std::string(9 << 20, 'x'), UINT64_MAX), "413");
}

TEST_P(CodedBodies, DamageGets400) {
  const std::string whole = packed(GetParam(), part_head + "\r\n1\r\n--b--\r\n");
  EXPECT_EQ(parsed("/parts", kPartsType, whole, GetParam()), "[1]");
  for (const std::string& body : {whole.substr(0, whole.size() - 1), whole + "junk", "junk" + whole})
    EXPECT_EQ(parsed("/parts", kPartsType, body, GetParam()), "400");
}

TEST(UnknownCodings, Get415WithThoseThatAreKnown) {
  EXPECT_EQ(parsed("/form", kFieldsType, "a=1", "br"), "415");
  EXPECT_EQ(parsed("/parts", kPartsType, "--b--", "compress"), "415");
  const testing::Answer answer = testing::call(
      parsing_routes(), {.method = "POST",
                         .url = "/json",
                         .headers = {{"Content-Type", kJsonType}, {"Content-Encoding", "gzip, gzip"}},
                         .body = "1"});
  EXPECT_EQ(answer.status(), 415);
  EXPECT_EQ(answer.header("accept-encoding"), "gzip, deflate, zstd");
}

TEST(UnusualUploads, LinesMayEndInLf) {
  const std::string head = "--b\nContent-Disposition: form-data; name=a\n\n";
  EXPECT_EQ(parsed("/parts", kPartsType, "preamble\n" + head + "1\r\n2\n\n" + head + head + "3\n--b--"),
            "[1\r\n2\n][][3]");
  // Among CRLFs, a bare LF is content, whatever follows it.
  EXPECT_EQ(parsed("/parts", kPartsType, part_head + "\r\n1\n--b\n2\r\n--b--"), "[1\n--b\n2]");
}

TEST(UnusualUploads, TheLastBoundaryMayLackItsDashesButNotBeMissing) {
  EXPECT_EQ(parsed("/parts", kPartsType, part_head + "\r\n1\r\n--b\r\n"), "[1]");
  EXPECT_EQ(parsed("/parts", kPartsType, "--b\nContent-Disposition: form-data; name=a\n\n1\n--b\n"), "[1]");
  for (const char* end : {"", "\r\n", "\r\n--", "\r\n--b", "\r\n--b\r\nContent-"})
    EXPECT_EQ(parsed("/parts", kPartsType, part_head + "\r\n1" + end), "400") << end;
}

TEST(UnusualUploads, QuotedPrintableIsDecoded) {
  const std::string body =
      part_head + "Content-Transfer-Encoding: Quoted-Printable\r\n\r\ncaf=C3=a9 =\r\n1=3D1 \t\r\n=zz=\r\n" +
      part_head + "Content-Transfer-Encoding: binary\r\n\r\n=41\r\n--b--";
  EXPECT_EQ(parsed("/parts", kPartsType, body), "[café 1=1\r\n=zz]binary[=41]");
  EXPECT_EQ(parsed("/form", kPartsType, body), "café 1=1\r\n=zz");
}

TEST(EscapedValues, AreDecodedOnce) {
  const Router routes = only([](Request& request, Response& response) {
    EXPECT_EQ(static_cast<const void*>(request.query("a")->data()), request.query_all("a").front().data());
    EXPECT_EQ(static_cast<const void*>(request.cookie("a")->data()), request.cookie("a")->data());
    EXPECT_EQ(static_cast<const void*>(request.form("a")->data()), request.form_all("a").front().data());
    for (const std::string_view value : request.form_all("a")) response.write(value);
  });
  const auto fields = [&](const char* type, const std::string& body) {
    return testing::call(routes, {.method = "POST",
                                  .url = "/?a=%31",
                                  .headers = {{"Cookie", "a=%32"}, {"Content-Type", type}},
                                  .body = body})
        .body();
  };
  EXPECT_EQ(fields(kFieldsType, "a=%33&a=%34"), "34");
  EXPECT_EQ(fields(kPartsType, part_head + "\r\n3\r\n" + part_head + "\r\n4\r\n--b--"), "34");
}

}  // namespace
}  // namespace weft::http

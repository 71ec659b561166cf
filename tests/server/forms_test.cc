// Forms, uploads, cookies and redirects. tests/fuzz/ checks the parsers on arbitrary input.
#include <array>
#include <string>

#include <gmock/gmock.h>

#include <weft/http/url.h>

#include "tests/server/site.h"

namespace weft::http {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

class Forms : public OverEachProtocol {};
WEFT_RUN_OVER_EACH_PROTOCOL(Forms);

constexpr const char* kMultipart = "multipart/form-data; boundary=\"a b\"";
constexpr const char* kLastBoundary = "--a b--\r\n";

std::string form_part(const std::string& parameters, const std::string& content) {
  return "--a b\r\nContent-Disposition: form-data; " + parameters + "\r\n\r\n" + content + "\r\n";
}

void list_parts(Request& request, Response& response) {
  std::string listing;
  for (auto& part : request.multipart({.max_parts = 3, .max_header_size = 200, .max_part_size = 100'000}))
    listing += part.name() + "|" + part.filename() + "|" + part.body() + "\n";
  response.text(listing);
}

TEST_P(Forms, FieldsReadAlikeInBothEncodings) {
  Site site{GetParam(), only([](Request& request, Response& response) {
              for (const std::string_view tag : request.form_all("tag"))
                response.write(std::string{tag} + ",");
              response.write(request.form("full name").value_or("nobody"));
              response.write(request.form("file").value_or("."));
            })};
  const auto client = site.visit();
  EXPECT_EQ(
      client->post("/?tag=no", "tag=a%26b&full+name=Ad%C3%A9+L&tag", "application/x-www-form-urlencoded")
          .body,
      "a&b,,Adé L.");
  const std::string parts = form_part("name=tag", "a&b") + form_part("name=\"full name\"", "Adé L") +
                            form_part("name=file; filename=f", "no") + form_part("name=tag", "") +
                            kLastBoundary;
  EXPECT_EQ(client->post("/", parts, kMultipart).body, "a&b,,Adé L.");
  EXPECT_EQ(client->get("/").body, "nobody.");
  EXPECT_EQ(client->post("/", "{}", "application/json").status, 415);

  std::string flood;
  for (int i = 0; i <= 10'000; ++i) flood += "tag&";
  EXPECT_EQ(site.visit()->post("/", flood).status, 413);
}

TEST_P(Forms, APartIsReadBeforeTheRestHasBeenSent) {
  Site site{GetParam(), only([](Request& request, Response& response) {
              for (auto& part : request.multipart()) {
                std::array<char, 2> start{};
                const std::size_t size = part.read(start);  // The rest is skipped.
                response.write(std::string{part.header("content-TYPE").value_or("")} +
                               std::string{start.data(), size});
                response.flush();
              }
            })};
  const auto client = site.visit();
  client->start("POST", "/", {{"content-type", kMultipart}}, AnyClient::Body::kFollows);
  client->send(form_part("name=a\r\nContent-Type: text/x", "1234567890123") + "--a");
  EXPECT_EQ(client->receive_head().status, 200);
  EXPECT_EQ(client->receive_part(), "text/x12");
  client->send(form_part("name=b", "xyz").substr(3) + kLastBoundary);
  client->end_body();
  EXPECT_EQ(client->receive_part(), "xy");
  EXPECT_EQ(client->receive_part(), "");
}

TEST(Uploads, FilesCanBeReadAfterFields) {
  Site site{"Http1", only([](Request& request, Response& response) {
              if (request.form("token") == "1") list_parts(request, response);
            })};
  const std::string body =
      form_part("name=f; filename=a", "x") + form_part("name=token", "1") + kLastBoundary;
  EXPECT_EQ(site.visit()->post("/", body, kMultipart).body, "f|a|x\ntoken||1\n");
}

TEST(Uploads, AFileNameIsOneHarmlessSegment) {
  Site site{"Http1", only(list_parts)};
  const auto client = site.visit();
  for (const auto& [sent, seen] : std::vector<std::pair<std::string, std::string>>{
           {R"(filename="a %22b%22; é.txt")", "a \"b\"; é.txt"},
           {R"(filename="a \"b\" \\.txt")", R"(a "b" \.txt)"},
           {R"(filename="a\b\")", R"(a\b\)"},
           {R"(filename="100%25%0A")", "100%25%0A"},
           {R"(filename="../../etc/passwd")", "passwd"},
           {R"(filename="..")", "_"},
           {"filename=\"\x1b[0m\"", "%1B[0m"},
           {"filename=e; filename*=UTF-8''..%2F%C3%A9%00", "é%00"},
           {R"(filename="")", ""}}) {
    EXPECT_EQ(client->post("/", form_part("name=f; " + sent, "") + kLastBoundary, kMultipart).body,
              "f|" + seen + "|\n");
  }
}

TEST(Uploads, ABadBodyIsRefusedWithTheReason) {
  Site site{"Http1", only(list_parts)};
  const auto refusal = [&](const std::string& body, const char* type = kMultipart) {
    const auto reply = site.visit()->post("/", body, type);
    return std::to_string(reply.status) + " " + reply.body;
  };
  const std::string part = form_part("name=a", "x");
  EXPECT_THAT(refusal(part, "text/plain"), HasSubstr("415 "));
  EXPECT_THAT(refusal(part, "multipart/form-data"), HasSubstr("400 The Content-Type needs a boundary"));
  EXPECT_THAT(refusal(part), HasSubstr("400 The multipart body ends before"));
  EXPECT_THAT(refusal(form_part("filename=a", "") + kLastBoundary), HasSubstr("400 Each part needs"));
  EXPECT_THAT(refusal(form_part("name=a; name=b", "") + kLastBoundary), HasSubstr("repeated parameter"));
  EXPECT_THAT(refusal(form_part("name=a\nX: y", "") + kLastBoundary), HasSubstr("stray CR, LF"));
  EXPECT_THAT(refusal(part + part + part + kLastBoundary), HasSubstr("200 "));
  EXPECT_THAT(refusal(part + part + part + part + kLastBoundary),
              HasSubstr("413 The form has more than 3 parts"));
  EXPECT_THAT(refusal(form_part("name=" + std::string(200, 'n'), "")),
              HasSubstr("413 A part's headers have"));
  EXPECT_THAT(refusal(form_part("name=a", std::string(100'001, 'x')) + kLastBoundary),
              HasSubstr("413 A part has more than 100000 bytes"));
}

TEST_P(Forms, ACookieHasSafeDefaultsAndReadsBackAsItWasSet) {
  std::string value = "\"quoted\" %41; Domain=x\r\n";
  for (int byte = 0; byte < 256; ++byte) value += static_cast<char>(byte);
  Site site{GetParam(), only([&](Request& request, Response& response) {
              response.cookie("c", value).text(request.cookie("c").value_or(""));
            })};
  const auto client = site.visit();
  const std::string line = client->get("/").header("set-cookie").value();
  const std::size_t end = line.find(';');
  EXPECT_EQ(line.substr(end), GetParam() == "Tls" ? "; Path=/; Secure; HttpOnly; SameSite=Lax"
                                                  : "; Path=/; HttpOnly; SameSite=Lax");
  EXPECT_EQ(client->get("/", {{"cookie", "b=1; " + line.substr(0, end)}}).body, value);
}

TEST(Cookies, OptionsBecomeAttributesAndBadOnesThrow) {
  Site site{"Http1", only([](Request&, Response& response) {
              response.cookie("a", "",
                              {.max_age = 0s,
                               .path = "/x",
                               .domain = "example.test",
                               .http_only = false,
                               .same_site = Response::SameSite::kNone});
              response.cookie("__Host-b", "2", {.same_site = Response::SameSite::kStrict});
              EXPECT_THROW(response.cookie("a=b", ""), std::invalid_argument);
              EXPECT_THROW(response.cookie("a", "", {.path = "/;x"}), std::invalid_argument);
              EXPECT_THROW(response.cookie("a", "", {.domain = "x; Secure"}), std::invalid_argument);
              EXPECT_THROW(response.cookie("__Host-a", "", {.path = "/x"}), std::invalid_argument);
              EXPECT_THROW(response.cookie("a", std::string(1400, ' ')), Error);
            })};
  std::vector<std::string> lines;
  for (const auto& [name, value] : site.visit()->get("/").headers) {
    if (name == "set-cookie") lines.push_back(value);
  }
  EXPECT_THAT(lines,
              ::testing::ElementsAre("a=; Path=/x; Domain=example.test; Max-Age=0; Secure; SameSite=None",
                                     "__Host-b=2; Path=/; Secure; HttpOnly; SameSite=Strict"));
}

TEST(Cookies, OneWithoutANameHidesNoOther) {
  Site site{"Http1", only([](Request& request, Response& response) {
              response.text(request.cookie("session").value_or("none"));
            })};
  EXPECT_EQ(site.visit()->get("/", {{"cookie", "session; session=real"}}).body, "real");
  EXPECT_EQ(site.visit()->get("/", {{"cookie", "session"}}).body, "none");
}

TEST(Cookies, AnyPeersClaimOfHttpsMakesThemSecure) {
  Site site{"Http1", only([](Request& request, Response& response) {
              EXPECT_FALSE(request.is_secure());
              response.cookie("a", "1");
            })};
  const auto is_secure = [&](const char* name, const char* value) {
    return site.visit()->get("/", {{name, value}}).header("set-cookie")->find("Secure") != std::string::npos;
  };
  EXPECT_TRUE(is_secure("x-forwarded-proto", "HTTPS, http"));
  EXPECT_TRUE(is_secure("forwarded", "for=192.0.2.1;proto=https, for=10.0.0.1"));
  EXPECT_FALSE(is_secure("x-forwarded-proto", "http"));
}

TEST(Redirects, UsersTextAddsNoHeaderAndNoHost) {
  Site site{"Http1", only([](Request& request, Response& response) {
              EXPECT_THROW(response.redirect("/", 200), std::invalid_argument);
              response.redirect(*request.query("to"));
            })};
  const auto client = site.visit();
  for (const auto& [given, sent] : std::vector<std::pair<std::string, std::string>>{
           {"https://example.test/a%20b?c=d&e#f", "https://example.test/a%20b?c=d&e#f"},
           {"/é 100%\r\nX: y", "/%C3%A9%20100%25%0D%0AX:%20y"},
           {"//example.test", "/%2Fexample.test"},
           {"/\\example.test", "/%5Cexample.test"},
           {"/\t/example.test", "/%09/example.test"}}) {
    const auto reply = client->get("/?to=" + url_encode(given));
    EXPECT_EQ(reply.status, 303);
    EXPECT_EQ(reply.header("location"), sent);
  }
}

TEST(Downloads, AnyTextCanNameOne) {
  Site site{"Http1",
            only([](Request& request, Response& response) { response.attachment(*request.query("name")); })};
  const auto client = site.visit();
  EXPECT_EQ(client->get("/?name=a+b.txt").header("content-disposition"), "attachment; filename=\"a b.txt\"");
  EXPECT_EQ(client->get("/?name=%C3%A9%22%0A").header("content-disposition"),
            "attachment; filename=\"____\"; filename*=UTF-8''%C3%A9%22%0A");
}

}  // namespace
}  // namespace weft::http

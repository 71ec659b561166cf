#include <map>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include <weft/http.h>
#include <weft/http/api.h>
#include <weft/http/json.h>
#include <weft/http/testing.h>

namespace weft::http::typed_test {

using ::testing::HasSubstr;
using ::testing::StartsWith;
using ::testing::ThrowsMessage;

enum class Size { kSmall, kLarge };

struct Item {
  std::uint8_t count;
  std::optional<float> price;
  std::optional<Size> size;
  std::optional<std::chrono::sys_seconds> due_at;
  std::optional<std::vector<std::byte>> photo;
  std::optional<std::map<std::string, std::vector<Item>>> parts;

  static constexpr Renamed kRenamed[] = {{"due_at", "dueAt"}};
  void check() const {
    if (count == 13) throw std::invalid_argument("it is unlucky");
  }
};
struct Key {
  int id;
};
struct Filter {
  std::optional<int> limit = 20;
  std::optional<std::vector<std::string>> tag;
};
struct Caller {
  std::optional<int> x_api_version;
};

namespace {

Router shop() {
  Router routes;
  Api api{routes, {}};
  api.post("/items", [](const Body<Item>& item) { return *item; }, {.status = 201});
  api.get("/items/{id}", [](Path<Key> key, const Query<Filter>& filter, Headers<Caller> caller) {
    const std::vector all{key->id, *filter->limit, filter->tag ? static_cast<int>(filter->tag->size()) : 0,
                          caller->x_api_version.value_or(0)};
    return key->id == 0 ? std::nullopt : std::optional{all};
  });
  api.group("/{shop}")
      .use(rate_limit({.per_second = 0.001,
                       .burst = 2,
                       .key = [](Request& request) { return std::string{request.param("shop")}; }}))
      .del("/cart", [] {});
  routes.post("/plain", [](Request& request, Response& response) {
    write_json(response, read_json<std::vector<Key>>(request));
  });
  return routes;
}

/// The status, and the body or the problem's detail.
std::string answer(ClientRequest request, const Router& routes = shop()) {
  const testing::Answer reply = testing::call(routes, std::move(request));
  const bool is_problem = reply.header("Content-Type") == "application/problem+json";
  return std::to_string(reply.status()) + " " +
         (is_problem ? nlohmann::json::parse(reply.body())["detail"].get<std::string>() : reply.body());
}

std::string post(const std::string& body, const char* url = "/items") {
  return answer(
      {.method = "POST", .url = url, .headers = {{"Content-Type", "application/json"}}, .body = body});
}

TEST(JsonText, MakesTheRoundTripWithoutARequest) {
  EXPECT_EQ(format_json(parse_json<std::vector<Key>>(R"([{"id": 7}])")), R"([{"id":7}])");
  EXPECT_THAT([] { parse_json<std::vector<Key>>("[{}]"); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("[0].id")));
}

TEST(TypedRoutes, ABodyMakesTheRoundTrip) {
  const std::string whole =
      R"({"count":2,"price":0.1,"size":"kLarge","dueAt":"2024-05-17T09:30:00Z","photo":"AAE=","parts":{"é\n":[]}})";
  EXPECT_EQ(post(whole), "201 " + whole);
  EXPECT_EQ(post("\xef\xbb\xbf [{\"id\": 1.20e2, \"more\": [{}]}]\r\n", "/plain"), R"(200 [{"id":120}])");
  // Just above the middle between two floats, and exactly on it as a double.
  EXPECT_THAT(post(R"({"count":0,"price":1.000000059604644775390625000001})"), HasSubstr("1.0000001,"));
}

TEST(TypedRoutes, AFieldThatDoesNotFitIsNamedByItsPath) {
  for (const auto& [item, complaint] : std::map<std::string, std::string>{
           {R"({})", ".count' is missing"},
           {R"({"count":256})", ".count' must be a whole number from 0 to 255"},
           {R"({"count":1.00000000000000000001})", ".count' must be a whole"},
           {R"({"count":1e999})", ".count' must be a whole"},
           {R"({"count":1,"count":2})", ".count' is given twice"},
           {R"({"count":13})", "' is not valid: it is unlucky"},
           {R"({"price":1e39})", ".price' must be a number"},
           {R"({"size":"huge"})", ".size' must be one of: kSmall, kLarge"},
           {R"({"dueAt":"2024-05-17T09:30:00"})", ".dueAt' must be a time"},
           {R"({"photo":"A=A="})", ".photo' must be a string in base64"}}) {
    EXPECT_THAT(post(R"({"count":1,"parts":{"a":[{"count":1},)" + item + "]}}"),
                StartsWith("422 The field 'parts.a[1]" + complaint));
  }
}

TEST(TypedRoutes, BadSyntaxAnywhereGets400) {
  for (const char* body : {" ", "{", R"({"count":1}])", R"({"count":1}],[2)", R"({"count":1},2)",
                           R"({"count":01})", R"({"count":"x","a":nul})"})
    EXPECT_THAT(post(body), StartsWith("400 The body is not valid JSON")) << body;
  EXPECT_THAT(post(R"({"a":)" + std::string(9000, '[') + std::string(9000, ']') + "}"),
              StartsWith("400 The JSON is nested"));
}

TEST(TypedRoutes, ParametersAreConvertedOrNamed) {
  EXPECT_EQ(answer({.url = "/items/7?tag=a&tag=b", .headers = {{"X-Api-Version", "3"}}}), "200 [7,20,2,3]");
  EXPECT_THAT(answer({.url = "/items/0"}), StartsWith("404 "));
  EXPECT_THAT(answer({.url = "/items/x?limit=x"}),
              StartsWith("400 The path parameter 'id' must be a whole number"));
  EXPECT_EQ(answer({.url = "/items/1?limit=1&limit=2"}), "400 The query parameter 'limit' is given twice.");
  EXPECT_EQ(answer({.url = "/items/1?tag=%ff"}), "400 The query parameter 'tag' must be in UTF-8.");
}

TEST(TypedRoutes, AMistakeIsFoundAtRegistration) {
  Router routes;
  Api api{routes, {}};
  const auto says = [](const char* text) { return ThrowsMessage<std::invalid_argument>(HasSubstr(text)); };
  EXPECT_THAT([&] { api.get("/{key}", [](Path<Key>) {}); }, says("GET /{key}: {key} has no field"));
  EXPECT_THAT([&] { api.get("/", [](Path<Key>) {}); }, says("'id' is not in the path"));
  EXPECT_THAT([&] { api.get("/", [](const Query<Item>&) {}); }, says("'parts' must be a single value"));
  EXPECT_THAT([&] { api.get("/", [](Body<Key>) {}); }, says("a GET has no body"));
  EXPECT_THAT([&] { api.put("/", [](Body<std::string_view>) {}); }, says("use a std::string"));
}

TEST(TypedRoutes, TheDocumentHasGroupsAndTypesThatContainThemselves) {
  auto document = nlohmann::json::parse(openapi_document(shop()));
  EXPECT_EQ(document["paths"]["/{shop}/cart"]["delete"]["parameters"][0]["name"], "shop");
  EXPECT_THAT(document["components"]["schemas"]["Item"]["properties"]["parts"].dump(),
              HasSubstr("#/components/schemas/Item"));
}

TEST(TypedRoutes, ADocumentDoesNotShowTheRoutesOfAGroupThatHasItsOwn) {
  Router routes = shop();
  Api{routes.group("/admin"), {}}.del("/everything", [] {});
  EXPECT_THAT(answer({.url = "/admin/openapi.json"}, routes), HasSubstr("everything"));
  EXPECT_THAT(answer({.url = "/openapi.json"}, routes), ::testing::Not(HasSubstr("everything")));
}

TEST(RateLimit, EachKeyHasItsBurstAndAFloodOfKeysFreesNone) {
  const Router routes = shop();
  const auto empty_cart = [&](const std::string& shop) {
    return testing::call(routes, {.method = "DELETE", .url = "/" + shop + "/cart"});
  };
  for (const int status : {204, 204, 429}) EXPECT_EQ(empty_cart("a").status(), status);
  EXPECT_GT(std::stoi(empty_cart("a").header("Retry-After").value_or("0")), 500);
  EXPECT_EQ(empty_cart("b").status(), 204);

  Router small;
  small.use(rate_limit({.per_second = 0.001,
                        .burst = 2,
                        .key = [](Request& request) { return std::string{request.path()}; },
                        .max_keys = 8}));
  for (int i = 0; i < 2; ++i) testing::call(small, {.url = "/limited"});
  for (int i = 0; i < 20; ++i)
    EXPECT_EQ(testing::call(small, {.url = "/" + std::to_string(i)}).status(), 404);
  EXPECT_EQ(testing::call(small, {.url = "/limited"}).status(), 429);
  EXPECT_THROW(rate_limit({}), std::invalid_argument);
}

}  // namespace
}  // namespace weft::http::typed_test

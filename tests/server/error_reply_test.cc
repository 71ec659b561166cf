// What an error keeps of the response that it replaces, and what on_error may add.
#include <array>
#include <atomic>
#include <chrono>
#include <latch>
#include <optional>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include <weft/http/testing.h>

#include "tests/server/site.h"

namespace weft::http {
namespace {

testing::Answer error_after(const std::vector<Header>& headers) {
  return testing::call(only([&](Request&, Response& response) {
                         for (const auto& [name, value] : headers) response.add_header(name, value);
                         throw Error{404, "No such order."};
                       }),
                       {.url = "/"});
}

TEST(ErrorsAndCaches, RestrictionsStay) {
  const testing::Answer answer = error_after({{"Cache-Control", "private, no-store"}, {"Vary", "Cookie"}});
  EXPECT_EQ(answer.header("cache-control"), "private, no-store");
  EXPECT_EQ(answer.header("vary"), "Cookie");
  EXPECT_EQ(error_after({{"Cache-Control", "no-cache"}}).header("cache-control"), "no-cache");
  EXPECT_EQ(error_after({}).header("cache-control"), std::nullopt);
}

TEST(ErrorsAndCaches, ALifetimeBecomesNoStore) {
  EXPECT_EQ(error_after({{"Cache-Control", "public, max-age=5"}}).header("cache-control"), "no-store");
  EXPECT_EQ(
      error_after({{"Cache-Control", "max-age=5"}, {"cache-control", "Private"}}).header("cache-control"),
      "Private, no-store");
  const testing::Answer answer = error_after({{"Expires", "0"}, {"CDN-Cache-Control", "max-age=600"}});
  EXPECT_EQ(answer.header("expires"), std::nullopt);
  EXPECT_EQ(answer.header("cache-control"), "no-store");
  EXPECT_EQ(answer.header("cdn-cache-control"), "no-store");
}

class ErrorReplies : public OverEachProtocol {};
WEFT_RUN_OVER_EACH_PROTOCOL(ErrorReplies);

TEST_P(ErrorReplies, WhatTheServerSendsInAHandlersPlaceIsNeverStored) {
  std::atomic<bool> is_answered{false};
  const Handler stuck = [&](Request&, Response&) { is_answered.wait(false); };
  Site site{GetParam(), Router{}.any("/", stuck, {.timeout = std::chrono::milliseconds{100}})};
  const auto late = site.visit()->get("/");
  is_answered = true;
  is_answered.notify_all();
  EXPECT_EQ(late.status, 504);
  EXPECT_EQ(late.header("cache-control"), "no-store");
}

TEST(ErrorsAndCaches, ARefusalIsNeverStored) {
  const testing::Answer answer = testing::call(
      only([](Request&, Response&) {}), {.method = "POST", .url = "/", .body = "12"}, {.max_body_size = 1});
  EXPECT_EQ(answer.status(), 413);
  EXPECT_EQ(answer.header("cache-control"), "no-store");
}

TEST(OnError, MayAddATrailer) {
  Router routes = only([](Request&, Response& response) {
    response.trailer("x-checksum", "of the old body");
    throw Error{404, "No such order."};
  });
  routes.on_error([](Request&, Response& response, const Error&) { response.trailer("grpc-status", "5"); });
  const TestServer server{routes};
  RawClient client = server.connect();
  client.send(RawClient::request("GET", "/", "Connection: close\r\n"));
  std::string sent;
  std::array<char, 1024> buffer{};
  while (const std::size_t size = client.stream().read(buffer)) sent.append(buffer.data(), size);
  EXPECT_THAT(sent, ::testing::EndsWith("No such order.\n\r\n0\r\ngrpc-status: 5\r\n\r\n"));
}

TEST(OnError, MayAddATrailerToThe504ForAHandlerThatBlocks) {
  std::latch answered{1};
  Router routes =
      only([&](Request&, Response&) { answered.wait(); }, {.timeout = std::chrono::milliseconds{1}});
  routes.on_error([](Request&, Response& response, const Error&) { response.trailer("grpc-status", "4"); });
  Site site{"Http2", routes};
  const auto reply = site.visit()->get("/");
  answered.count_down();
  EXPECT_EQ(reply.header("grpc-status"), "4");
}

}  // namespace
}  // namespace weft::http

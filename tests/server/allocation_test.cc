// This program counts calls of malloc, so it is apart from the other tests, and built without sanitizers.
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>

#include <gtest/gtest.h>

#include "runtime/sched/worker.h"
#include "tests/server/test_server.h"

namespace {

std::atomic<int> worker_allocations{0};

void note_allocation() {
  if (weft::detail::Worker::current()) ++worker_allocations;
}

}  // namespace

extern "C" {

void* malloc(std::size_t size) noexcept {
  static const auto next = reinterpret_cast<decltype(&malloc)>(dlsym(RTLD_NEXT, "malloc"));
  note_allocation();
  return next(size);
}

void* realloc(void* memory, std::size_t size) noexcept {
  static const auto next = reinterpret_cast<decltype(&realloc)>(dlsym(RTLD_NEXT, "realloc"));
  note_allocation();
  return next(memory, size);
}

}  // extern "C"

// jemalloc's own do not call malloc.
// NOLINTBEGIN(cppcoreguidelines-no-malloc)
void* operator new(std::size_t size) { return std::malloc(size); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }
// NOLINTEND(cppcoreguidelines-no-malloc)

namespace weft::http {
namespace {

// A request that is preempted can leave the next without a warm session, so most must be free, not all.
int allocations_of_a_typical_request(RawClient& client, const std::string& request) {
  std::array<int, 101> counts{};
  for (int& count : counts) {
    worker_allocations = 0;
    client.send(request);
    EXPECT_EQ(client.receive().status, 200);
    count = worker_allocations;
  }
  std::ranges::sort(counts);
  return counts[90];
}

TEST(Request, AllocatesNothingOnceWarm) {
  Router routes;
  routes.post("/users/{name}", [](Request& request, Response& response) {
    response.header("X-Name", request.param("name"))
        .header("X-Page", *request.query("page"))
        .text(request.body());
  });
  routes.get("/allocates",
             [](Request&, Response& response) { response.text(*std::make_shared<std::string>(99, 'x')); });
  TestServer server{routes, {.request_timeout = std::chrono::seconds{60}}, 1};
  RawClient client = server.connect();
  EXPECT_EQ(allocations_of_a_typical_request(
                client, RawClient::request("POST", "/users/ada?page=2", "Content-Length: 2\r\n") + "hi"),
            0);
  EXPECT_GT(allocations_of_a_typical_request(client, RawClient::request("GET", "/allocates")), 0);
}

}  // namespace
}  // namespace weft::http

#include "handlers/routes.h"

#include <algorithm>
#include <string_view>

namespace weft::handlers {
namespace {

bool is_ours(std::string_view path, std::span<const std::string> proxies) {
  return std::ranges::none_of(proxies, [&](std::string_view mapping) {
    const std::string_view prefix = mapping.substr(0, mapping.find('='));
    const std::string_view bare = prefix.substr(0, prefix.find_last_not_of('/') + 1);
    return bare.empty() || bare == path;
  });
}

}  // namespace

void add_basic_routes(http::Router& routes, std::span<const std::string> proxies) {
  if (is_ours("/plaintext", proxies)) routes.get("/plaintext", plaintext);
  if (is_ours("/json", proxies)) routes.get("/json", json);
}

void add_demo_routes(http::Router& routes, std::span<const std::string> proxies) {
  if (is_ours("/echo", proxies)) routes.post("/echo", echo).put("/echo", echo);
  routes.get("/demo/sleep", sleep);
  routes.get("/demo/spawn", spawn);
  routes.get("/demo/cpu", cpu);
  routes.get("/demo/tenant", tenant);
  routes.get("/demo/block", block);
  routes.get("/demo/memory", memory);
  routes.get("/demo/fanout", fanout);
  routes.get("/demo/orphan", orphan);
  routes.get("/demo/pipeline", pipeline);
  routes.get("/demo/deadlock", deadlock);
  add_realtime_routes(routes);
}

}  // namespace weft::handlers

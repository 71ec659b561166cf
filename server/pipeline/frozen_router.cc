#include "server/pipeline/frozen_router.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <string>
#include <utility>

#include <weft/http/middleware.h>

#include "server/message/exchange.h"

namespace weft::detail {
namespace {

void wrap(http::Handler& handler, std::span<const http::Middleware> layers) {
  for (const http::Middleware& layer : layers | std::views::reverse) {
    handler = [&layer, next = std::move(handler)](http::Request& request, http::Response& response) {
      layer(request, response, next);
    };
  }
}

}  // namespace

FrozenRouter::FrozenRouter(const http::Router& router, const http::ServerOptions& options, Pipeline* pipeline)
    : table_(RouteTable::copy_to_serve(router)) {
  if (std::vector<http::Middleware>& outermost = table_.groups.front().middleware; options.compress)
    outermost.insert(outermost.begin(), http::compress());
  if (!options.cors_origins.empty()) server_cors_.emplace(http::CorsOptions{.origins = options.cors_origins});
  has_cors_ = server_cors_ || std::ranges::any_of(table_.groups, [](const RouteGroup& group) {
                return group.cors != nullptr;
              });

  std::map<std::string, std::size_t> counters;
  const auto prepare = [&](Route& route, const std::string& name) {
    if (auto* aware = route.handler.target<TableAwareHandler>()) aware->table = &table_;
    for (std::size_t group = route.group; group != 0; group = table_.groups[group].parent)
      wrap(route.handler, table_.groups[group].middleware);
    wrap(route.handler, table_.groups.front().middleware);
    if (has_cors_ && (route.method.empty() || route.method == "OPTIONS")) intercept_preflights(route.handler);
    inherit_policies(route, route.group);
    route.pipeline = pipeline;
    route.account = &CpuAccount::named(name);
    route.name = route.account->name();
    route.counters = counters.try_emplace(name, names_.size()).first->second;
    if (route.counters == names_.size()) names_.push_back(route.name);
  };
  for (Route& route : table_.routes()) prepare(route, route.pattern.text());
  unmatched_.handler = [this](http::Request& request, http::Response& response) {
    answer_unmatched(request, response);
  };
  prepare(unmatched_, "unmatched");
  add_unmatched_in_groups();
}

void FrozenRouter::inherit_policies(Route& route, std::size_t group) const noexcept {
  const RouteGroup& own = table_.groups[group];
  if (group != 0) inherit_policies(route, own.parent);
  if (own.on_error) route.on_error = &own.on_error;
  if (own.cors) route.cors = own.cors.get();
}

void FrozenRouter::add_unmatched_in_groups() {
  for (std::size_t i = 1; i < table_.groups.size(); ++i) {
    const RouteGroup& group = table_.groups[i];
    if (!group.on_error && !group.cors) continue;
    // A group that adds nothing to its parent's prefix has no paths of its own.
    if (group.prefix == table_.groups[group.parent].prefix) continue;
    unmatched_in_groups_.push_back({Pattern{group.prefix}, unmatched_});
    inherit_policies(unmatched_in_groups_.back().route, i);
  }
  std::ranges::stable_sort(unmatched_in_groups_, std::greater{},
                           [](const UnmatchedInGroup& each) { return each.prefix.segments().size(); });
}

[[gnu::noinline]] const Route& FrozenRouter::unmatched_under(RouteTable::Path path) const noexcept {
  for (const auto& [prefix, route] : unmatched_in_groups_) {
    if (prefix.is_prefix_of(path)) return route;
  }
  return unmatched_;
}

const CorsPolicy* FrozenRouter::cors_for(const RequestHead& head) const noexcept {
  const CorsPolicy* own = unmatched_.cors;
  if (!head.target.origin_form.empty())
    own = route_for(CorsPolicy::announced_method(head).value_or(head.method), head.target.segments).cors;
  if (!server_cors_ || (own && (own->allows(head) || !server_cors_->allows(head)))) return own;
  return &*server_cors_;
}

// A preflight carries no credentials, so it must not reach middleware that asks for them.
void FrozenRouter::intercept_preflights(http::Handler& handler) const {
  handler = [this, next = std::move(handler)](http::Request& request, http::Response& response) {
    const RequestHead& head = Exchange::of(request).head;
    const CorsPolicy* cors = CorsPolicy::announced_method(head) ? cors_for(head) : nullptr;
    if (!cors) return next(request, response);
    if (!cors->allows(head)) throw http::Error{403, "Pages of this origin may not call this server."};
    response.status(204);
  };
}

void FrozenRouter::add_cors_headers(const RequestHead& head, ResponseState& response) const {
  if (const CorsPolicy* cors = cors_for(head)) cors->apply(head, response);
}

void FrozenRouter::answer_unmatched(http::Request& request, http::Response& response) const {
  if (request.target() == "*") {
    response.status(204);
    return;
  }
  Exchange& exchange = Exchange::of(request);
  if (const std::string allowed = table_.allowed_methods(exchange.head.target.segments); allowed.empty()) {
    response.status(404).text("No route matches this path.\n");
  } else {
    response.status(405).header("Allow", allowed).text("This path takes only " + allowed + ".\n");
  }
  exchange.pass_to_on_error();
}

}  // namespace weft::detail

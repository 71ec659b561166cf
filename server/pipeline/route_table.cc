#include "server/pipeline/route_table.h"

#include <algorithm>
#include <set>
#include <stdexcept>

namespace weft::detail {
namespace {

using Kind = Pattern::Kind;

// Lengths first, so that most comparisons never look at the text.
constexpr auto kShorterFirst = [](std::string_view a, std::string_view b) {
  return a.size() != b.size() ? a.size() < b.size() : a < b;
};

std::string name_of(const Route& route) {
  return (route.method.empty() ? "any" : route.method) + " " + route.pattern.text();
}

}  // namespace

RouteTable RouteTable::copy_to_serve(const http::Router& router) {
  if (router.group_ != 0)
    throw std::invalid_argument("a group cannot be served by itself: pass the Router that it was made from");
  return *router.table_;
}

void RouteTable::add(Route route) {
  check_overlaps(0, route.pattern.segments(), route);
  Index at = 0;
  for (const Pattern::Segment& segment : route.pattern.segments()) at = make_child(at, segment);
  routes_.push_back(std::move(route));
  nodes_[at].routes.push_back(static_cast<Index>(routes_.size() - 1));
}

[[gnu::flatten]] RouteTable::Index RouteTable::literal_child(const Node& node,
                                                             std::string_view text) const noexcept {
  for (std::span rest = node.literals; !rest.empty();) {
    const std::size_t middle = rest.size() / 2;
    const std::string_view known = rest[middle].text;
    const auto order = text.size() != known.size() ? text.size() <=> known.size() : text <=> known;
    if (std::is_eq(order)) return rest[middle].node;
    rest = std::is_lt(order) ? rest.first(middle) : rest.subspan(middle + 1);
  }
  return kNone;
}

RouteTable::Index RouteTable::make_child(Index parent, const Pattern::Segment& segment) {
  const Node& known = nodes_[parent];
  const Index existing = segment.kind == Kind::kLiteral ? literal_child(known, segment.text)
                         : segment.kind == Kind::kOne   ? known.one
                                                        : known.rest;
  if (existing != kNone) return existing;

  const auto child = static_cast<Index>(nodes_.size());
  nodes_.emplace_back();
  Node& node = nodes_[parent];
  if (segment.kind == Kind::kLiteral) {
    const auto place = std::ranges::lower_bound(node.literals, segment.text, kShorterFirst, &Literal::text);
    node.literals.insert(place, {segment.text, child});
  } else {
    (segment.kind == Kind::kOne ? node.one : node.rest) = child;
  }
  return child;
}

template <class Visit>
bool RouteTable::match(Index at, Path path, Visit& visit) const {
  const Node& node = nodes_[at];
  if (path.empty()) return visit(node);
  const Index literal = literal_child(node, path.front());
  if (literal != kNone && match(literal, path.subspan(1), visit)) return true;
  if (node.one != kNone && !path.front().empty() && match(node.one, path.subspan(1), visit)) return true;
  return node.rest != kNone && visit(nodes_[node.rest]);
}

const Route* RouteTable::route_for(const Node& node, std::string_view method) const noexcept {
  const Route* any = nullptr;
  const Route* get = nullptr;
  for (const Index index : node.routes) {
    const Route& route = routes_[index];
    if (route.method == method) return &route;
    if (route.method.empty()) any = &route;
    if (route.method == "GET" && method == "HEAD") get = &route;
  }
  return get ? get : any;
}

[[gnu::flatten]] const Route* RouteTable::find(std::string_view method, Path path) const noexcept {
  const Route* found = nullptr;
  auto take = [&](const Node& node) {
    found = route_for(node, method);
    return found != nullptr;
  };
  match(0, path, take);
  return found;
}

std::string RouteTable::allowed_methods(Path path) const {
  std::set<std::string_view> methods;
  auto gather = [&](const Node& node) {
    for (const Index index : node.routes) methods.insert(routes_[index].method);
    return false;
  };
  match(0, path, gather);
  if (methods.contains("GET")) methods.insert("HEAD");

  std::string list;
  for (const std::string_view method : methods) list.append(list.empty() ? "" : ", ").append(method);
  return list;
}

void RouteTable::check_overlaps(Index at, std::span<const Pattern::Segment> rest, const Route& route) const {
  if (rest.empty()) return check_node(at, route);
  const Node& node = nodes_[at];
  const auto& [kind, text] = rest.front();
  const auto follow = [&, stays = kind == Kind::kRest](Index child) {
    if (child == kNone) return;
    if (stays) check_node(child, route);
    check_overlaps(child, stays ? rest : rest.subspan(1), route);
  };

  if (node.rest != kNone) check_node(node.rest, route);
  if (kind != Kind::kLiteral || !text.empty()) follow(node.one);
  if (kind == Kind::kLiteral) return follow(literal_child(node, text));
  for (const Literal& literal : node.literals) {
    if (kind == Kind::kRest || !literal.text.empty()) follow(literal.node);
  }
}

void RouteTable::check_node(Index at, const Route& route) const {
  for (const Index index : nodes_[at].routes) {
    const Route& other = routes_[index];
    const bool covers = route.pattern.covers(other.pattern);
    if (other.method != route.method || covers != other.pattern.covers(route.pattern)) continue;
    throw std::invalid_argument(
        name_of(route) + " conflicts with " + name_of(other) +
        (covers ? ": they match the same paths" : ": some paths match both, and neither is more specific"));
  }
}

}  // namespace weft::detail

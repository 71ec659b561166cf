#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <weft/http/router.h>

#include "server/message/route.h"

namespace weft::detail {

/// What some routes share. The first of a table's groups stands for the whole Router.
struct RouteGroup {
  /// Always an earlier group.
  std::size_t parent = 0;
  // These two include the parents'.
  std::string prefix{};
  http::RouteOptions options{};

  std::vector<http::Middleware> middleware{};
  http::Router::ErrorHandler on_error{};
  std::shared_ptr<const CorsPolicy> cors{};
};

/// A Router's routes, in a tree of segments. Finding one takes no longer when there are more.
class RouteTable {
 public:
  using Path = std::span<const std::string_view>;

  static const RouteTable& of(const http::Router& router) noexcept { return *router.table_; }
  static RouteTable& of(http::Router& router) noexcept { return *router.table_; }
  static const std::string& prefix_of(const http::Router& router) noexcept {
    return of(router).groups[router.group_].prefix;
  }
  /// A Router whose changes reach `router`, even if that is no group.
  static http::Router alias(const http::Router& router) noexcept { return {router.table_, router.group_}; }
  /// A copy whose changes do not reach `router`, even if that is a group.
  static http::Router separate_copy(const http::Router& router) {
    return {std::make_shared<RouteTable>(*router.table_), router.group_};
  }
  /// A copy for a server. Throws std::invalid_argument if `router` is a group.
  static RouteTable copy_to_serve(const http::Router& router);

  /// Throws std::invalid_argument if it conflicts with another.
  void add(Route route);

  const Route* find(std::string_view method, Path path) const noexcept;
  /// The methods that some route takes for this path, as the value of an Allow header.
  std::string allowed_methods(Path path) const;

  /// In the order in which they were added.
  std::span<Route> routes() noexcept { return routes_; }
  std::span<const Route> routes() const noexcept { return routes_; }

  /// Whether a Server has copied it. A copy of the table starts without the mark.
  bool is_served() const noexcept { return served_.is_set; }
  void note_served() const noexcept { served_.is_set = true; }

  std::vector<RouteGroup> groups{1};

 private:
  struct Mark {
    Mark() = default;
    Mark(const Mark& /*other*/) noexcept {}
    Mark& operator=(const Mark&) = delete;

    std::atomic<bool> is_set{false};
  };

  using Index = std::uint32_t;
  static constexpr Index kNone = 0;  // The root is never a child, so its index is free.

  struct Literal {
    std::string text;
    Index node;
  };

  struct Node {
    std::vector<Literal> literals;  // Sorted.
    Index one = kNone;
    Index rest = kNone;
    std::vector<Index> routes;
  };

  Index literal_child(const Node& node, std::string_view text) const noexcept;
  Index make_child(Index parent, const Pattern::Segment& segment);
  const Route* route_for(const Node& node, std::string_view method) const noexcept;

  /// Calls `visit` on each node that matches, the most specific first, until it returns true.
  template <class Visit>
  bool match(Index at, Path path, Visit& visit) const;

  /// Checks `route` against each one below `at` that matches some path that `rest` of its pattern does.
  void check_overlaps(Index at, std::span<const Pattern::Segment> rest, const Route& route) const;
  void check_node(Index at, const Route& route) const;

  std::vector<Node> nodes_{1};
  std::vector<Route> routes_;
  mutable Mark served_;
};

/// A handler that must know of the other routes. A FrozenRouter recognises it by its type, and sets `table`.
struct TableAwareHandler {
  void operator()(http::Request& request, http::Response& response) const {
    answer(request, response, *table);
  }

  std::function<void(http::Request&, http::Response&, const RouteTable&)> answer;
  const RouteTable* table = nullptr;
};

}  // namespace weft::detail

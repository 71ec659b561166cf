#include <algorithm>
#include <stdexcept>
#include <string>

#include <weft/http/router.h>
#include <weft/log.h>

#include "server/message/syntax.h"
#include "server/pipeline/route_table.h"

namespace weft::http {
namespace {

// A warning and not an exception, because the routes may be meant for a second server.
constexpr std::string_view kAddedTooLate =
    "a Server has already copied these routes, and will not see this change: make the Server last";

// Methods are case-sensitive, so a route for "get" would be a mistake that never matches.
bool is_routable(std::string_view method) noexcept {
  return detail::is_token(method) && method != "CONNECT" &&
         std::ranges::none_of(method, [](char c) { return c >= 'a' && c <= 'z'; });
}

RouteOptions inherit(RouteOptions own, const RouteOptions& group, std::string_view pattern) {
  if (own.timeout && *own.timeout <= Duration::zero())
    throw std::invalid_argument("the timeout for '" + std::string{pattern} + "' must be positive");
  if (!own.timeout) own.timeout = group.timeout;
  if (!own.max_body_size) own.max_body_size = group.max_body_size;
  if (!own.cancel_on_hang_up || group.cancel_on_hang_up == false)
    own.cancel_on_hang_up = group.cancel_on_hang_up;
  if (!own.keep_thread) own.keep_thread = group.keep_thread;
  return own;
}

std::string under(const detail::RouteGroup& group, std::string_view pattern) {
  if (!pattern.empty() && !pattern.starts_with('/'))
    throw std::invalid_argument("the pattern '" + std::string{pattern} + "' must begin with '/'");
  return group.prefix + std::string{pattern};
}

}  // namespace

Router::Router() : table_(std::make_shared<detail::RouteTable>()) {}

Router::Router(std::shared_ptr<detail::RouteTable> table, std::size_t group) noexcept
    : table_(std::move(table)), group_(group) {}

Router::Router(const Router& other)
    : Router(other.group_ == 0 ? std::make_shared<detail::RouteTable>(*other.table_) : other.table_,
             other.group_) {}

Router& Router::operator=(const Router& other) {
  if (this == &other) return *this;
  Router copy{other};
  table_ = std::move(copy.table_);
  group_ = copy.group_;
  return *this;
}

Router::~Router() = default;

Router& Router::add(std::optional<std::string_view> method, std::string_view pattern, Handler handler,
                    const RouteOptions& options) {
  if (method && !is_routable(*method)) {
    throw std::invalid_argument(
        "'" + std::string{*method} +
        "' is no HTTP method that can be routed: use a token in capitals, other than CONNECT");
  }
  if (!handler) throw std::invalid_argument("the handler for '" + std::string{pattern} + "' is empty");
  const detail::RouteGroup& own = table_->groups[group_];
  table_->add({.method = std::string{method.value_or("")},
               .pattern = detail::Pattern{under(own, pattern)},
               .handler = std::move(handler),
               .options = inherit(options, own.options, pattern),
               .group = group_});
  if (table_->is_served()) log::warn(kAddedTooLate, {{"route", pattern}});
  return *this;
}

Router& Router::wrap(Middleware middleware) {
  if (!middleware) throw std::invalid_argument("the middleware is empty");
  table_->groups[group_].middleware.push_back(std::move(middleware));
  if (table_->is_served()) log::warn(kAddedTooLate);
  return *this;
}

Router& Router::use(Cors cors) {
  if (!cors.policy) throw std::invalid_argument("the middleware is empty");
  table_->groups[group_].cors = std::move(cors.policy);
  if (table_->is_served()) log::warn(kAddedTooLate);
  return *this;
}

Router Router::group(std::string_view prefix, const RouteOptions& options) {
  const detail::RouteGroup& own = table_->groups[group_];
  std::string whole = under(own, prefix);
  if (prefix.ends_with('/')) whole.pop_back();
  if (!whole.empty() && detail::Pattern{whole}.segments().back().kind == detail::Pattern::Kind::kRest)
    throw std::invalid_argument("the prefix '" + whole + "' has a {name...}, which no route could follow");
  table_->groups.push_back(
      {.parent = group_, .prefix = std::move(whole), .options = inherit(options, own.options, prefix)});
  return {table_, table_->groups.size() - 1};
}

Router& Router::on_error(ErrorHandler handler) {
  if (!handler) throw std::invalid_argument("the error handler is empty");
  table_->groups[group_].on_error = std::move(handler);
  if (table_->is_served()) log::warn(kAddedTooLate);
  return *this;
}

}  // namespace weft::http

#include "server/admin/debug/guard.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "runtime/ext/socket.h"
#include "server/message/syntax.h"

namespace weft::detail {
namespace {

constexpr std::string_view kContentPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

std::string without_port(std::string_view authority) {
  const std::size_t last = authority.find_last_not_of("0123456789");
  const bool has_port = last != std::string_view::npos && authority[last] == ':';
  return std::string{has_port ? authority.substr(0, last) : authority};
}

/// Parses "10.1.2.3" or "[fe80::1%eth0]".
std::optional<IpAddress> mapped_address(const std::string& host) {
  if (host.starts_with('[') && host.ends_with(']'))
    return parse_ip_address(host.substr(1, host.find_first_of("%]") - 1));
  return parse_ip_address(host);
}

void require_peer(const http::Request& request, const std::vector<Network>& allowed) {
  // A peer on a Unix socket is on this machine, as one on loopback is.
  const std::string end = request.peer_address();
  const std::string peer = end == kUnixPrefix ? "127.0.0.1" : without_port(end);
  const auto address = mapped_address(peer);
  if (address && std::ranges::any_of(allowed, [&](const auto& range) { return range.contains(*address); }))
    return;
  throw http::Error{403, "/debug/ is closed to " + peer + ". --debug-allow says who may use it."};
}

// A proxy or a sidecar at an allowed address would otherwise let all of its clients in.
void require_direct(const http::Request& request) {
  constexpr std::string_view kPrefix = "x-forwarded-";
  for (const http::Header& each : request.headers()) {
    if (same_name(each.name.substr(0, kPrefix.size()), kPrefix) ||
        list_contains("forwarded, via, x-real-ip", each.name)) {
      throw http::Error{403, "/debug/ answers no forwarded request, and this one has " +
                                 std::string{each.name} +
                                 ". Connect to the admin listener itself, or through a tunnel."};
    }
  }
}

// Prevents DNS rebinding: the owner of a host name can point it at loopback, which gives their page our
// origin.
void require_plain_host(const http::Request& request) {
  const std::string host = without_port(request.host());
  if (same_name(host, "localhost") || mapped_address(host)) return;
  throw http::Error{403, "/debug/ answers only when Host is localhost or an address."};
}

// Another site may link here, but may not have the browser take dumps and traces in the background.
void require_own_origin(const http::Request& request) {
  const std::string_view site = request.header("Sec-Fetch-Site").value_or("none");
  const bool is_foreign = site != "none" && site != "same-origin";
  if (request.method() == "GET" || request.method() == "HEAD") {
    if (!is_foreign || request.header("Sec-Fetch-Dest") == "document") return;
  } else if (const auto origin = request.header("Origin"); !is_foreign) {
    // Only a script can make a browser send a PUT, and the browser then always names its origin.
    if (origin ? *origin == "http://" + std::string{request.host()} : request.method() == "PUT") return;
  }
  throw http::Error{403, "This must come from the live page's own origin."};
}

}  // namespace

http::Middleware debug_guard(std::vector<Network> allowed) {
  return [allowed = std::move(allowed)](http::Request& request, http::Response& response,
                                        const http::Handler& next) {
    if (request.path().starts_with("/debug") || request.route().starts_with("/debug")) {
      response.header("Content-Security-Policy", kContentPolicy)
          .header("X-Content-Type-Options", "nosniff")
          .header("Cache-Control", "no-store");
      require_peer(request, allowed);
      require_direct(request);
      require_plain_host(request);
      require_own_origin(request);
    }
    next(request, response);
  };
}

}  // namespace weft::detail

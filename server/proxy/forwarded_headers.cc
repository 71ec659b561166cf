#include "server/proxy/forwarded_headers.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/message/syntax.h"

namespace weft::detail {
namespace {

/// These describe one connection, not the message.
constexpr auto kHopByHop =
    std::to_array<std::string_view>({"connection", "keep-alive", "proxy-authenticate", "proxy-authorization",
                                     "proxy-connection", "te", "transfer-encoding", "upgrade"});
/// The proxy states these of a request itself, or leaves them out. The trace's come from the context. CGI
/// would turn Proxy into the variable HTTP_PROXY.
constexpr auto kRestated =
    std::to_array<std::string_view>({"content-length", "forwarded", "host", "proxy", "traceparent",
                                     "tracestate", "trailer", "x-forwarded-host", "x-forwarded-proto"});

bool is_named_in(std::string_view name, std::span<const std::string_view> names) noexcept {
  return std::ranges::any_of(names, [name](std::string_view each) { return same_name(name, each); });
}

bool is_name_under(std::string_view name, std::string_view prefix) noexcept {
  return same_name(name.substr(0, prefix.size()), prefix);
}

/// CGI, WSGI and PHP read X_User or X.User as X-User, so a client could add to a header that a hook has set.
bool could_pass_for_another(std::string_view name) noexcept {
  static constexpr CharacterSet kUnambiguous{"-"};
  return !kUnambiguous.contains_all(name);
}

/// Whether only a proxy has reason to send it.
bool describes_earlier_hop(std::string_view name) noexcept {
  return is_name_under(name, "x-forwarded-") || same_name(name, "x-real-ip");
}

bool precedes_by_name(std::string_view a, std::string_view b) noexcept {
  return std::ranges::lexicographical_compare(a, b, {}, to_lower, to_lower);
}

/// Visits the headers that are meant for the far end.
template <class Visit>
void for_each_end_to_end(std::span<const http::Header> headers, Visit visit) {
  std::vector<std::string_view> listed;
  for (auto [name, list] : headers) {
    if (!same_name(name, "connection")) continue;
    while (!list.empty()) {
      const std::string_view option = list.substr(0, list.find_first_of(", \t"));
      if (!option.empty() && !is_named_in(option, kHopByHop)) listed.push_back(option);
      list.remove_prefix(std::min(option.size() + 1, list.size()));
    }
  }
  // A client may send thousands of both, so they are not compared in pairs.
  std::ranges::sort(listed, precedes_by_name);
  for (const auto& [name, value] : headers) {
    if (!is_named_in(name, kHopByHop) && !std::ranges::binary_search(listed, name, precedes_by_name))
      visit(name, value);
  }
}

/// Max-Forwards, for the methods to which it applies.
std::optional<std::uint64_t> hops_left(const http::Request& request) noexcept {
  if (request.method() != "OPTIONS" && request.method() != "TRACE") return std::nullopt;
  const std::string_view text = request.header("max-forwards").value_or("");
  std::uint64_t hops = 0;
  const auto [end, error] = std::from_chars(text.data(), end_of(text), hops);
  return error == std::errc{} && end == end_of(text) ? std::optional{hops} : std::nullopt;
}

// inet_ntop goes through sprintf, which would be a fiftieth of a proxied request's CPU time.
void append_peer_host(const SocketAddress& peer, std::string& text) {
  if (peer.family() != AF_INET) {
    text += peer.host();
    return;
  }
  for (const unsigned char part : std::bit_cast<std::array<unsigned char, 4>>(peer.v4.sin_addr))
    text.append(std::to_string(part)).push_back('.');
  text.pop_back();
}

/// The value of a Location, or of a Refresh such as "5; url=...", with the upstream's URL made public.
std::optional<std::string> translate_redirect(std::string_view name, std::string_view value,
                                              const ProxyMapping& mapping, std::string_view prefix) {
  if (same_name(name, "location")) return mapping.public_path(prefix, value);
  if (!same_name(name, "refresh")) return std::nullopt;
  const std::size_t start = value.find('=') + 1;
  const std::optional<std::string> path = mapping.public_path(prefix, value.substr(start));
  return path ? std::optional{std::string{value.substr(0, start)} + *path} : std::nullopt;
}

}  // namespace

bool wants_websocket(const http::Request& request) noexcept {
  const auto lists = [&](std::string_view name, std::string_view token) {
    return std::ranges::any_of(request.headers(), [&](const http::Header& each) {
      return same_name(each.name, name) && list_contains(each.value, token);
    });
  };
  return lists("upgrade", "websocket") && lists("connection", "upgrade") && request.method() == "GET" &&
         request.version() == "HTTP/1.1" && request.content_length() == 0U;
}

bool must_not_be_forwarded(const http::Request& request) noexcept { return hops_left(request) == 0U; }

http::ClientHeaders headers_for_upstream(const Exchange& exchange, bool keep_host) {
  const http::Request& request = exchange.request;
  http::ClientHeaders headers;
  const std::string_view host = request.host();
  if (keep_host && !host.empty()) headers.add("Host", host);

  std::string addresses;
  std::string via;
  const bool is_trusted = exchange.environment.trusted_proxies.contains(exchange.peer());
  for_each_end_to_end(request.headers(), [&](std::string_view name, std::string_view value) {
    if (could_pass_for_another(name) || (!is_trusted && describes_earlier_hop(name))) return;
    std::string* const chain = same_name(name, "x-forwarded-for") ? &addresses
                               : same_name(name, "via")           ? &via
                                                                  : nullptr;
    if (chain) {
      if (!value.empty()) chain->append(value).append(", ");
    } else if (same_name(name, "expect")) {
      // An HTTP/1.0 client's expectation must be ignored (RFC 9110, section 10.1.1).
      if (request.version() != "HTTP/1.0" && request.content_length() != 0U) headers.add(name, value);
    } else if (!is_named_in(name, kRestated)) {
      headers.add(name, value);
    }
  });
  if (const auto hops = hops_left(request)) headers.set("Max-Forwards", std::to_string(*hops - 1));

  headers.add("Via", via.append(request.version().substr(std::string_view{"HTTP/"}.size())).append(" weft"));
  append_peer_host(exchange.peer(), addresses);
  headers.add("X-Forwarded-For", addresses);
  headers.add("X-Forwarded-Proto", request.is_secure() ? "https" : "http");
  if (!host.empty()) headers.add("X-Forwarded-Host", host);
  return headers;
}

void copy_response_headers(std::span<const http::Header> headers, const ProxyMapping& mapping,
                           std::string_view prefix, ResponseState& reply, bool has_own_cors) {
  for_each_end_to_end(headers, [&](std::string_view name, std::string_view value) {
    if (has_own_cors && is_name_under(name, "access-control-")) return;
    const std::optional<std::string> translated = translate_redirect(name, value, mapping, prefix);
    reply.set_header(name, translated ? std::string_view{*translated} : value, ResponseState::Earlier::kKeep);
  });
}

void copy_extra_fields(std::span<const http::Header> fields, HeaderList& copies) {
  for_each_end_to_end(fields, [&](std::string_view name, std::string_view value) {
    if (!is_framing_field(name)) add_extra_field(copies, name, value);
  });
}

}  // namespace weft::detail

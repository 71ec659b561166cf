// --proxy PREFIX=URL: a reverse proxy. Each direction reads only once it has written, which is all the
// backpressure there is to do. When the client goes its context ends, and with that the upstream call.

#include "handlers/proxy.h"

#include <strings.h>

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <vector>

#include <weft/http/client.h>
#include <weft/log.h>

namespace weft::handlers {
namespace {

constexpr std::size_t kRelayBufferSize = std::size_t{64} * 1024;

// A stream holds its connection for as long as it lasts, so the limit is high.
http::ClientOptions proxy_client_options() {
  return {.max_connections_per_host = 4096, .progress_timeout = std::chrono::seconds{60}};
}

/// These describe one connection, not the message (RFC 9110, section 7.6.1).
constexpr std::array kHopByHop{"connection",
                               "keep-alive",
                               "proxy-authenticate",
                               "proxy-authorization",
                               "proxy-connection",
                               "te",
                               "trailer",
                               "transfer-encoding",
                               "upgrade"};
/// The proxy answers for these itself.
constexpr std::array kRestated{"content-length",  "expect",           "forwarded",        "host",
                               "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto"};

bool is_named(std::string_view name, std::string_view other) {
  return name.size() == other.size() && strncasecmp(name.data(), other.data(), name.size()) == 0;
}

bool is_named_in(std::string_view name, const auto& names) {
  return std::ranges::any_of(names, [name](std::string_view each) { return is_named(name, each); });
}

/// The headers that are meant for the far end.
std::vector<http::Header> end_to_end(std::span<const http::Header> headers) {
  std::vector<std::string_view> dropped{kHopByHop.begin(), kHopByHop.end()};
  for (auto [name, list] : headers) {
    if (!is_named(name, "connection")) continue;
    while (!list.empty()) {
      const std::string_view option = list.substr(0, list.find_first_of(", \t"));
      if (!option.empty()) dropped.push_back(option);
      list.remove_prefix(std::min(option.size() + 1, list.size()));
    }
  }
  std::vector<http::Header> kept{headers.begin(), headers.end()};
  std::erase_if(kept, [&](const http::Header& each) { return is_named_in(each.name, dropped); });
  return kept;
}

/// The addresses that the request claims to have come through, and last the one that it did come from.
std::string forwarded_for(std::span<const http::Header> headers, std::string_view peer) {
  std::string chain;
  for (const auto& [name, value] : headers) {
    if (is_named(name, "x-forwarded-for") && !value.empty()) chain.append(value).append(", ");
  }
  const std::string_view host = peer.substr(0, peer.rfind(':'));
  return chain.append(host.starts_with('[') ? host.substr(1, host.size() - 2) : host);
}

void relay(http::ClientResponse& answer, http::Response& response) {
  // A sized body is begun before the head is passed on, so that a small response is one write. Any other may
  // be a stream of events, whose client wants the head now.
  const std::optional<std::uint64_t> length = answer.content_length();
  const std::size_t capacity = std::min<std::uint64_t>(length.value_or(kRelayBufferSize), kRelayBufferSize);
  const auto storage = std::make_unique_for_overwrite<char[]>(capacity);
  const std::span buffer{storage.get(), capacity};
  std::size_t size = length ? answer.read(buffer) : 0;

  response.status(answer.status());
  for (const auto& [name, value] : end_to_end(answer.headers())) response.add_header(name, value);
  if (length == size) return response.body({buffer.data(), size});
  do {
    response.write({buffer.data(), size});
    response.flush();
  } while ((size = answer.read(buffer)) > 0);
}

class Proxy {
 public:
  /// The prefix has no slash at its end.
  Proxy(std::string_view prefix, std::string_view url)
      : prefix_segments_(std::ranges::count(prefix, '/')), url_(url) {}

  void forward(http::Request& request, http::Response& response) try {
    http::ClientResponse answer = call_upstream(request);
    relay(answer, response);
  } catch (const http::ClientError& error) {
    // Once the response has started this cuts the connection, so a part never passes for the whole.
    log::warn("an upstream failed", {{"route", request.route()}, {"error", error.what()}});
    if (error.kind() == http::ClientError::Kind::kTimeout)
      throw http::Error{504, "The upstream did not answer in time."};
    throw http::Error{502, "The upstream gave no valid answer."};
  }

 private:
  http::ClientResponse call_upstream(http::Request& request) {
    std::vector<http::Header> headers = end_to_end(request.headers());
    const std::string chain = forwarded_for(headers, request.peer_address());
    std::erase_if(headers, [](const http::Header& each) { return is_named_in(each.name, kRestated); });
    headers.push_back({"X-Forwarded-For", chain});
    headers.push_back({"X-Forwarded-Proto", request.is_secure() ? "https" : "http"});
    if (!request.host().empty()) headers.push_back({"X-Forwarded-Host", request.host()});

    return client_.send({.method = std::string{request.method()},
                         .url = url_for(request.target()),
                         .headers = headers,
                         .body_source = [&request](std::span<char> buffer) { return request.read(buffer); },
                         .content_length = request.content_length()});
  }

  // The rest goes on as it was sent, since decoding would turn "%2F" into a separator. The prefix may be
  // encoded too, so it is skipped by segments.
  std::string url_for(std::string_view rest) const {
    for (std::size_t i = 0; i < prefix_segments_; ++i)
      rest.remove_prefix(std::min(rest.find_first_of("/?", 1), rest.size()));
    if (url_.ends_with('/') && rest.starts_with('/')) rest.remove_prefix(1);
    return url_ + std::string{rest};
  }

  const std::size_t prefix_segments_;
  const std::string url_;
  http::Client client_{proxy_client_options()};
};

}  // namespace

std::string_view proxy_prefix(std::string_view mapping) noexcept {
  const std::string_view prefix = mapping.substr(0, mapping.find('='));
  return prefix.substr(0, prefix.find_last_not_of('/') + 1);
}

void add_proxy_routes(http::Router& routes, std::string_view mapping) try {
  const std::size_t equals = mapping.find('=');
  if (equals == std::string_view::npos || !mapping.starts_with('/'))
    throw std::invalid_argument("expected PREFIX=URL, as in /api=http://127.0.0.1:9000");
  const std::string prefix{proxy_prefix(mapping)};
  const std::string_view url = mapping.substr(equals + 1);
  if (mapping.find_first_of("?#{}") != std::string_view::npos)
    throw std::invalid_argument("neither PREFIX nor URL may hold a query, a fragment or braces");
  http::Client::check_url(url);

  const http::Handler handler = [proxy = std::make_shared<Proxy>(prefix, url)](
                                    auto& request, auto& response) { proxy->forward(request, response); };
  if (!prefix.empty()) routes.any(prefix, handler);
  routes.any(prefix + "/{path...}", handler);
} catch (const std::invalid_argument& error) {
  throw std::invalid_argument("bad value '" + std::string{mapping} + "' for proxy: " + error.what());
}

}  // namespace weft::handlers

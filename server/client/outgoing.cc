#include "server/client/outgoing.h"

#include <algorithm>
#include <initializer_list>
#include <stdexcept>

#include "runtime/ext/request_context.h"
#include "runtime/ext/socket.h"
#include "server/message/syntax.h"
#include "server/message/target.h"

namespace weft::detail {
namespace {

// Enough for the method, the version and the headers that the client adds.
constexpr std::size_t kRoomForOwnHead = 180;

void require_of_caller(bool holds, const char* otherwise) {
  if (!holds) throw std::invalid_argument(otherwise);
}

bool is_among(std::string_view method, std::initializer_list<std::string_view> methods) noexcept {
  return std::ranges::find(methods, method) != methods.end();
}

}  // namespace

// No message quotes the whole URL, which may hold a password or a token.
Url Url::parse(std::string_view text) {
  require_of_caller(std::ranges::none_of(text, [](unsigned char c) { return c <= ' ' || c == 0x7f; }),
                    "a URL may hold no space, CR, LF or other control character: percent-encode it");
  const std::string_view scheme = take_until(text, ':');
  const bool is_secure = same_name(scheme, "https");
  require_of_caller((is_secure || same_name(scheme, "http")) && text.starts_with("//"),
                    "a URL must begin with http:// or https://");
  text = text.substr(2, text.find('#') - 2);

  Url url{.authority = std::string{text.substr(0, text.find_first_of("/?"))}};
  require_of_caller(url.authority.find('@') == std::string::npos,
                    "a URL may hold no user or password: send an Authorization header");
  require_of_caller(!url.authority.empty() && !url.authority.starts_with(':') && is_authority(url.authority),
                    "a URL needs a host, as in http://example.com:8080/");

  std::string address;
  std::ranges::transform(url.authority, std::back_inserter(address), to_lower);
  if (address.ends_with(']') || address.find(':') == std::string::npos) address += is_secure ? ":443" : ":80";
  require_of_caller(HostPort::parse(address).port != 0, "a URL's port must be from 1 to 65535");
  url.destination = {std::move(address), is_secure};

  text.remove_prefix(url.authority.size());
  url.target.assign(text.starts_with('/') ? "" : "/").append(text);
  return url;
}

Outgoing::Outgoing(http::ClientRequest request, const TraceContext& trace, const ForwardProxies* proxies,
                   bool adds_user_agent)
    : method(request.method),
      url(Url::parse(request.url)),
      source(std::move(request.body_source)),
      timeout(request.timeout),
      retries(request.retries),
      is_idempotent(request.idempotent) {
  require_of_caller(!timeout || *timeout > Duration::zero(), "a request's timeout must be positive");
  require_of_caller(retries >= 0, "a request's retries may not be negative");
  require_of_caller(is_token(method) && method != "CONNECT",
                    "a request's method must be a token other than CONNECT");
  require_of_caller(!source || request.body.empty(), "a request takes a body or a body_source, not both");
  require_of_caller(source || !request.content_length,
                    "a request's content_length is only for a body_source");
  length = source ? request.content_length : request.body.size();
  if (length == 0) source = nullptr;
  if (proxies) url.destination.proxy = proxies->choose(url.destination);
  write_head(request.headers, trace, adds_user_agent);
  body = std::move(request.body);
}

bool Outgoing::is_repeatable() const noexcept {
  return !source &&
         (is_idempotent || is_among(method, {"GET", "HEAD", "OPTIONS", "TRACE", "PUT", "DELETE", "QUERY"}));
}

void Outgoing::write_head(const http::ClientHeaders& headers, const TraceContext& trace,
                          bool adds_user_agent) {
  head.reserve(url.target.size() + url.authority.size() + headers.lines_.size() + kRoomForOwnHead);
  // An https call goes through a tunnel, and its server must not see the proxy's credentials.
  const ForwardProxy* proxy = url.destination.is_secure ? nullptr : url.destination.proxy;
  head.append(method).append(" ");
  if (proxy) head.append("http://").append(url.authority);
  head.append(url.target).append(" HTTP/1.1").append(kLineEnd);
  if (!headers.has_host_) add_field("Host", url.authority);
  if (!headers.has_user_agent_ && adds_user_agent) head.append(kUserAgentLine);
  if (proxy) head.append(proxy->credentials);
  head.append(headers.lines_);
  wants_close = headers.wants_close_;
  expects_continue = headers.expects_continue_ && length != 0;

  if (!headers.has_request_id_) {
    if (const std::string id = current_request_id(); !id.empty()) add_field("X-Request-Id", id);
  }
  if (trace.span && !headers.has_traceparent_) {
    add_field("traceparent", trace.span.to_traceparent());
    if (!trace.state.empty() && !headers.has_tracestate_) add_field("tracestate", trace.state);
  }

  if (!length) {
    add_field("Transfer-Encoding", "chunked");
  } else if (*length > 0 || is_among(method, {"POST", "PUT", "PATCH"})) {
    add_field("Content-Length", std::to_string(*length));
  }
  head.append(kLineEnd);
}

void Outgoing::add_field(std::string_view name, std::string_view value) {
  head.append(name).append(": ").append(value).append(kLineEnd);
}

}  // namespace weft::detail
